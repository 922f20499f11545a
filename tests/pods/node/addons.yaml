# As in most clouds, a volume is made only once a pod needs it.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: folders
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: suite.corbel.dev/folders
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: dns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: dns, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
      ready
      kubernetes cluster.local
    }
---
apiVersion: v1
kind: Pod
metadata:
  name: dns
  namespace: kube-system
  labels: {app: dns}
spec:
  serviceAccountName: dns
  containers:
  - name: coredns
    image: localhost/coredns:suite
    args: [-conf, /settings/Corefile]
    readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 2, failureThreshold: 30}
    volumeMounts: [{name: settings, mountPath: /settings}]
  volumes: [{name: settings, configMap: {name: dns}}]
---
apiVersion: v1
kind: Service
metadata: {name: dns, namespace: kube-system}
spec:
  clusterIP: 10.96.0.10
  selector: {app: dns}
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]
