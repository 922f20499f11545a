{{- if (.Values.tofu).enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-tofu
  labels: {{- include "corbel.labels" . | nindent 4 }}
rules:
- apiGroups: [tofu.corbel.dev]
  resources: [providers]
  verbs: [get, list, watch, patch]
- apiGroups: [tofu.corbel.dev]
  resources: [providers/status]
  verbs: [update]
- apiGroups: {{ include "corbel.tofuGroups" . }}
  resources: ["*"]
  verbs: [get, list, watch, patch]
- apiGroups: {{ include "corbel.tofuGroups" . }}
  resources: ["*/status"]
  verbs: [update]
- apiGroups: [corbel.dev]
  resources: [retainedclaims]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# RBAC cannot narrow this by group, so the policy below does.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
---
# Whoever may view a namespace may see what its claims are made of.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corbel-tofu-view
  labels:
    {{- include "corbel.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: {{ include "corbel.tofuGroups" . }}
  resources: ["*"]
  verbs: [get, list, watch]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corbel-tofu-crds
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {operations: ["*"], apiGroups: [apiextensions.k8s.io], apiVersions: ["*"], resources: [customresourcedefinitions]}
  matchConditions:
  - name: is-corbel-tofu
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:corbel-tofu'
  validations:
  - expression: >-
      (object != null ? object : oldObject).spec.group in {{ include "corbel.tofuGroups" . }}
    reason: Forbidden
    message: the chart's value tofu.providers does not list this provider
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corbel-tofu-crds
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  policyName: corbel-tofu-crds
  validationActions: [Deny]
---
# Core has rights on all kinds of these groups, and a composition must not make a config.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corbel-tofu-configs
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - operations: ["*"]
      apiGroups: {{ include "corbel.tofuGroups" . }}
      apiVersions: ["*"]
      resources: [clusterproviderconfigs]
  validations:
  - expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:corbel-core'
    reason: Forbidden
    message: a composition cannot write a provider's config
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corbel-tofu-configs
  labels: {{- include "corbel.labels" . | nindent 4 }}
spec:
  policyName: corbel-tofu-configs
  validationActions: [Deny]
{{- end }}
