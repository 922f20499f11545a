# An overlay must add the ConfigMap corbel-installation, as ../gitops/corbel does. No pod starts without it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- kept
- controllers
