# The roles for people, under the names that teams have bound. Each gathers the roles of providers and definitions.
kind: ClusterRole
metadata: {name: crossplane-admin}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.crossplane.io/aggregate-to-admin: "true"}
---
kind: ClusterRole
metadata: {name: crossplane-edit}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.crossplane.io/aggregate-to-edit: "true"}
---
kind: ClusterRole
metadata: {name: crossplane-view}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.crossplane.io/aggregate-to-view: "true"}
---
kind: ClusterRole
metadata: {name: crossplane-browse}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.crossplane.io/aggregate-to-browse: "true"}
---
kind: ClusterRole
metadata:
  name: crossplane:aggregate-to-admin
  labels: {rbac.crossplane.io/aggregate-to-admin: "true"}
rules:
- {apiGroups: [apiextensions.crossplane.io, pkg.crossplane.io, protection.crossplane.io], resources: ["*"], verbs: ["*"]}
- {apiGroups: [""], resources: [namespaces, secrets], verbs: ["*"]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, roles], verbs: [get, list, watch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings, rolebindings], verbs: ["*"]}
---
kind: ClusterRole
metadata:
  name: crossplane:aggregate-to-edit
  labels: {rbac.crossplane.io/aggregate-to-edit: "true"}
rules:
- {apiGroups: [apiextensions.crossplane.io, pkg.crossplane.io, protection.crossplane.io], resources: ["*"], verbs: ["*"]}
- {apiGroups: [""], resources: [secrets], verbs: ["*"]}
- {apiGroups: [""], resources: [events, namespaces], verbs: [get, list, watch]}
---
kind: ClusterRole
metadata:
  name: crossplane:aggregate-to-view
  labels: {rbac.crossplane.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [apiextensions.crossplane.io, pkg.crossplane.io, protection.crossplane.io], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events, namespaces], verbs: [get, list, watch]}
---
kind: ClusterRole
metadata:
  name: crossplane:aggregate-to-browse
  labels: {rbac.crossplane.io/aggregate-to-browse: "true"}
rules:
- {apiGroups: [apiextensions.crossplane.io], resources: ["*"], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
---
kind: ClusterRoleBinding
metadata: {name: crossplane-admin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crossplane-admin}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "crossplane:masters"}
