apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dbinstances.aws.corbel.dev
  annotations:
    corbel.dev/change-effects: "{\"allocatedStorage\":\"Deferred\",\"allowMajorVersionUpgrade\":\"InPlace\",\"applyImmediately\":\"InPlace\",\"autoMinorVersionUpgrade\":\"InPlace\",\"availabilityZone\":\"Refused\",\"backupRetentionPeriod\":\"Disruptive\",\"dbClusterIdentifier\":\"Refused\",\"dbName\":\"Refused\",\"dbParameterGroupName\":\"Deferred\",\"dbSubnetGroupName\":\"Disruptive\",\"deleteAutomatedBackups\":\"InPlace\",\"deletionProtection\":\"InPlace\",\"enableCloudwatchLogsExports\":\"InPlace\",\"enableIAMDatabaseAuthentication\":\"Deferred\",\"enablePerformanceInsights\":\"InPlace\",\"engine\":\"Refused\",\"engineVersion\":\"Disruptive\",\"finalSnapshotIdentifier\":\"InPlace\",\"instanceClass\":\"Disruptive\",\"iops\":\"Deferred\",\"kmsKeyId\":\"Refused\",\"manageMasterUserPassword\":\"InPlace\",\"masterUserSecretKmsKeyId\":\"Refused\",\"masterUsername\":\"Refused\",\"maxAllocatedStorage\":\"InPlace\",\"monitoringInterval\":\"InPlace\",\"monitoringRoleArn\":\"InPlace\",\"multiAZ\":\"Deferred\",\"password\":\"InPlace\",\"port\":\"Disruptive\",\"preferredBackupWindow\":\"InPlace\",\"preferredMaintenanceWindow\":\"InPlace\",\"promotionTier\":\"InPlace\",\"publiclyAccessible\":\"InPlace\",\"region\":\"Refused\",\"replicaOf\":\"Refused\",\"restoreFrom\":\"Refused\",\"skipFinalSnapshot\":\"InPlace\",\"storageEncrypted\":\"Refused\",\"storageThroughput\":\"Deferred\",\"storageType\":\"Deferred\",\"tags\":\"InPlace\",\"vpcSecurityGroupIds\":\"InPlace\"}"
    corbel.dev/on-claim-deletion: Snapshot
    corbel.dev/profile: "{\"adoptable\":true,\"filledBy\":\"spec.forProvider.restoreFrom\",\"protectedBy\":\"spec.forProvider.deletionProtection\"}"
    corbel.dev/stateful: "true"
spec:
  group: aws.corbel.dev
  names:
    kind: DBInstance
    categories:
    - managed
    - aws
    plural: dbinstances
    singular: dbinstance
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
    - name: Class
      jsonPath: ".status.atProvider.instanceClass"
      type: string
    - name: Version
      jsonPath: ".status.atProvider.engineVersion"
      type: string
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: "An RDS instance: a database of its own, a read replica or an Aurora member."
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
                  allocatedStorage:
                    description: The least size of the volume in GiB; 20, if omitted. It never shrinks, and grows by at least 10% at a time.
                    format: int32
                    maximum: 65536.0
                    minimum: 20.0
                    nullable: true
                    type: integer
                  allowMajorVersionUpgrade:
                    description: Lets `engineVersion` go to a higher major version, which cannot be undone.
                    nullable: true
                    type: boolean
                  applyImmediately:
                    description: Makes deferred and disruptive changes now, downtime included, and not in the maintenance window.
                    nullable: true
                    type: boolean
                  autoMinorVersionUpgrade:
                    description: Lets AWS install minor versions in the maintenance window; true, if omitted.
                    nullable: true
                    type: boolean
                  availabilityZone:
                    description: The zone in which the instance is created.
                    nullable: true
                    type: string
                  backupRetentionPeriod:
                    description: Days for which automated backups are kept; 7, if omitted. 0 turns them off.
                    format: int32
                    maximum: 35.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  dbClusterIdentifier:
                    description: Makes this a member of an Aurora cluster of the same namespace.
                    maxLength: 63
                    nullable: true
                    pattern: "^[a-zA-Z](-?[a-zA-Z0-9])*$"
                    type: string
                  dbName:
                    description: The name of the first database.
                    nullable: true
                    pattern: "^[a-zA-Z][a-zA-Z0-9_]{0,62}$"
                    type: string
                  dbParameterGroupName:
                    description: The parameter group. It takes a reboot, which Corbel does only under `applyImmediately`.
                    nullable: true
                    type: string
                  dbSubnetGroupName:
                    description: The subnet group. AWS lets it change only to one in another VPC.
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
                  enablePerformanceInsights:
                    description: Turns Performance Insights on.
                    nullable: true
                    type: boolean
                  engine:
                    description: The engine. A new, empty instance and a member need it.
                    enum:
                    - postgres
                    - mysql
                    - aurora-postgresql
                    - aurora-mysql
                    nullable: true
                    type: string
                  engineVersion:
                    description: The least version, such as `16` or `16.8`. A newer minor version is no drift. A member's is its cluster's.
                    nullable: true
                    pattern: "^[0-9]+([.-][0-9a-zA-Z_]+)*$"
                    type: string
                  finalSnapshotIdentifier:
                    description: The final snapshot's name. By default each incarnation gets one of its own.
                    maxLength: 255
                    nullable: true
                    pattern: "^[a-zA-Z](-?[a-zA-Z0-9])*$"
                    type: string
                  instanceClass:
                    description: The class, such as `db.m7g.large`.
                    nullable: true
                    pattern: "^db\\.[a-z0-9.-]+$"
                    type: string
                  iops:
                    description: Provisioned IOPS, for `io1`, `io2`, and `gp3` from 400 GiB.
                    format: int32
                    minimum: 1000.0
                    nullable: true
                    type: integer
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
                  maxAllocatedStorage:
                    description: The size in GiB up to which AWS grows the volume by itself. 0 turns that off.
                    format: int32
                    maximum: 65536.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  monitoringInterval:
                    description: Seconds between the samples of Enhanced Monitoring. 0 turns it off.
                    enum:
                    - 0
                    - 1
                    - 5
                    - 10
                    - 15
                    - 30
                    - 60
                    format: int32
                    nullable: true
                    type: integer
                  monitoringRoleArn:
                    description: The role with which Enhanced Monitoring writes to CloudWatch.
                    nullable: true
                    type: string
                  multiAZ:
                    description: Keeps a standby in another zone.
                    nullable: true
                    type: boolean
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
                  promotionTier:
                    description: A member's rank in a failover; the lowest becomes the writer.
                    format: int32
                    maximum: 15.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  publiclyAccessible:
                    description: Whether the instance gets a public address; false, if omitted.
                    nullable: true
                    type: boolean
                  region:
                    description: The AWS region.
                    maxLength: 32
                    pattern: "^[a-z]+(-[a-z]+)+-[0-9]+$"
                    type: string
                    x-kubernetes-validations:
                    - message: a resource cannot change its region
                      rule: self == oldSelf
                  replicaOf:
                    description: Makes this a read replica of an instance of the same namespace and region.
                    maxLength: 63
                    nullable: true
                    pattern: "^[a-zA-Z](-?[a-zA-Z0-9])*$"
                    type: string
                  restoreFrom:
                    description: Starts with the data of a snapshot or instance of the same namespace. It is read only at creation.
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
                    description: Whether the volume is encrypted; true, if omitted.
                    nullable: true
                    type: boolean
                  storageThroughput:
                    description: Throughput in MiB/s, for `gp3` from 400 GiB.
                    format: int32
                    minimum: 125.0
                    nullable: true
                    type: integer
                  storageType:
                    description: The type of the volume; `gp3`, if omitted.
                    enum:
                    - gp2
                    - gp3
                    - io1
                    - io2
                    nullable: true
                    type: string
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
                    description: The security groups; the VPC's default group, if omitted.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                required:
                - region
                type: object
                x-kubernetes-validations:
                - message: give at most one of restoreFrom, replicaOf and dbClusterIdentifier
                  rule: "[has(self.restoreFrom), has(self.replicaOf), has(self.dbClusterIdentifier)].filter(x, x).size() <= 1"
                - message: an Aurora engine goes with dbClusterIdentifier, and only with that
                  rule: "!has(self.engine) || self.engine.startsWith('aurora') == has(self.dbClusterIdentifier)"
                - message: storage, network, backups, logs and protection of a member belong to its cluster
                  rule: "!has(self.dbClusterIdentifier) || !(has(self.allocatedStorage) || has(self.maxAllocatedStorage) || has(self.storageType) || has(self.iops) || has(self.storageThroughput) || has(self.storageEncrypted) || has(self.kmsKeyId) || has(self.multiAZ) || has(self.dbSubnetGroupName) || has(self.vpcSecurityGroupIds) || has(self.port) || has(self.backupRetentionPeriod) || has(self.preferredBackupWindow) || has(self.enableIAMDatabaseAuthentication) || has(self.enableCloudwatchLogsExports) || has(self.deletionProtection))"
                - message: a member or replica has no login, database name or final snapshot of its own
                  rule: "!(has(self.dbClusterIdentifier) || has(self.replicaOf)) || !(has(self.masterUsername) || has(self.dbName) || has(self.password) || has(self.manageMasterUserPassword) || has(self.finalSnapshotIdentifier))"
                - message: password and manageMasterUserPassword exclude each other
                  rule: "!has(self.password) || !has(self.manageMasterUserPassword) || !self.manageMasterUserPassword"
                - message: finalSnapshotIdentifier and skipFinalSnapshot exclude each other
                  rule: "!has(self.finalSnapshotIdentifier) || !has(self.skipFinalSnapshot) || !self.skipFinalSnapshot"
                - message: kmsKeyId needs encrypted storage
                  rule: "!has(self.kmsKeyId) || !has(self.storageEncrypted) || self.storageEncrypted"
                - message: a Multi-AZ instance cannot choose its zone
                  rule: "!has(self.availabilityZone) || !has(self.multiAZ) || !self.multiAZ"
                - message: maxAllocatedStorage must be 0, or at least 10% above allocatedStorage
                  rule: "!has(self.maxAllocatedStorage) || !has(self.allocatedStorage) || self.maxAllocatedStorage == 0 || self.maxAllocatedStorage * 10 >= self.allocatedStorage * 11"
                - message: gp3 storage under 400 GiB has fixed iops and storageThroughput
                  rule: "!(has(self.iops) || has(self.storageThroughput)) || has(self.storageType) && self.storageType != 'gp3' || !has(self.allocatedStorage) || self.allocatedStorage >= 400"
                - message: monitoringInterval needs monitoringRoleArn
                  rule: "!has(self.monitoringInterval) || self.monitoringInterval == 0 || has(self.monitoringRoleArn)"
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
                    description: The host name.
                    nullable: true
                    type: string
                  allocatedStorage:
                    description: The real size of the volume, in GiB.
                    format: int32
                    nullable: true
                    type: integer
                  arn:
                    description: The instance's ARN.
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
                  availabilityZone:
                    description: The zone that it runs in.
                    nullable: true
                    type: string
                  dbParameterGroupName:
                    description: Its parameter group.
                    nullable: true
                    type: string
                  dbSubnetGroupName:
                    description: Its subnet group, unless that is the default one.
                    nullable: true
                    type: string
                  engine:
                    description: The engine.
                    nullable: true
                    type: string
                  engineVersion:
                    description: The version that is running.
                    nullable: true
                    type: string
                  finalSnapshotIdentifier:
                    description: The snapshot that deleting this object will leave.
                    nullable: true
                    type: string
                  identifier:
                    description: The name that replicas, snapshots and restores refer to.
                    nullable: true
                    type: string
                  instanceClass:
                    description: The class that is running.
                    nullable: true
                    type: string
                  iops:
                    description: The volume's IOPS.
                    format: int32
                    nullable: true
                    type: integer
                  managedTags:
                    description: The keys of the tags that the spec has set.
                    items:
                      type: string
                    type: array
                  masterUserSecretArn:
                    description: The secret in which AWS manages the password.
                    nullable: true
                    type: string
                  multiAZ:
                    description: Whether there is a standby.
                    nullable: true
                    type: boolean
                  port:
                    description: The port.
                    format: int32
                    nullable: true
                    type: integer
                  replication:
                    description: AWS's word for how a replica follows its source, such as `replicating` or `error`.
                    nullable: true
                    type: string
                  resourceId:
                    description: The id that never changes, as IAM authentication needs it.
                    nullable: true
                    type: string
                  status:
                    description: AWS's word for what the instance is doing.
                    nullable: true
                    type: string
                  vpcSecurityGroupIds:
                    default: []
                    description: Its security groups.
                    items:
                      type: string
                    type: array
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
        - fieldPath: ".spec.forProvider.availabilityZone"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.availabilityZone) || !has(self.spec.forProvider.availabilityZone) || self.spec.forProvider.availabilityZone == oldSelf.spec.forProvider.availabilityZone || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'availabilityZone')"
        - fieldPath: ".spec.forProvider.dbName"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.dbName) || !has(self.spec.forProvider.dbName) || self.spec.forProvider.dbName == oldSelf.spec.forProvider.dbName || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'dbName')"
        - fieldPath: ".spec.forProvider.masterUsername"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.masterUsername) || !has(self.spec.forProvider.masterUsername) || self.spec.forProvider.masterUsername == oldSelf.spec.forProvider.masterUsername || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'masterUsername')"
        - fieldPath: ".spec.forProvider.masterUserSecretKmsKeyId"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.masterUserSecretKmsKeyId) || !has(self.spec.forProvider.masterUserSecretKmsKeyId) || self.spec.forProvider.masterUserSecretKmsKeyId == oldSelf.spec.forProvider.masterUserSecretKmsKeyId || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'masterUserSecretKmsKeyId')"
        - fieldPath: ".spec.forProvider.restoreFrom"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.restoreFrom) || !has(self.spec.forProvider.restoreFrom) || self.spec.forProvider.restoreFrom == oldSelf.spec.forProvider.restoreFrom || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'restoreFrom')"
        - fieldPath: ".spec.forProvider.replicaOf"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.replicaOf) || !has(self.spec.forProvider.replicaOf) || self.spec.forProvider.replicaOf == oldSelf.spec.forProvider.replicaOf || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'replicaOf')"
        - fieldPath: ".spec.forProvider.dbClusterIdentifier"
          message: cannot be changed once the resource exists
          rule: "!has(oldSelf.status) || !has(oldSelf.status.externalName) || !has(oldSelf.spec.forProvider.dbClusterIdentifier) || !has(self.spec.forProvider.dbClusterIdentifier) || self.spec.forProvider.dbClusterIdentifier == oldSelf.spec.forProvider.dbClusterIdentifier || has(oldSelf.status.differences) && oldSelf.status.differences.exists(d, d.field == 'dbClusterIdentifier')"
        - message: allocatedStorage cannot shrink
          rule: "!has(self.spec.forProvider.allocatedStorage) || !has(oldSelf.spec.forProvider.allocatedStorage) || self.spec.forProvider.allocatedStorage >= oldSelf.spec.forProvider.allocatedStorage || !has(oldSelf.status) || !has(oldSelf.status.atProvider) || !has(oldSelf.status.atProvider.allocatedStorage) || self.spec.forProvider.allocatedStorage >= oldSelf.status.atProvider.allocatedStorage"
    served: true
    storage: true
    subresources:
      status: {}
