# Required. Names this installation in derived names and cloud tags. It cannot be changed, and a rebuilt cluster needs
# the same one to find its databases again.
installationId: ""

image:
  repository: corbel
  # The chart's appVersion, if empty.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

log:
  format: json
  level: warn,corbel=info

# An OTLP/HTTP collector for traces. Add its port to each component's egressPorts.
otlpEndpoint: ""

# Manage this installation's cloud resources even where another cluster holds them. For recovery only.
takeOver: false

# Serve Crossplane's own definitions, compositions and claims as well.
legacy:
  enabled: false

# Install Crossplane's Providers, Functions and Configurations. It needs legacy.enabled. Corbel then stands by while
# Crossplane is installed, until `corbel migrate --apply`.
packages:
  enabled: false
  # Where packages' pods, certificates and pull secrets are. When migrating, it must be Crossplane's.
  namespace: crossplane-system
  # Which packages are moved to the version that another depends on: own, upgrades or all.
  dependencyChanges: own
  # The managed resource definitions that a new cluster activates.
  defaultActivations: ["*"]
  # The API server and registries.
  egressPorts: [443, 6443]
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# Refuse to delete any object that has the label corbel.dev/protected=true, and any claim with --cascade=orphan.
protection:
  enabled: true

# Groups of users.
teams:
  # They learn which APIs and compositions there are.
  catalogReaders: ["system:authenticated"]
  # They can plan and preview their claims, for which they may read every template and EnvironmentConfig by its name.
  templateReaders: []

networkPolicy:
  enabled: true
  # Who may read metrics: a NetworkPolicy's `from`.
  metricsFrom:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: monitoring}

# Needs the Prometheus operator's CRDs.
podMonitor:
  enabled: false
  labels: {}

core:
  # Each name gets a Deployment of its own, which serves the claims labelled corbel.dev/shard=NAME.
  shards: []
  # Write children as the ServiceAccount of this name in each claim's namespace.
  impersonate: ""
  # Composition functions behind gRPC, as NAME: ADDRESS.
  functions: {}
  # A Secret with ca.crt, tls.crt and tls.key, for mutual TLS with functions.
  functionTlsSecret: ""
  # The API server, Prometheus for a rollout's analysis, and functions.
  egressPorts: [443, 6443, 9090, 9443]
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

aws:
  enabled: true
  # As for core. Managed resources have the shard label of their claim.
  shards: []
  pollInterval: 1m
  # The API server and AWS.
  egressPorts: [443, 6443]
  # The agent of EKS Pod Identity.
  extraEgress:
  - to: [{ipBlock: {cidr: 169.254.170.23/32}}, {ipBlock: {cidr: "fd00:ec2::23/128"}}]
    ports: [{port: 80, protocol: TCP}]
  # For IRSA: {eks.amazonaws.com/role-arn: ROLE}
  serviceAccountAnnotations: {}
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}

postgres:
  enabled: true
  shards: []
  pollInterval: 1m
  # The API server and the database servers.
  egressPorts: [443, 5432, 6443]
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}

# Runs OpenTofu providers.
tofu:
  enabled: false
  # The names that Provider objects may have. RBAC needs each one's API group spelled out.
  providers: [aws, azurerm, google]
  shards: []
  pollInterval: 5m
  # The API server, registries and clouds.
  egressPorts: [443, 6443]
  # The agent of EKS Pod Identity.
  extraEgress:
  - to: [{ipBlock: {cidr: 169.254.170.23/32}}, {ipBlock: {cidr: "fd00:ec2::23/128"}}]
    ports: [{port: 80, protocol: TCP}]
  replicas: 2
  # Each provider config has a process. AWS's needs about 300 MiB, and twice that when it is first installed.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

# Each component also takes: extraArgs, extraEnv, extraEgress, extraVolumes, extraVolumeMounts, podLabels,
# podAnnotations, serviceAccountAnnotations, priorityClassName, nodeSelector, tolerations and affinity.
