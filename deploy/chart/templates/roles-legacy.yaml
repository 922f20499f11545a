{{- if .Values.legacy.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-legacy
  labels:
    {{- include "corbel.labels" . | nindent 4 }}
    corbel.dev/aggregate-to-core: "true"
rules:
- apiGroups: [apiextensions.crossplane.io]
  resources: [compositeresourcedefinitions, compositions]
  verbs: [get, list, watch, patch]
- apiGroups: [apiextensions.crossplane.io]
  resources: [environmentconfigs]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.crossplane.io, protection.crossplane.io]
  resources: [compositionrevisions, usages, clusterusages]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apiextensions.crossplane.io, protection.crossplane.io]
  resources:
  - compositeresourcedefinitions/status
  - compositeresourcedefinitions/finalizers
  - compositions/finalizers
  - compositionrevisions/status
  - usages/status
  - clusterusages/status
  verbs: [update]
# Corbel stops if Crossplane starts, in whichever namespace.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [crossplane-leader-election-core]
  verbs: [list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings]
  resourceNames: [crossplane]
  verbs: [get]
# The policy that enforces Usages, and the webhook that notes the deletions it refuses. RBAC cannot name what is created.
- apiGroups: [admissionregistration.k8s.io]
  resources: &admission [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingwebhookconfigurations]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: *admission
  resourceNames: [corbel-crossplane-usages]
  verbs: [get, patch]
{{- if (.Values.packages).enabled }}
# Compositions may count on these, since the role that goes with Crossplane's release has them.
- apiGroups: [""]
  resources: [configmaps, serviceaccounts, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- end }}
