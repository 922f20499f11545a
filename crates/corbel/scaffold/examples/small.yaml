apiVersion: __group__/v1alpha1
kind: __kind__
metadata:
  name: example
  namespace: default
spec:
  owner: payments
