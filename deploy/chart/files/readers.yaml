# What `corbel apis` and `corbel check --cluster` read. None of it names a claim or a namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-catalog-reader
rules:
- apiGroups: [corbel.dev]
  resources: [catalogentries, kindprofiles]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
---
# What `corbel plan` of a claim needs beyond that: the templates, and what they look up.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-template-reader
rules:
- apiGroups: [corbel.dev]
  resources: [compositionrevisions, environmentconfigs]
  verbs: [get]
