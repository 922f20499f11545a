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
# The policy that enforces Usages.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list, watch, create]
{{- end }}
