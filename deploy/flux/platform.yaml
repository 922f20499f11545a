apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: platform, namespace: flux-system}
spec:
  dependsOn: [{name: corbel}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: deploy/gitops/platform
  interval: 10m
  retryInterval: 1m
  timeout: 5m
  prune: true
  # Deleting this Kustomization must not take Corbel's rights and settings from the claims.
  deletionPolicy: Orphan
  wait: true
  # A rollout can take days, and the teams' syncs would wait for it. A valid composition is enough for them.
  healthCheckExprs:
  - apiVersion: corbel.dev/v1alpha1
    kind: Composition
    failed: has(status.conditions) && status.conditions.exists(c, c.type == 'Stalled' && c.reason == 'Invalid')
    current: has(status.revision)
