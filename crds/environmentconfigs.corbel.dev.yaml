apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: environmentconfigs.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: EnvironmentConfig
    categories:
    - corbel
    plural: environmentconfigs
    singular: environmentconfig
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Free data for compositions to look up, such as a region's subnets.
        properties:
          data:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
