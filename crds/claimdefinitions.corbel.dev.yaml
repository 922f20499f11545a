apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: claimdefinitions.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: ClaimDefinition
    categories:
    - corbel
    plural: claimdefinitions
    singular: claimdefinition
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Kind
      jsonPath: ".spec.names.kind"
      type: string
    - name: Ready
      jsonPath: ".status.conditions[?(@.type=='Ready')].status"
      type: string
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: Defines a kind of claim.
        properties:
          spec:
            description: Defines a kind of claim.
            properties:
              connectionSecretKeys:
                description: The keys that every connection Secret has. If any are listed, no others are published.
                items:
                  type: string
                type: array
              defaultCompositionRef:
                description: The composition for claims that choose none.
                nullable: true
                properties:
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              defaultDeletionPolicy:
                description: What deleting an object does to the things that it stands for.
                enum:
                - Delete
                - Orphan
                nullable: true
                type: string
              defaultRetainFor:
                description: How long the data of a deleted claim can be had back, unless the claim says otherwise; `168h`, if omitted.
                minLength: 2
                nullable: true
                pattern: "^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?$"
                type: string
              group:
                description: The claims' API group.
                type: string
              names:
                description: What the claims are called.
                properties:
                  kind:
                    description: The kind, in CamelCase.
                    type: string
                  categories:
                    description: Categories for kubectl, beside `claim`.
                    items:
                      type: string
                    type: array
                  listKind:
                    description: The kind of a list of claims.
                    nullable: true
                    type: string
                  plural:
                    description: The plural, in lower case.
                    type: string
                  shortNames:
                    description: Short names for kubectl.
                    items:
                      type: string
                    type: array
                  singular:
                    description: The singular; the kind in lower case, if omitted.
                    nullable: true
                    type: string
                required:
                - kind
                - plural
                type: object
              optionalConnectionSecretKeys:
                description: Further keys that are published, where a composition writes them.
                items:
                  type: string
                type: array
              scope:
                default: Namespaced
                description: Whether claims live in a namespace.
                enum:
                - Namespaced
                - Cluster
                type: string
              versions:
                description: The API versions. Exactly one is referenceable.
                items:
                  description: One API version of a kind of claim.
                  properties:
                    name:
                      description: The version, such as `v1alpha1`.
                      type: string
                    additionalPrinterColumns:
                      description: Columns for kubectl, as in a CRD.
                      items:
                        description: A column that kubectl shows.
                        properties:
                          name:
                            description: The heading.
                            type: string
                          description:
                            description: What the column means.
                            nullable: true
                            type: string
                          format:
                            description: An OpenAPI format.
                            nullable: true
                            type: string
                          jsonPath:
                            description: Where the value is.
                            type: string
                          priority:
                            description: Above 0, the column shows only with `-o wide`.
                            format: int32
                            nullable: true
                            type: integer
                          type:
                            description: "`string`, `integer`, `number`, `boolean` or `date`."
                            type: string
                        required:
                        - jsonPath
                        - name
                        - type
                        type: object
                      type: array
                    conversion:
                      description: How a claim gets here from the version listed before this one. It is needed where their schemas differ.
                      nullable: true
                      properties:
                        moves:
                          default: []
                          description: The fields that have another place in this version.
                          items:
                            description: A field's place in two versions.
                            properties:
                              from:
                                description: Its path in the earlier version, such as `spec.size`.
                                type: string
                              to:
                                description: Its path in this one, such as `spec.compute.size`.
                                type: string
                            required:
                            - from
                            - to
                            type: object
                          type: array
                      type: object
                    deprecated:
                      description: Whether clients are warned when they use it.
                      type: boolean
                    deprecationWarning:
                      description: The warning that they get.
                      nullable: true
                      type: string
                    referenceable:
                      description: Whether claims are stored and composed at this version.
                      type: boolean
                    schema:
                      description: The claim's own fields.
                      properties:
                        openAPIV3Schema:
                          description: A structural schema, as in a CRD, with defaults and CEL rules.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - openAPIV3Schema
                      type: object
                    served:
                      description: Whether the API server serves it.
                      type: boolean
                    subresources:
                      description: Subresources beside `status`.
                      nullable: true
                      properties:
                        scale:
                          description: Lets `kubectl scale` and autoscalers resize a claim.
                          nullable: true
                          properties:
                            labelSelectorPath:
                              description: The pods' label selector, as a string.
                              nullable: true
                              type: string
                            specReplicasPath:
                              description: The wanted number, such as `.spec.replicas`.
                              type: string
                            statusReplicasPath:
                              description: The present number, such as `.status.replicas`.
                              type: string
                          required:
                          - specReplicasPath
                          - statusReplicasPath
                          type: object
                      type: object
                  required:
                  - name
                  - referenceable
                  - schema
                  - served
                  type: object
                type: array
            required:
            - group
            - names
            - versions
            type: object
            x-kubernetes-validations:
            - message: group, names.kind, names.plural and scope are immutable
              rule: self.group == oldSelf.group && self.names.kind == oldSelf.names.kind && self.names.plural == oldSelf.names.plural && self.scope == oldSelf.scope
          status:
            default:
              observedGeneration: -1
            description: The part of `status` that all kinds have.
            properties:
              conditions:
                description: "`Ready`, `Synced`, and at most one of `Reconciling` and `Stalled`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      default: ""
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      default: ""
                      description: Why, in one word for programs.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: "`Ready`, `Synced`, `Reconciling` or `Stalled`."
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                default: 0
                description: The generation that the conditions describe; -1 until a controller has seen the object.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: ClaimDefinition
        type: object
    served: true
    storage: true
    subresources:
      status: {}
