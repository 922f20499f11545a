# Flux reads files outside this folder; kustomize does with --load-restrictor LoadRestrictionsNone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- rbac.yaml
- account.yaml
- ../../../compositions/postgresql/definition.yaml
- ../../../compositions/postgresql/aws.yaml
