# A Prometheus rule file. For the Prometheus Operator, `groups` goes under a PrometheusRule's `spec`.
groups:
- name: corbel-processes
  rules:
  - alert: CorbelDown
    expr: absent(corbel_build_info)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No Corbel process is being scraped.
      runbook: docs/guides/runbook.md#corbeldown
  - alert: CorbelNoLeader
    # A Lease whose last replica has gone exports nothing, so the past hour says which Leases there should be.
    expr: max by (lease) (max_over_time(corbel_leader[1h])) unless on (lease) corbel_leader == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No process holds the Lease {{ $labels.lease }}.
      runbook: docs/guides/runbook.md#corbelnoleader
  - alert: CorbelPassesAborted
    expr: sum by (controller) (increase(corbel_passes_total{result="aborted"}[15m])) > 0
    labels: {severity: warning}
    annotations:
      summary: Passes over {{ $labels.controller }} panic or run out of time.
      runbook: docs/guides/runbook.md#corbelpassesaborted
  - alert: CorbelQueueSlow
    expr: histogram_quantile(0.9, sum by (controller, le) (rate(corbel_queue_wait_seconds_bucket[5m]))) > 60
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Objects of {{ $labels.controller }} wait over a minute for their pass.
      runbook: docs/guides/runbook.md#corbelqueueslow
  - alert: CorbelApiServerFailing
    expr: |
      sum by (instance) (rate(corbel_api_requests_total{result="unavailable"}[5m]))
        / sum by (instance) (rate(corbel_api_requests_total[5m])) > 0.1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of the requests from {{ $labels.instance }} to the API server fail.
      runbook: docs/guides/runbook.md#corbelapiserverfailing
- name: corbel-objects
  rules:
  - alert: CorbelPlatformStalled
    expr: sum by (kind) (corbel_platform_objects{state="stalled"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} of {{ $labels.kind }} need a person."
      runbook: docs/guides/runbook.md#corbelplatformstalled
  - alert: CorbelClaimsStalled
    expr: sum by (kind) (corbel_claims{state="stalled"} or corbel_managed_resources{state="stalled"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} of {{ $labels.kind }} need a person."
      runbook: docs/guides/runbook.md#corbelclaimsstalled
  - alert: CorbelClaimsRetrying
    expr: sum by (kind) (corbel_claims{state="retrying"} or corbel_managed_resources{state="retrying"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} of {{ $labels.kind }} keep failing."
      runbook: docs/guides/runbook.md#corbelclaimsretrying
  - alert: CorbelResourcesHeld
    expr: sum by (kind) (corbel_held_resources) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Claims of {{ $labels.kind }} hold {{ $value }} resources that wait for a decision.
      runbook: docs/guides/runbook.md#corbelresourcesheld
  - alert: CorbelDeletionStuck
    expr: max by (kind) (corbel_oldest_deletion_seconds) > 3600
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A deletion of {{ $labels.kind }} has gone on for {{ $value | humanizeDuration }}.
      runbook: docs/guides/runbook.md#corbeldeletionstuck
  - alert: CorbelRolloutFailed
    expr: max by (composition, phase) (corbel_rollouts{phase=~"AwaitingApproval|Halted|RollingBack|RolledBack"}) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: The rollout of {{ $labels.composition }} is {{ $labels.phase }}.
      runbook: docs/guides/runbook.md#corbelrolloutfailed
  - alert: CorbelDriftFight
    expr: sum by (kind) (increase(corbel_drift_total[15m])) > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Something keeps changing what {{ $labels.kind }} manages.
      runbook: docs/guides/runbook.md#corbeldriftfight
- name: corbel-providers
  rules:
  - alert: CorbelCloudThrottled
    expr: |
      sum by (provider) (rate(corbel_cloud_calls_total{result="throttled"}[10m]))
        / sum by (provider) (rate(corbel_cloud_calls_total[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of the calls to {{ $labels.provider }} are throttled.
      runbook: docs/guides/runbook.md#corbelcloudthrottled
  - alert: CorbelCloudFailing
    expr: |
      sum by (provider) (rate(corbel_cloud_calls_total{result="failed"}[10m]))
        / sum by (provider) (rate(corbel_cloud_calls_total[10m])) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Over a quarter of the calls to {{ $labels.provider }} get no useful answer.
      runbook: docs/guides/runbook.md#corbelcloudfailing
