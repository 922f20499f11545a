{{ .Files.Get "files/readers.yaml" }}
{{- range $role, $groups := dict "catalog" .Values.teams.catalogReaders "template" .Values.teams.templateReaders }}
{{- if $groups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corbel-{{ $role }}-reader
  labels: {{- include "corbel.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: corbel-{{ $role }}-reader}
subjects:
{{- range $groups }}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}
