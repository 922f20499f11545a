# The implementation: which resources each claim becomes.
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: __singular__
spec:
  compositeTypeRef:
    apiVersion: __group__/v1alpha1
    kind: __kind__
  values:
    workers: {small: "2", large: "16"}
  status:
    settings: "{{resources.settings.metadata.name}}"
  resources:
  - name: settings
    template:
      apiVersion: v1
      kind: ConfigMap
      data:
        owner: "{{claim.spec.owner}}"
        workers: "{{lookup values.workers claim.spec.size}}"
