apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-core
  labels: {{- include "corbel.labels" . | nindent 4 }}
rules:
- apiGroups: [corbel.dev]
  resources: [claimdefinitions, compositions]
  verbs: [get, list, watch, patch]
- apiGroups: [corbel.dev]
  resources: [environmentconfigs, kindprofiles]
  verbs: [get, list, watch]
- apiGroups: [corbel.dev]
  resources: [claimdefinitions/status, compositions/status]
  verbs: [update]
- apiGroups: [corbel.dev]
  resources: [catalogentries, compositionrevisions, retainedclaims]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions/status]
  verbs: [update]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
# A volume must outlive its namespace, so Corbel sets its reclaim policy and binds it again.
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
- apiGroups: [pkg.crossplane.io]
  resources: [functions, functionrevisions]
  verbs: [get, list, watch]
# They name the commit that a revision has come from.
- apiGroups: [kustomize.toolkit.fluxcd.io]
  resources: [kustomizations]
  verbs: [get]
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [list]
{{- range $provider := without (include "corbel.components" . | splitList " ") "core" "tofu" "packages" }}
- apiGroups: [{{ $provider }}.corbel.dev]
  resources: {{ append (include "corbel.managedResources" (list $ $provider "") | fromJsonArray) "providerconfigs" | toJson }}
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- if (.Values.tofu).enabled }}
- apiGroups: {{ include "corbel.tofuGroups" . }}
  resources: ["*"]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- with .Values.core.impersonate }}
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [{{ quote . }}]
  verbs: [impersonate]
{{- end }}
---
# The rights on claims and on composed kinds, which `corbel export rbac` prints.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-composed
  labels: {{- include "corbel.labels" . | nindent 4 }}
  annotations:
    # Kubernetes can make a deleted aggregated role again, as nobody's, and Helm would then refuse to install.
    helm.sh/resource-policy: keep
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {corbel.dev/aggregate-to-core: "true"}
  {{- if .Values.legacy.enabled }}
  - matchLabels: {rbac.crossplane.io/aggregate-to-crossplane: "true"}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corbel-composed
  labels: {{- include "corbel.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corbel-composed}
subjects:
- {kind: ServiceAccount, name: corbel-core, namespace: {{ .Release.Namespace }}}
