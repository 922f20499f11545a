# What `corbel apis`, `corbel plan` and `corbel check --cluster` read. None of it names a claim.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-catalog-reader
rules:
- apiGroups: [corbel.dev]
  resources: [catalogentries, kindprofiles]
  verbs: [get, list, watch]
- apiGroups: [corbel.dev]
  resources: [compositionrevisions, environmentconfigs]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
