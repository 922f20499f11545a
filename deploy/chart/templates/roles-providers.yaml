{{- range $provider := without (include "corbel.components" . | splitList " ") "core" "tofu" "packages" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-{{ $provider }}
  labels: {{- include "corbel.labels" $ | nindent 4 }}
rules:
- apiGroups: [{{ $provider }}.corbel.dev]
  resources: {{ include "corbel.managedResources" (list $ $provider "") }}
  verbs: [get, list, watch, patch]
- apiGroups: [{{ $provider }}.corbel.dev]
  resources: {{ include "corbel.managedResources" (list $ $provider "/status") }}
  verbs: [update]
- apiGroups: [{{ $provider }}.corbel.dev]
  resources: [providerconfigs, clusterproviderconfigs]
  verbs: [get, list, watch, patch]
- apiGroups: [corbel.dev]
  resources: [retainedclaims]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
# Whoever may view a namespace may see what its claims are made of.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-{{ $provider }}-view
  labels:
    {{- include "corbel.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [{{ $provider }}.corbel.dev]
  resources: {{ append (include "corbel.managedResources" (list $ $provider "") | fromJsonArray) "providerconfigs" | toJson }}
  verbs: [get, list, watch]
{{- end }}
