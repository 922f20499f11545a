apiVersion: v1
kind: Namespace
metadata:
  name: payments
  # Deleting a namespace deletes its claims.
  labels: {corbel.dev/protected: "true"}
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
