apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: corbel
  namespace: argocd
  annotations: {argocd.argoproj.io/sync-wave: "0"}
spec:
  project: default
  destination: {name: in-cluster, namespace: corbel-system}
  sources:
  - {repoURL: "https://git.example.org/fleet.git", targetRevision: main, path: deploy/gitops/corbel}
  ignoreDifferences:
  - {group: rbac.authorization.k8s.io, kind: ClusterRole, name: corbel-composed, jsonPointers: [/rules]}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: corbel-platform
  namespace: argocd
  annotations: {argocd.argoproj.io/sync-wave: "1"}
spec:
  project: default
  destination: {name: in-cluster}
  sources:
  - repoURL: https://git.example.org/fleet.git
    targetRevision: main
    path: deploy/gitops/platform
    directory: {include: "{rbac.yaml,account.yaml}"}
  - repoURL: https://git.example.org/fleet.git
    targetRevision: main
    path: compositions/postgresql
    directory: {include: "{definition.yaml,aws.yaml}"}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
    retry: {limit: 5}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: corbel-teams
  namespace: argocd
  annotations: {argocd.argoproj.io/sync-wave: "2"}
spec:
  project: default
  destination: {name: in-cluster}
  sources:
  - repoURL: https://git.example.org/fleet.git
    targetRevision: main
    path: deploy/gitops/teams
    directory: {recurse: true}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # A commit may bring a claim together with its definition. Replace and Force would delete and recreate claims.
    # PruneLast lets a renamed claim take its resources over before the old one is deleted.
    syncOptions: [ServerSideApply=true, SkipDryRunOnMissingResource=true, PruneLast=true]
    retry: {limit: 5}
