# Replace repoURL here and in applications/. No Application has Argo CD's finalizer, so deleting one deletes no claim.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: corbel-root, namespace: argocd}
spec:
  project: default
  destination: {name: in-cluster, namespace: argocd}
  sources:
  - {repoURL: "https://git.example.org/fleet.git", targetRevision: main, path: deploy/argocd/applications}
  syncPolicy:
    automated: {selfHeal: true}
