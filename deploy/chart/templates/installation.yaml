{{- $installed := dig "data" "id" .Values.installationId (lookup "v1" "ConfigMap" .Release.Namespace "corbel-installation") }}
{{- if ne $installed .Values.installationId }}
{{- fail (printf "installationId is %q in this cluster and cannot change: Corbel would lose sight of its cloud resources" $installed) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: corbel-installation
  namespace: {{ .Release.Namespace }}
  labels: {{- include "corbel.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
immutable: true
data:
  id: {{ quote .Values.installationId }}
