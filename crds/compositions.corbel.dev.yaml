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
    - name: Rollout
      jsonPath: ".status.rollout.phase"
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
              revisionHistoryLimit:
                description: How many revisions that nothing uses are kept; 10, if omitted.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              rollout:
                description: How a new revision reaches the claims. If omitted, it goes to one, then a tenth, then the rest.
                nullable: true
                properties:
                  allAtOnce:
                    description: Moves every claim at once, and goes on whatever becomes of them. No other field may be set.
                    type: boolean
                  analysis:
                    description: A query that must hold through each soak.
                    nullable: true
                    properties:
                      max:
                        description: The highest good value.
                        format: double
                        nullable: true
                        type: number
                      min:
                        description: The lowest good value.
                        format: double
                        nullable: true
                        type: number
                      query:
                        description: An instant query.
                        type: string
                      url:
                        description: The server, such as `http://prometheus.monitoring:9090`.
                        pattern: "^https?://[^\\s?#@]+$"
                        type: string
                    required:
                    - query
                    - url
                    type: object
                  deadline:
                    description: How long a claim may take to turn Ready, and by how much a soak may overrun; 1h, if omitted.
                    minLength: 2
                    nullable: true
                    pattern: "^([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$"
                    type: string
                  failureBudget:
                    description: How many claims may fail before the rollout does; none, if omitted.
                    format: uint32
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxInFlight:
                    description: How many claims may be on their way to Ready at once; 50, if omitted.
                    format: uint32
                    maximum: 1000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  onFailure:
                    description: What a failed rollout does.
                    enum:
                    - Halt
                    - RollBack
                    nullable: true
                    type: string
                  waves:
                    description: The waves, in order. The claims that none of them takes form a last one, named `rest`.
                    items:
                      description: Some of the claims that no earlier wave has taken.
                      properties:
                        name:
                          description: Names the wave in the status; its number and a digest, if omitted.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                        claimSelector:
                          description: Takes only claims with these labels.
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
                        count:
                          description: Takes at most this many.
                          format: uint32
                          minimum: 1.0
                          nullable: true
                          type: integer
                        manualGate:
                          description: Whether the next wave also waits for `corbel rollout promote`.
                          type: boolean
                        namespaceSelector:
                          description: Takes only claims in namespaces with these labels.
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
                        percent:
                          description: Takes at most this share of all claims that match the selectors, rounded up.
                          format: uint32
                          maximum: 100.0
                          minimum: 1.0
                          nullable: true
                          type: integer
                        soak:
                          description: How long the claims must stay Ready before the wave passes.
                          minLength: 2
                          nullable: true
                          pattern: "^([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$"
                          type: string
                      type: object
                    maxItems: 50
                    type: array
                type: object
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
                description: The CompositionRevision of the last valid spec.
                nullable: true
                type: string
              rollout:
                description: The latest move from one revision to another.
                nullable: true
                properties:
                  excused:
                    description: "Claims that do not count as failed: they broke before their turn, or a person accepted their failure."
                    items:
                      type: string
                    type: array
                  failed:
                    default: 0
                    description: How many of those have failed.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  from:
                    description: The last revision that reached all claims. New claims get it until the rollout is complete.
                    type: string
                  inFlight:
                    description: The claims that may move, and have neither turned Ready nor failed yet.
                    items:
                      description: A claim's leave to move to the new revision.
                      properties:
                        at:
                          description: When it was given.
                          type: string
                        claim:
                          description: "`NAMESPACE/NAME`, or the name of a cluster-scoped claim."
                          type: string
                      required:
                      - at
                      - claim
                      type: object
                    type: array
                  message:
                    description: What it waits for, or why it failed.
                    type: string
                  paused:
                    description: Whether a person has paused it.
                    type: boolean
                  phase:
                    description: Where the rollout stands.
                    enum:
                    - Progressing
                    - Soaking
                    - AwaitingPromotion
                    - AwaitingApproval
                    - Halted
                    - RollingBack
                    - RolledBack
                    - Complete
                    type: string
                  soakingSince:
                    description: Since when the wave has been Ready, and the analysis good.
                    nullable: true
                    type: string
                  startedAt:
                    description: When claims began to leave `from`.
                    type: string
                  superseded:
                    description: Revisions since `from` whose rollouts did not complete.
                    items:
                      type: string
                    type: array
                  to:
                    description: The revision that is being rolled out.
                    type: string
                  total:
                    default: 0
                    description: How many claims follow the composition.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  updated:
                    default: 0
                    description: How many of them are on the new revision.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  wave:
                    description: The name of the current wave; absent before the first.
                    nullable: true
                    type: string
                  waveMovedAt:
                    description: When the last of the wave's claims arrived.
                    nullable: true
                    type: string
                required:
                - from
                - phase
                - startedAt
                - to
                type: object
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
