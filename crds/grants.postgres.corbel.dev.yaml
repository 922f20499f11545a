apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grants.postgres.corbel.dev
  annotations:
    corbel.dev/change-effects: "{\"database\":\"Refused\",\"role\":\"Refused\",\"rules\":\"InPlace\"}"
    corbel.dev/on-claim-deletion: Keep
    corbel.dev/profile: "{}"
    corbel.dev/stateful: "false"
spec:
  group: postgres.corbel.dev
  names:
    kind: Grant
    categories:
    - managed
    - postgres
    plural: grants
    singular: grant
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
        description: Privileges of one role in one PostgreSQL database.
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
                  database:
                    description: The database in which it gets them, which must be one of this namespace.
                    maxLength: 63
                    minLength: 1
                    pattern: "^[^\\x00]*$"
                    type: string
                  role:
                    description: The role that gets the privileges, which must be one of this namespace.
                    maxLength: 63
                    minLength: 1
                    pattern: "^[^\\x00]*$"
                    type: string
                  rules:
                    description: The privileges. What is removed from here is revoked.
                    items:
                      properties:
                        createdBy:
                          description: "Adds default privileges: objects that this role creates in the schema have them from the start."
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          pattern: "^[^\\x00]*$"
                          type: string
                        names:
                          description: The objects, by name; all of the schema but those of extensions, if omitted.
                          items:
                            maxLength: 63
                            minLength: 1
                            pattern: "^[^\\x00]*$"
                            type: string
                          maxItems: 200
                          minItems: 1
                          nullable: true
                          type: array
                        objects:
                          description: What the privileges are on. `Tables` includes views, and `Functions` includes procedures.
                          enum:
                          - Database
                          - Schema
                          - Tables
                          - Sequences
                          - Functions
                          type: string
                        privileges:
                          description: The privileges.
                          items:
                            enum:
                            - ALL
                            - CONNECT
                            - CREATE
                            - DELETE
                            - EXECUTE
                            - INSERT
                            - MAINTAIN
                            - REFERENCES
                            - SELECT
                            - TEMPORARY
                            - TRIGGER
                            - TRUNCATE
                            - UPDATE
                            - USAGE
                            type: string
                          maxItems: 12
                          minItems: 1
                          type: array
                        schema:
                          description: The schema, or the one that the objects are in.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          pattern: "^[^\\x00]*$"
                          type: string
                      required:
                      - objects
                      - privileges
                      type: object
                      x-kubernetes-validations:
                      - message: every rule but one for the Database names a schema
                        rule: has(self.schema) == (self.objects != 'Database')
                      - message: names and createdBy go with Tables, Sequences and Functions
                        rule: "!(self.objects in ['Database', 'Schema']) || !has(self.names) && !has(self.createdBy)"
                      - message: give either names or createdBy
                        rule: "!has(self.names) || !has(self.createdBy)"
                      - message: a privilege does not apply to these objects
                        rule: self.objects == 'Database' && self.privileges.all(p, p in ['ALL', 'CONNECT', 'CREATE', 'TEMPORARY']) || self.objects == 'Schema' && self.privileges.all(p, p in ['ALL', 'CREATE', 'USAGE']) || self.objects == 'Tables' && self.privileges.all(p, p in ['ALL', 'DELETE', 'INSERT', 'MAINTAIN', 'REFERENCES', 'SELECT', 'TRIGGER', 'TRUNCATE', 'UPDATE']) || self.objects == 'Sequences' && self.privileges.all(p, p in ['ALL', 'SELECT', 'UPDATE', 'USAGE']) || self.objects == 'Functions' && self.privileges.all(p, p in ['ALL', 'EXECUTE'])
                    maxItems: 50
                    minItems: 1
                    type: array
                required:
                - database
                - role
                - rules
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
                  carrier:
                    description: The role that holds the privileges, and that the grantee is a member of.
                    type: string
                required:
                - carrier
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
        - fieldPath: ".spec.forProvider.role"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.role) || !has(self.spec.forProvider.role) || self.spec.forProvider.role == oldSelf.spec.forProvider.role || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'role')"
        - fieldPath: ".spec.forProvider.database"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.database) || !has(self.spec.forProvider.database) || self.spec.forProvider.database == oldSelf.spec.forProvider.database || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'database')"
    served: true
    storage: true
    subresources:
      status: {}
