# Kubernetes' own kinds.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes}
spec:
  group: >-
    | apps | autoscaling | batch | policy | admissionregistration.k8s.io | apiregistration.k8s.io |
    certificates.k8s.io | coordination.k8s.io | discovery.k8s.io | flowcontrol.apiserver.k8s.io | *networking.k8s.io |
    node.k8s.io | rbac.authorization.k8s.io | resource.k8s.io | scheduling.k8s.io | storage.k8s.io
  stateful: false
  replaceable: true
---
# Data may be readable only with the key or password in one of these.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-settings}
spec:
  group: ""
  kind: ConfigMap | Secret | ServiceAccount
  replaceable: false
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-volume-claims}
spec:
  group: ""
  kind: PersistentVolumeClaim
  stateful: true
  filledBy: spec.dataSource
  inUseFinalizers: [kubernetes.io/pvc-protection]
  growsOnly: {spec.resources.requests.storage: Size}
  changes:
    spec.accessModes: Refused
    spec.dataSource: Refused
    spec.dataSourceRef: Refused
    spec.storageClassName: Refused
    spec.volumeMode: Refused
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-volumes}
spec:
  group: ""
  kind: PersistentVolume
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-volume-snapshots}
spec:
  group: snapshot.storage.k8s.io
  kind: VolumeSnapshot | VolumeSnapshotContent
  stateful: true
  readyWhen: [{field: status.readyToUse}]
---
# Deleting one of these deletes others' objects, which have their own ways back.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-namespaces}
spec:
  group: ""
  kind: Namespace
  stateful: true
  recreate: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-crds}
spec:
  group: apiextensions.k8s.io
  kind: CustomResourceDefinition
  stateful: true
  recreate: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-stateful-sets}
spec:
  group: apps
  kind: StatefulSet
  stateful: true
  statefulWith: spec.volumeClaimTemplates
  recreate: true
  volumeClaims: {labelsFrom: spec.selector.matchLabels}
  # A server may not open what a newer one has written.
  growsOnly: {spec.template.spec.containers.image: Version}
  changes:
    spec.podManagementPolicy: Refused
    spec.selector: Refused
    spec.serviceName: Refused
    spec.template: Disruptive
    spec.volumeClaimTemplates: Refused
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-workloads}
spec:
  group: apps
  kind: DaemonSet | Deployment
  changes:
    spec.selector: Refused
    spec.template: Disruptive
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-jobs}
spec:
  group: batch
  kind: Job
  changes:
    spec.completionMode: Refused
    spec.selector: Refused
    spec.template: Refused
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-services}
spec:
  group: ""
  kind: Service
  changes:
    spec.clusterIP: Refused
    spec.clusterIPs: Refused
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-secrets}
spec:
  group: ""
  kind: Secret
  inUseFinalizers: ["*.corbel.dev/in-use"]
  changes:
    type: Refused
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: kubernetes-bindings}
spec:
  group: rbac.authorization.k8s.io
  kind: ClusterRoleBinding | RoleBinding
  changes:
    roleRef: Refused
---
# Settings of Corbel, Crossplane and their providers.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-settings}
spec:
  group: corbel.dev | *.corbel.dev
  kind: "*ProviderConfig | EnvironmentConfig"
  inUseFinalizers: ["*.corbel.dev/in-use"]
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-settings}
spec:
  group: "*.crossplane.io | *.upbound.io"
  kind: "*ProviderConfig | *Usage | EnvironmentConfig"
  inUseFinalizers: [in-use.crossplane.io]
  stateful: false
  replaceable: true
