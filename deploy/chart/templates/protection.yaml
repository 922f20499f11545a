{{- if .Values.protection.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corbel-protected
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {corbel.dev/protected: "true"}
    # Claims can be of any group.
    resourceRules:
    - {operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}
  validations:
  - expression: "false"
    reason: Forbidden
    message: it is protected; remove its label corbel.dev/protected first
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corbel-protected
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  policyName: corbel-protected
  validationActions: [Deny]
---
{{ .Files.Get "files/orphan-cascade.yaml" }}
{{- end }}
