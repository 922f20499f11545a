{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: corbel
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "corbel.labels" . | fromYaml) .Values.podMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: corbel.dev/deployment
  selector:
    matchLabels: {{- include "corbel.labels" . | nindent 6 }}
  podMetricsEndpoints:
  # A metric's own `namespace` is a claim's, not the pod's.
  - {port: metrics, honorLabels: true}
{{- end }}
