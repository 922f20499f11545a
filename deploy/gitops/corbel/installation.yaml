apiVersion: v1
kind: ConfigMap
metadata:
  name: corbel-installation
  namespace: corbel-system
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
immutable: true
data:
  # Choose it once. Derived names and cloud tags depend on it, and a rebuilt cluster needs the same.
  id: production
