{{- if (.Values.packages).enabled }}
{{- if not .Values.legacy.enabled }}
{{- fail "packages.enabled needs legacy.enabled, which installs the kinds of packages" }}
{{- end }}
# It gives providers their rights, so it can give itself any. That is why it is not part of core.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-packages
  labels: {{- include "corbel.labels" . | nindent 4 }}
rules:
- apiGroups: [pkg.crossplane.io]
  resources: ["*"]
  verbs: &keep [get, list, watch, create, update, patch, delete]
# What packages hold.
- apiGroups: [apiextensions.crossplane.io]
  resources:
  - compositeresourcedefinitions
  - compositions
  - managedresourceactivationpolicies
  - managedresourceactivationpolicies/status
  - managedresourcedefinitions
  - managedresourcedefinitions/status
  verbs: *keep
- apiGroups: [corbel.dev]
  resources: [claimdefinitions, compositions, kindprofiles]
  verbs: *keep
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: *keep
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: *keep
- apiGroups: [tofu.corbel.dev]
  resources: [providers]
  verbs: [get, list, watch, create, patch]
# Their pods.
- apiGroups: [""]
  resources: [secrets, serviceaccounts, services]
  verbs: *keep
- apiGroups: [apps]
  resources: [deployments]
  verbs: *keep
- apiGroups: [""]
  resources: [namespaces]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, clusterrolebindings]
  verbs: *keep
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  verbs: [bind, escalate]
# A kind is removed only if it has no object.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [crossplane-leader-election-core]
  verbs: [list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}
