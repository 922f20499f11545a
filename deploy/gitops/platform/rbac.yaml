# corbel export rbac compositions/postgresql/definition.yaml. Add each composition that makes other kinds than Corbel's.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel:claims:postgresqlinstances.database.example.org
  labels:
    corbel.dev/aggregate-to-core: "true"
rules:
- apiGroups:
  - database.example.org
  resources:
  - postgresqlinstances
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - database.example.org
  resources:
  - postgresqlinstances/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel:claims:postgresqlinstances.database.example.org:view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups:
  - database.example.org
  resources:
  - postgresqlinstances
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel:claims:postgresqlinstances.database.example.org:edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups:
  - database.example.org
  resources:
  - postgresqlinstances
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
