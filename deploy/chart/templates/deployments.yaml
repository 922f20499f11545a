{{- range $component := include "corbel.components" . | splitList " " }}
{{- $values := get $.Values $component }}
{{- range $shard := prepend ($values.shards | default list) "" }}
{{- $name := list "corbel" $component $shard | compact | join "-" }}
{{- $servesWebhook := eq $name "corbel-core" }}
{{- $selector := dict "app.kubernetes.io/name" "corbel" "app.kubernetes.io/component" $component "corbel.dev/deployment" $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- toYaml $selector | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- merge (dict) $selector ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: corbel-{{ $component }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ if $servesWebhook }}20{{ else }}15{{ end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {corbel.dev/deployment: {{ $name }}}
      {{- with pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      containers:
      - name: corbel
        image: {{ include "corbel.image" $ | quote }}
        imagePullPolicy: {{ $.Values.image.pullPolicy }}
        args:
        - run
        - --controllers={{ $component }}
        - --leader-elect
        {{- /* Both IPv6 and IPv4, or IPv4 alone on a kernel without IPv6. */}}
        - --metrics-address=[::]:8080
        - --log-format={{ $.Values.log.format }}
        {{- with $.Values.otlpEndpoint }}
        - {{ print "--otlp-endpoint=" . | quote }}
        {{- end }}
        {{- with $shard }}
        - --shard={{ . }}
        {{- end }}
        {{- if $servesWebhook }}
        - --webhook-address=[::]:9443
        - --webhook-service=corbel-webhook
        {{- if $.Values.legacy.enabled }}
        - --crossplane
        {{- end }}
        {{- if ($.Values.packages).enabled }}
        - --standby
        - --packages-namespace={{ $.Values.packages.namespace }}
        {{- end }}
        {{- end }}
        {{- if eq $component "packages" }}
        - --packages-namespace={{ $values.namespace }}
        - --dependency-changes={{ $values.dependencyChanges }}
        - {{ join "," $values.defaultActivations | print "--default-activations=" | quote }}
        {{- end }}
        {{- with $values.impersonate }}
        - --impersonate={{ . }}
        {{- end }}
        {{- range $function, $address := $values.functions }}
        - {{ printf "--function=%s=%s" $function $address | quote }}
        {{- end }}
        {{- if $values.functionTlsSecret }}
        - --function-tls-dir=/etc/corbel/function-tls
        {{- end }}
        {{- with $values.pollInterval }}
        - --poll-interval={{ . }}
        {{- end }}
        {{- if and $.Values.takeOver (not (has $component (list "core" "packages"))) }}
        - --take-over
        {{- end }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: CORBEL_INSTALLATION_ID
          valueFrom:
            configMapKeyRef: {name: corbel-installation, key: id}
        - name: CORBEL_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: CORBEL_LOG
          value: {{ quote $.Values.log.level }}
        {{- if eq $component "tofu" }}
        - {name: XDG_CACHE_HOME, value: /var/cache}
        {{- end }}
        {{- with $values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8080}
        {{- if $servesWebhook }}
        - {name: webhook, containerPort: 9443}
        {{- /* The API server goes on calling a pod for a moment after it has left the Service. */}}
        lifecycle:
          preStop: {sleep: {seconds: 5}}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        resources: {{- toYaml $values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        {{- $mounts := $values.extraVolumeMounts | default list }}
        {{- $volumes := $values.extraVolumes | default list }}
        {{- if eq $component "tofu" }}
        {{- $mounts = append $mounts (dict "name" "cache" "mountPath" "/var/cache") }}
        {{- $volumes = append $volumes (dict "name" "cache" "emptyDir" dict) }}
        {{- end }}
        {{- if has $component (list "tofu" "packages") }}
        {{- $mounts = append $mounts (dict "name" "tmp" "mountPath" "/tmp") }}
        {{- $volumes = append $volumes (dict "name" "tmp" "emptyDir" dict) }}
        {{- end }}
        {{- with $values.functionTlsSecret }}
        {{- $mounts = append $mounts (dict "name" "function-tls" "mountPath" "/etc/corbel/function-tls" "readOnly" true) }}
        {{- $volumes = append $volumes (dict "name" "function-tls" "secret" (dict "secretName" .)) }}
        {{- end }}
        {{- with $mounts }}
        volumeMounts: {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 6 }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "corbel.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {corbel.dev/deployment: {{ $name }}}
{{- end }}
{{- end }}
