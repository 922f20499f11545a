apiVersion: v1
kind: Service
metadata:
  name: corbel-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  selector: {corbel.dev/deployment: corbel-core}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
{{- if .Values.networkPolicy.enabled }}
{{- range $component := include "corbel.components" . | splitList " " }}
{{- $values := get $.Values $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: corbel-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "corbel.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: corbel, app.kubernetes.io/component: {{ $component }}}
  policyTypes: [Ingress, Egress]
  ingress:
  {{- /* An empty `from` would admit everyone. */}}
  {{- with $.Values.networkPolicy.metricsFrom }}
  - ports: [{port: metrics, protocol: TCP}]
    from: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if eq $component "core" }}
  {{- /* No selector matches the API server. */}}
  - ports: [{port: webhook, protocol: TCP}]
  {{- end }}
  egress:
  - ports:
    - {port: 53, protocol: UDP}
    - {port: 53, protocol: TCP}
    {{- range $values.egressPorts }}
    - {port: {{ . }}, protocol: TCP}
    {{- end }}
  {{- with $values.extraEgress }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
