apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: corbel, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: deploy/gitops/corbel
  interval: 10m
  retryInterval: 1m
  timeout: 5m
  prune: true
  wait: true
