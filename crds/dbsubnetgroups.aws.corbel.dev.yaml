apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dbsubnetgroups.aws.corbel.dev
  annotations:
    corbel.dev/change-effects: "{\"description\":\"InPlace\",\"region\":\"Refused\",\"subnetIds\":\"InPlace\",\"tags\":\"InPlace\"}"
    corbel.dev/on-claim-deletion: Keep
    corbel.dev/profile: "{\"replaceable\":true}"
    corbel.dev/stateful: "false"
spec:
  group: aws.corbel.dev
  names:
    kind: DBSubnetGroup
    categories:
    - managed
    - aws
    plural: dbsubnetgroups
    singular: dbsubnetgroup
  scope: Namespaced
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Ready
      jsonPath: ".status.conditions[?(@.type=='Ready')].status"
      type: string
    - name: Synced
      jsonPath: ".status.conditions[?(@.type=='Synced')].status"
      type: string
    - name: External-Name
      jsonPath: ".status.externalName"
      type: string
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: The subnets in which RDS may place a database.
        properties:
          spec:
            description: What is asked of the resource.
            properties:
              deletionPolicy:
                default: Delete
                description: Whether deleting this object deletes the resource or leaves it running.
                enum:
                - Delete
                - Orphan
                type: string
              forProvider:
                description: The resource's settings. One that is left out is not managed after creation.
                properties:
                  description:
                    description: What the group is for.
                    maxLength: 255
                    minLength: 1
                    nullable: true
                    type: string
                  region:
                    description: The AWS region.
                    maxLength: 32
                    pattern: "^[a-z]+(-[a-z]+)+-[0-9]+$"
                    type: string
                    x-kubernetes-validations:
                    - message: a resource cannot change its region
                      rule: self == oldSelf
                  subnetIds:
                    description: Subnets of one VPC, in at least two availability zones.
                    items:
                      type: string
                    maxItems: 20
                    minItems: 2
                    type: array
                  tags:
                    additionalProperties:
                      maxLength: 256
                      pattern: "^[\\p{L}\\p{Z}\\p{N}_.:/=+@-]*$"
                      type: string
                    description: Tags. Those that others have added are left alone.
                    maxProperties: 46
                    nullable: true
                    type: object
                    x-kubernetes-validations:
                    - message: a key has 1 to 128 characters
                      rule: self.all(k, k != '' && size(k) <= 128)
                    - message: keys that start with aws:, rds:, corbel.dev/ are reserved
                      rule: self.all(k, !k.startsWith('aws:') && !k.startsWith('rds:') && !k.startsWith('corbel.dev/'))
                required:
                - region
                - subnetIds
                type: object
              managementPolicies:
                description: "What may be done to the resource: everything, if omitted. `[Observe]` only reports, and `[]` pauses."
                items:
                  enum:
                  - "*"
                  - Observe
                  - Create
                  - Update
                  - Delete
                  - LateInitialize
                  type: string
                maxItems: 6
                nullable: true
                type: array
                x-kubernetes-validations:
                - message: every other action needs Observe
                  rule: size(self) == 0 || '*' in self || 'Observe' in self
              providerConfigRef:
                description: The provider config to use; the ClusterProviderConfig `default`, if omitted.
                nullable: true
                properties:
                  kind:
                    default: ClusterProviderConfig
                    description: "`ProviderConfig`, in the same namespace, or `ClusterProviderConfig`."
                    enum:
                    - ProviderConfig
                    - ClusterProviderConfig
                    type: string
                  name:
                    description: The config's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              writeConnectionSecretToRef:
                description: The Secret, in the same namespace, that gets the connection details.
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
            required:
            - forProvider
            type: object
          status:
            default:
              observedGeneration: -1
            description: What was found.
            properties:
              atProvider:
                description: The resource, as the external system reports it.
                nullable: true
                properties:
                  name:
                    description: The name that instances and clusters refer to.
                    nullable: true
                    type: string
                  arn:
                    description: The group's ARN.
                    nullable: true
                    type: string
                  managedTags:
                    description: The keys of the tags that the spec has set.
                    items:
                      type: string
                    type: array
                  vpcId:
                    description: The VPC of its subnets.
                    nullable: true
                    type: string
                required:
                - managedTags
                type: object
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
              differences:
                description: Where the resource differs from the spec.
                items:
                  description: A field whose value in the external system is not the one that the spec asks for.
                  properties:
                    desired:
                      description: The value that the spec asks for; empty if it should go.
                      type: string
                    field:
                      description: The field of `forProvider`, followed by `.KEY` for an entry of a map.
                      type: string
                    observed:
                      description: The value in the external system; empty if it has none.
                      type: string
                  required:
                  - desired
                  - field
                  - observed
                  type: object
                maxItems: 100
                type: array
              externalName:
                description: The name under which the resource was found.
                nullable: true
                type: string
              history:
                description: Its latest rotations and replacements, for `corbel history`.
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
              location:
                description: The account or server in which it was found.
                nullable: true
                type: string
              observedGeneration:
                default: 0
                description: The generation that the conditions describe; -1 until a controller has seen the object.
                format: int64
                type: integer
              passwordVersion:
                description: The version of the password in force.
                nullable: true
                type: string
              pending:
                description: Changes that are accepted but not in force yet.
                items:
                  description: A change that was accepted but is not in force yet.
                  properties:
                    field:
                      description: The field that will change.
                      type: string
                    resource:
                      description: On a claim, the resource that the change is for.
                      nullable: true
                      type: string
                    until:
                      description: What the change waits for, such as the maintenance window or a reboot.
                      type: string
                    value:
                      description: The value that it will have.
                      type: string
                  required:
                  - field
                  - until
                  - value
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: ".spec.forProvider.region"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.region) || !has(self.spec.forProvider.region) || self.spec.forProvider.region == oldSelf.spec.forProvider.region || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'region')"
    served: true
    storage: true
    subresources:
      status: {}
