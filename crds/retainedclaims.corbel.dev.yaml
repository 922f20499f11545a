apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: retainedclaims.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: RetainedClaim
    categories:
    - corbel
    plural: retainedclaims
    singular: retainedclaim
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Kind
      jsonPath: ".spec.claim.kind"
      type: string
    - name: Namespace
      jsonPath: ".spec.claim.namespace"
      type: string
    - name: Claim
      jsonPath: ".spec.claim.name"
      type: string
    - name: Phase
      jsonPath: ".spec.phase"
      type: string
    - name: Until
      jsonPath: ".spec.until"
      type: string
    schema:
      openAPIV3Schema:
        description: What a deleted claim has left, and until when. Corbel writes it.
        properties:
          spec:
            description: What a deleted claim has left, and until when. Corbel writes it.
            properties:
              claim:
                description: The claim.
                properties:
                  apiVersion:
                    description: "`GROUP/VERSION`, or `v1` for the core group."
                    type: string
                  kind:
                    description: The kind, such as `PostgreSQLInstance`.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    nullable: true
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - uid
                type: object
              claimSpec:
                description: The claim's last accepted `spec`, as JSON. It tells what a later claim asks for from what has changed meanwhile.
                nullable: true
                type: string
              composition:
                description: Its composition.
                nullable: true
                type: string
              connectionSecret:
                description: Its connection Secret.
                nullable: true
                type: string
              earlierMarks:
                description: The IDs of other claims that have had the resources, and whose mark may still be on them.
                items:
                  type: string
                type: array
              history:
                description: What had happened to the claim.
                items:
                  description: One thing that has happened.
                  properties:
                    cause:
                      description: The change that brought it about, or who made that.
                      type: string
                    event:
                      description: What kind of thing it is.
                      enum:
                      - Claimed
                      - Edited
                      - Moved
                      - Created
                      - Found
                      - Deleted
                      - Released
                      - Held
                      - Approved
                      - Rotated
                      - Replaced
                      - Stalled
                      - Paused
                      type: string
                    time:
                      description: When it last happened.
                      type: string
                    times:
                      description: How often it has happened in a row, if more than once.
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    what:
                      description: The resources, fields or revisions that it concerns.
                      type: string
                  required:
                  - event
                  - time
                  type: object
                type: array
              namedAfter:
                description: The claim, as `NAMESPACE/NAME`, from which its resources have their names, if it was moved.
                nullable: true
                type: string
              phase:
                description: How far things have come.
                enum:
                - Deleting
                - Retained
                - Returning
                - Expiring
                - Ended
                type: string
              purge:
                description: Ends the retention now, and deletes the snapshots too. `corbel retained purge` sets it.
                type: boolean
              resources:
                default: []
                description: What is left.
                items:
                  description: One resource that a claim has left.
                  properties:
                    apiVersion:
                      description: "`GROUP/VERSION`, or `v1` for the core group."
                      type: string
                    kind:
                      description: The kind, such as `PostgreSQLInstance`.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace.
                      nullable: true
                      type: string
                    copy:
                      description: The snapshot, or the closed database, that holds its data.
                      nullable: true
                      type: string
                    dependsOn:
                      description: The resources that must outlive it.
                      items:
                        type: string
                      type: array
                    expiry:
                      description: How far a resource's expiry has come.
                      enum:
                      - Deleting
                      - Due
                      - Never
                      - Impossible
                      - Archived
                      nullable: true
                      type: string
                    externalName:
                      description: Its name outside the cluster.
                      nullable: true
                      type: string
                    key:
                      description: The item's key, under `forEach`.
                      nullable: true
                      type: string
                    message:
                      description: Why it is still there.
                      type: string
                    object:
                      description: Of one of Corbel's managed resources, what its provider needs in order to act without the object.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: The resource's name in the composition.
                      type: string
                    state:
                      description: What has become of it.
                      enum:
                      - Running
                      - Closed
                      - Snapshot
                      - Empty
                      - Inside
                      - Nested
                      type: string
                    stateful:
                      description: Whether it holds data.
                      type: boolean
                    uid:
                      description: The object's UID.
                      type: string
                    volumes:
                      description: The PersistentVolumes that hold its data.
                      items:
                        type: string
                      type: array
                  required:
                  - apiVersion
                  - kind
                  - name
                  - resource
                  - state
                  - uid
                  type: object
                type: array
              since:
                description: When the claim let go.
                format: date-time
                type: string
              takenBy:
                description: The claim that has last asked for the resources.
                nullable: true
                properties:
                  apiVersion:
                    description: "`GROUP/VERSION`, or `v1` for the core group."
                    type: string
                  kind:
                    description: The kind, such as `PostgreSQLInstance`.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    nullable: true
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - uid
                type: object
              until:
                description: When the retention ends; never, if omitted.
                format: date-time
                nullable: true
                type: string
            required:
            - claim
            - phase
            - since
            type: object
        required:
        - spec
        title: RetainedClaim
        type: object
    served: true
    storage: true
