apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: teams, namespace: flux-system}
spec:
  dependsOn: [{name: platform}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: deploy/gitops/teams
  interval: 10m
  retryInterval: 1m
  # A database takes many minutes. A refused change fails at once all the same.
  timeout: 45m
  # Removing a claim from Git deprovisions it, but deleting this Kustomization does not.
  prune: true
  deletionPolicy: Orphan
  # With force, Flux answers a refused edit by deleting the claim, and so its database.
  force: false
  wait: true
