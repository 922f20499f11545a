apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositions.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: Composition
    categories:
    - corbel
    plural: compositions
    singular: composition
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Kind
      jsonPath: ".spec.compositeTypeRef.kind"
      type: string
    - name: Ready
      jsonPath: ".status.conditions[?(@.type=='Ready')].status"
      type: string
    - name: Revision
      jsonPath: ".status.revision"
      type: string
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: How claims of one kind expand into resources.
        properties:
          spec:
            description: How claims of one kind expand into resources.
            properties:
              allowedNamespaces:
                description: The namespaces whose claims may use this composition; all, if omitted.
                items:
                  type: string
                nullable: true
                type: array
              clusterWideChildren:
                description: Lets a namespaced claim have cluster-scoped children, and children in a namespace that an expression names.
                type: boolean
              compositeTypeRef:
                description: The kind of claim that this composes.
                properties:
                  apiVersion:
                    description: "`GROUP/VERSION`, or `v1` for the core group."
                    type: string
                  kind:
                    description: The kind, such as `PostgreSQLInstance`.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
                x-kubernetes-validations:
                - message: a composition cannot move to another kind of claim
                  rule: self.kind == oldSelf.kind && self.apiVersion.split('/')[0] == oldSelf.apiVersion.split('/')[0]
              connectionDetails:
                description: A template for the keys of the claim's connection Secret.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              lookups:
                additionalProperties:
                  description: Finds one object by name, or a list of them by labels.
                  properties:
                    apiVersion:
                      description: The objects' API version.
                      type: string
                    kind:
                      description: Their kind.
                      type: string
                    name:
                      description: The object's name; a template.
                      nullable: true
                      type: string
                    namespace:
                      description: Another namespace than the claim's. It must be literal, unless the claim is cluster-scoped.
                      nullable: true
                      type: string
                    optional:
                      description: Whether finding nothing makes the lookup absent, rather than something to wait for.
                      type: boolean
                    selector:
                      description: The objects' labels; the values are templates.
                      nullable: true
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels and the values that they must have.
                          type: object
                      required:
                      - matchLabels
                      type: object
                  required:
                  - apiVersion
                  - kind
                  type: object
                description: Existing objects, which templates read as `lookups.NAME`.
                type: object
              pipeline:
                description: Steps that run after `resources`.
                items:
                  description: A step that maps observed and desired state to new desired state.
                  properties:
                    connections:
                      description: The resources whose connection details the function may see. It sees no others.
                      items:
                        type: string
                      type: array
                    credentials:
                      description: "Secrets that the function gets, as in Crossplane: `name`, `source: Secret` and `secretRef`."
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    functionRef:
                      description: The function to run.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    input:
                      description: The function's input.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    requirements:
                      description: "What the function gets without asking, as in Crossplane: `requiredResources` and `requiredSchemas`."
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    step:
                      description: Names the step in messages.
                      type: string
                  required:
                  - functionRef
                  - step
                  type: object
                type: array
              resources:
                description: The resources to compose.
                items:
                  description: One resource of a composition, or one for each item of a list.
                  properties:
                    name:
                      description: Names the resource in expressions and in its child's derived name.
                      type: string
                    dependsOn:
                      description: Resources that must be Ready first, beyond those that the template refers to.
                      items:
                        type: string
                      type: array
                    forEach:
                      description: A list or map; the resource is made once for each item.
                      x-kubernetes-preserve-unknown-fields: true
                    key:
                      description: Tells the items of `forEach` apart, so that reordering them changes nothing.
                      nullable: true
                      type: string
                    previousNames:
                      description: Names that the resource had before, oldest first, so that renaming it keeps its child.
                      items:
                        type: string
                      type: array
                    readyWhen:
                      description: Replaces the kind's usual test of readiness.
                      x-kubernetes-preserve-unknown-fields: true
                    stateful:
                      description: Whether the resource holds data. Such a one is never deleted without consent.
                      nullable: true
                      type: boolean
                    template:
                      description: The object to create.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: Leaves the resource out when false.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - template
                  type: object
                type: array
              status:
                description: A template for the claim's own status fields.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              values:
                description: Constants, which templates read as `values`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - compositeTypeRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: Whether a composition is valid.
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
              revision:
                description: The CompositionRevision of the last valid spec, which claims follow.
                nullable: true
                type: string
              warnings:
                description: What the check of the current spec found doubtful.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: Composition
        type: object
    served: true
    storage: true
    subresources:
      status: {}
