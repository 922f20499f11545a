apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dbclusters.aws.corbel.dev
  annotations:
    corbel.dev/change-effects: "{\"allowMajorVersionUpgrade\":\"InPlace\",\"applyImmediately\":\"InPlace\",\"availabilityZones\":\"Refused\",\"backupRetentionPeriod\":\"Deferred\",\"databaseName\":\"Refused\",\"dbClusterParameterGroupName\":\"Deferred\",\"dbSubnetGroupName\":\"Refused\",\"deleteAutomatedBackups\":\"InPlace\",\"deletionProtection\":\"InPlace\",\"enableCloudwatchLogsExports\":\"InPlace\",\"enableIAMDatabaseAuthentication\":\"Deferred\",\"engine\":\"Refused\",\"engineVersion\":\"Disruptive\",\"finalSnapshotIdentifier\":\"InPlace\",\"kmsKeyId\":\"Refused\",\"manageMasterUserPassword\":\"InPlace\",\"masterUserSecretKmsKeyId\":\"Refused\",\"masterUsername\":\"Refused\",\"password\":\"InPlace\",\"port\":\"Disruptive\",\"preferredBackupWindow\":\"InPlace\",\"preferredMaintenanceWindow\":\"InPlace\",\"region\":\"Refused\",\"restoreFrom\":\"Refused\",\"skipFinalSnapshot\":\"InPlace\",\"storageEncrypted\":\"Refused\",\"tags\":\"InPlace\",\"vpcSecurityGroupIds\":\"InPlace\"}"
    corbel.dev/on-claim-deletion: Snapshot
    corbel.dev/profile: "{\"adoptable\":true,\"filledBy\":\"spec.forProvider.restoreFrom\",\"protectedBy\":\"spec.forProvider.deletionProtection\"}"
    corbel.dev/stateful: "true"
spec:
  group: aws.corbel.dev
  names:
    kind: DBCluster
    categories:
    - managed
    - aws
    plural: dbclusters
    singular: dbcluster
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
    - name: Status
      jsonPath: ".status.atProvider.status"
      type: string
    - name: Version
      jsonPath: ".status.atProvider.engineVersion"
      type: string
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: An Aurora cluster. It is Ready once a DBInstance has joined it as its writer.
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
                  allowMajorVersionUpgrade:
                    description: Lets `engineVersion` go to a higher major version, which cannot be undone.
                    nullable: true
                    type: boolean
                  applyImmediately:
                    description: Makes deferred and disruptive changes now, downtime included, and not in the maintenance window.
                    nullable: true
                    type: boolean
                  availabilityZones:
                    description: Zones for the data. AWS makes them up to three.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 3
                    nullable: true
                    type: array
                  backupRetentionPeriod:
                    description: Days for which automated backups are kept; 7, if omitted.
                    format: int32
                    maximum: 35.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  databaseName:
                    description: The name of the first database.
                    nullable: true
                    pattern: "^[a-zA-Z][a-zA-Z0-9_]{0,62}$"
                    type: string
                  dbClusterParameterGroupName:
                    description: The cluster parameter group. It takes a reboot of each member.
                    nullable: true
                    type: string
                  dbSubnetGroupName:
                    description: The subnet group of the members.
                    nullable: true
                    type: string
                  deleteAutomatedBackups:
                    description: Erases the automated backups on deletion. By default they stay until their retention ends.
                    nullable: true
                    type: boolean
                  deletionProtection:
                    description: Makes AWS refuse deletion. Only `false` lifts it, which may be set while the object is being deleted.
                    nullable: true
                    type: boolean
                  enableCloudwatchLogsExports:
                    description: The logs that go to CloudWatch, such as `postgresql` or `slowquery`.
                    items:
                      type: string
                    nullable: true
                    type: array
                  enableIAMDatabaseAuthentication:
                    description: Lets database users log in with IAM tokens.
                    nullable: true
                    type: boolean
                  engine:
                    description: The engine.
                    enum:
                    - aurora-postgresql
                    - aurora-mysql
                    type: string
                  engineVersion:
                    description: The least version of the cluster and its members. A newer minor version is no drift.
                    nullable: true
                    pattern: "^[0-9]+([.-][0-9a-zA-Z_]+)*$"
                    type: string
                  finalSnapshotIdentifier:
                    description: The final snapshot's name. By default each incarnation gets one of its own.
                    maxLength: 255
                    nullable: true
                    pattern: "^[a-zA-Z](-?[a-zA-Z0-9])*$"
                    type: string
                  kmsKeyId:
                    description: The KMS key, by id, ARN or alias; AWS's own, if omitted.
                    nullable: true
                    type: string
                  manageMasterUserPassword:
                    description: Has AWS keep the password in Secrets Manager and rotate it. The connection Secret follows at each poll.
                    nullable: true
                    type: boolean
                  masterUserSecretKmsKeyId:
                    description: The KMS key of the secret that AWS manages.
                    nullable: true
                    type: string
                  masterUsername:
                    description: The master user's name; `dbadmin`, if omitted.
                    nullable: true
                    pattern: "^[a-zA-Z][a-zA-Z0-9_]{0,15}$"
                    type: string
                  password:
                    description: Where the master password comes from. By default Corbel generates one and keeps it in a Secret.
                    nullable: true
                    properties:
                      resetAdopted:
                        description: Lets the password of an adopted resource be replaced. Whoever uses the old one is locked out.
                        type: boolean
                      rotateEvery:
                        description: Replaces a generated password at this interval, such as `30d` or `12h`.
                        nullable: true
                        pattern: "^[1-9][0-9]{0,4}[smhd]$"
                        type: string
                      secretRef:
                        description: Takes the password from a Secret in the same namespace, and follows its changes.
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          key:
                            description: The key that holds the value.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: a given password is rotated by changing its Secret
                      rule: "!has(self.secretRef) || !has(self.rotateEvery)"
                  port:
                    description: The port. AWS cannot queue a change, so one waits until `applyImmediately` is set.
                    format: int32
                    maximum: 65535.0
                    minimum: 1150.0
                    nullable: true
                    type: integer
                  preferredBackupWindow:
                    description: The daily time for backups in UTC, such as `03:00-04:00`.
                    nullable: true
                    pattern: "^[0-2][0-9]:[0-5][0-9]-[0-2][0-9]:[0-5][0-9]$"
                    type: string
                  preferredMaintenanceWindow:
                    description: The weekly time for maintenance in UTC, such as `sat:08:00-sat:09:00`.
                    nullable: true
                    pattern: "^[a-zA-Z]{3}:[0-2][0-9]:[0-5][0-9]-[a-zA-Z]{3}:[0-2][0-9]:[0-5][0-9]$"
                    type: string
                  region:
                    description: The AWS region.
                    maxLength: 32
                    pattern: "^[a-z]+(-[a-z]+)+-[0-9]+$"
                    type: string
                    x-kubernetes-validations:
                    - message: a resource cannot change its region
                      rule: self == oldSelf
                  restoreFrom:
                    description: Starts with the data of a cluster snapshot or cluster of the same namespace. It is read only at creation.
                    nullable: true
                    properties:
                      pointInTime:
                        description: A moment in the backups of a running database.
                        nullable: true
                        properties:
                          sourceIdentifier:
                            description: The database, in the same account and region.
                            maxLength: 63
                            pattern: "^[a-zA-Z](-?[a-zA-Z0-9])*$"
                            type: string
                          time:
                            description: The moment; the latest possible, if omitted.
                            format: date-time
                            nullable: true
                            type: string
                        required:
                        - sourceIdentifier
                        type: object
                      snapshotIdentifier:
                        description: A snapshot in the same account and region.
                        maxLength: 255
                        nullable: true
                        pattern: "^(rds:)?[a-zA-Z](-?[a-zA-Z0-9])*$"
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give either snapshotIdentifier or pointInTime
                      rule: has(self.snapshotIdentifier) != has(self.pointInTime)
                  skipFinalSnapshot:
                    description: Deletes without a final snapshot. The data is then lost, but for automated backups.
                    nullable: true
                    type: boolean
                  storageEncrypted:
                    description: Whether the data is encrypted; true, if omitted.
                    nullable: true
                    type: boolean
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
                  vpcSecurityGroupIds:
                    description: The security groups of the members; the VPC's default group, if omitted.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                required:
                - engine
                - region
                type: object
                x-kubernetes-validations:
                - message: password and manageMasterUserPassword exclude each other
                  rule: "!has(self.password) || !has(self.manageMasterUserPassword) || !self.manageMasterUserPassword"
                - message: finalSnapshotIdentifier and skipFinalSnapshot exclude each other
                  rule: "!has(self.finalSnapshotIdentifier) || !has(self.skipFinalSnapshot) || !self.skipFinalSnapshot"
                - message: kmsKeyId needs encrypted storage
                  rule: "!has(self.kmsKeyId) || !has(self.storageEncrypted) || self.storageEncrypted"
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
                  address:
                    description: The host name of the writer.
                    nullable: true
                    type: string
                  arn:
                    description: The cluster's ARN.
                    nullable: true
                    type: string
                  attempts:
                    description: Changes that RDS has accepted, and has yet to make or has undone.
                    items:
                      properties:
                        failure:
                          description: Why RDS has undone it.
                          nullable: true
                          type: string
                        field:
                          description: The field of `forProvider`.
                          type: string
                        since:
                          description: When the change was first seen to be accepted.
                          type: string
                        started:
                          description: Whether RDS was last seen at work on it.
                          type: boolean
                        value:
                          description: Its value. The attempt is forgotten once that is in force, or the spec has another.
                          nullable: true
                          type: string
                      required:
                      - field
                      - since
                      - started
                      type: object
                    type: array
                  dbClusterParameterGroupName:
                    description: Its parameter group.
                    nullable: true
                    type: string
                  dbSubnetGroupName:
                    description: Its subnet group, unless that is the default one.
                    nullable: true
                    type: string
                  engineVersion:
                    description: The version that is running.
                    nullable: true
                    type: string
                  finalSnapshotIdentifier:
                    description: The cluster snapshot that deleting this object will leave.
                    nullable: true
                    type: string
                  identifier:
                    description: The name that members and restores refer to.
                    nullable: true
                    type: string
                  managedTags:
                    description: The keys of the tags that the spec has set.
                    items:
                      type: string
                    type: array
                  masterUserSecretArn:
                    description: The secret in which AWS manages the password.
                    nullable: true
                    type: string
                  port:
                    description: The port.
                    format: int32
                    nullable: true
                    type: integer
                  readerAddress:
                    description: The host name that spreads connections over the readers.
                    nullable: true
                    type: string
                  resourceId:
                    description: The id that never changes, as IAM authentication needs it.
                    nullable: true
                    type: string
                  status:
                    description: AWS's word for what the cluster is doing.
                    nullable: true
                    type: string
                  vpcSecurityGroupIds:
                    default: []
                    description: Its security groups.
                    items:
                      type: string
                    type: array
                  writer:
                    description: The member that takes writes.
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
        - fieldPath: ".spec.forProvider.engine"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.engine) || !has(self.spec.forProvider.engine) || self.spec.forProvider.engine == oldSelf.spec.forProvider.engine || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'engine')"
        - fieldPath: ".spec.forProvider.storageEncrypted"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.storageEncrypted) || !has(self.spec.forProvider.storageEncrypted) || self.spec.forProvider.storageEncrypted == oldSelf.spec.forProvider.storageEncrypted || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'storageEncrypted')"
        - fieldPath: ".spec.forProvider.kmsKeyId"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.kmsKeyId) || !has(self.spec.forProvider.kmsKeyId) || self.spec.forProvider.kmsKeyId == oldSelf.spec.forProvider.kmsKeyId || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'kmsKeyId')"
        - fieldPath: ".spec.forProvider.availabilityZones"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.availabilityZones) || !has(self.spec.forProvider.availabilityZones) || self.spec.forProvider.availabilityZones == oldSelf.spec.forProvider.availabilityZones || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'availabilityZones')"
        - fieldPath: ".spec.forProvider.dbSubnetGroupName"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.dbSubnetGroupName) || !has(self.spec.forProvider.dbSubnetGroupName) || self.spec.forProvider.dbSubnetGroupName == oldSelf.spec.forProvider.dbSubnetGroupName || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'dbSubnetGroupName')"
        - fieldPath: ".spec.forProvider.databaseName"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.databaseName) || !has(self.spec.forProvider.databaseName) || self.spec.forProvider.databaseName == oldSelf.spec.forProvider.databaseName || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'databaseName')"
        - fieldPath: ".spec.forProvider.masterUsername"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.masterUsername) || !has(self.spec.forProvider.masterUsername) || self.spec.forProvider.masterUsername == oldSelf.spec.forProvider.masterUsername || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'masterUsername')"
        - fieldPath: ".spec.forProvider.masterUserSecretKmsKeyId"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.masterUserSecretKmsKeyId) || !has(self.spec.forProvider.masterUserSecretKmsKeyId) || self.spec.forProvider.masterUserSecretKmsKeyId == oldSelf.spec.forProvider.masterUserSecretKmsKeyId || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'masterUserSecretKmsKeyId')"
        - fieldPath: ".spec.forProvider.restoreFrom"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.restoreFrom) || !has(self.spec.forProvider.restoreFrom) || self.spec.forProvider.restoreFrom == oldSelf.spec.forProvider.restoreFrom || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'restoreFrom')"
    served: true
    storage: true
    subresources:
      status: {}
