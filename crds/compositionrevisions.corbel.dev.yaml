apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositionrevisions.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: CompositionRevision
    categories:
    - corbel
    plural: compositionrevisions
    singular: compositionrevision
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Composition
      jsonPath: ".spec.compositionName"
      type: string
    - name: Revision
      jsonPath: ".spec.revision"
      type: integer
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: One valid version of a composition. Corbel writes it, and it never changes.
        properties:
          spec:
            description: One valid version of a composition. Corbel writes it, and it never changes.
            properties:
              composition:
                description: The composition's spec.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              compositionName:
                description: The composition that this is a version of.
                type: string
              revision:
                description: Counts that composition's versions from 1, in the order in which they first appeared.
                format: int64
                type: integer
            required:
            - composition
            - compositionName
            - revision
            type: object
            x-kubernetes-validations:
            - message: a revision is immutable
              rule: self == oldSelf
        required:
        - spec
        title: CompositionRevision
        type: object
    served: true
    storage: true
