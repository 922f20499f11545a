# What must survive an uninstall: deleting a CRD deletes its objects, and the namespace holds credentials.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
commonAnnotations:
  kustomize.toolkit.fluxcd.io/prune: disabled
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  # Argo CD calls a new CRD Degraded, and looks again only minutes later. Corbel's pods are ready once it is served.
  argocd.argoproj.io/ignore-healthcheck: "true"
resources:
- namespace.yaml
- ../../../crds
