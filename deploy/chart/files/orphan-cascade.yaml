# Kubernetes forgets `--cascade=orphan` as soon as its garbage collector has acted, which can be before Corbel looks.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: corbel-orphan-cascade
spec:
  failurePolicy: Fail
  matchConstraints:
    # Claims can be of any group.
    resourceRules:
    - {operations: [DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}
  matchConditions:
  - name: is-a-claim
    expression: >-
      oldObject != null && has(oldObject.metadata) && has(oldObject.metadata.finalizers)
      && 'corbel.dev/claim' in oldObject.metadata.finalizers
  validations:
  - expression: >-
      !(has(request.options) && request.options != null
      && (has(request.options.propagationPolicy) && request.options.propagationPolicy == 'Orphan'
      || has(request.options.orphanDependents) && request.options.orphanDependents == true))
    reason: Forbidden
    message: >-
      --cascade=orphan cannot be relied on to keep a claim's resources; set its spec.deletionPolicy to Orphan, and
      delete it without that flag
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: corbel-orphan-cascade
spec:
  policyName: corbel-orphan-cascade
  validationActions: [Deny]
