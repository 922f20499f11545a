apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: catalogentries.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: CatalogEntry
    plural: catalogentries
    singular: catalogentry
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Kind
      jsonPath: ".spec.definition.names.kind"
      type: string
    - name: Default
      jsonPath: ".spec.definition.defaultCompositionRef.name"
      type: string
    schema:
      openAPIV3Schema:
        description: What every team may know of one kind of claim. Corbel writes it.
        properties:
          spec:
            description: A definition and its compositions, without their statuses, which name other teams' claims.
            properties:
              compositions:
                description: The compositions that a claim can use.
                items:
                  description: A composition that claims can use.
                  properties:
                    name:
                      description: The composition's name.
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Its labels, by which a claim can select it.
                      type: object
                    openTo:
                      description: A digest of each namespace whose claims may use it, so that no team learns of the others; all may, if omitted.
                      items:
                        type: string
                      nullable: true
                      type: array
                    revision:
                      description: The CompositionRevision that a new claim gets.
                      type: string
                  required:
                  - name
                  - revision
                  type: object
                type: array
              definition:
                description: The spec of the ClaimDefinition, as it is in force.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - definition
            type: object
        required:
        - spec
        title: CatalogEntry
        type: object
    served: true
    storage: true
