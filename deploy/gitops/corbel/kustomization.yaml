apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../kustomize
- installation.yaml
# Name the image that you have built or mirrored.
images:
- {name: corbel, newName: corbel}
