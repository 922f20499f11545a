# The fields of Corbel's own managed kinds. Their CRDs say the rest.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-instances}
spec:
  group: aws.corbel.dev
  kind: DBInstance
  erasesWhen:
    spec.forProvider.backupRetentionPeriod: Lowered
    spec.forProvider.deleteAutomatedBackups: Raised
    spec.forProvider.skipFinalSnapshot: Raised
  growsOnly:
    spec.forProvider.allocatedStorage: Size
    spec.forProvider.engineVersion: Version
  defaults:
    spec.forProvider.autoMinorVersionUpgrade: true
    spec.forProvider.backupRetentionPeriod: 7
    spec.forProvider.deletionProtection: false
    spec.forProvider.enableCloudwatchLogsExports: []
    spec.forProvider.enableIAMDatabaseAuthentication: false
    spec.forProvider.enablePerformanceInsights: false
    spec.forProvider.maxAllocatedStorage: 0
    spec.forProvider.monitoringInterval: 0
    spec.forProvider.multiAZ: false
    spec.forProvider.promotionTier: 1
    spec.forProvider.publiclyAccessible: false
    spec.forProvider.storageType: gp3
  resetsItself:
  - spec.forProvider.allowMajorVersionUpgrade
  - spec.forProvider.applyImmediately
  - spec.forProvider.deleteAutomatedBackups
  - spec.forProvider.finalSnapshotIdentifier
  - spec.forProvider.manageMasterUserPassword
  - spec.forProvider.password
  - spec.forProvider.restoreFrom
  - spec.forProvider.skipFinalSnapshot
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-clusters}
spec:
  group: aws.corbel.dev
  kind: DBCluster
  erasesWhen:
    spec.forProvider.backupRetentionPeriod: Lowered
    spec.forProvider.deleteAutomatedBackups: Raised
    spec.forProvider.skipFinalSnapshot: Raised
  growsOnly:
    spec.forProvider.engineVersion: Version
  defaults:
    spec.forProvider.backupRetentionPeriod: 7
    spec.forProvider.deletionProtection: false
    spec.forProvider.enableCloudwatchLogsExports: []
    spec.forProvider.enableIAMDatabaseAuthentication: false
  resetsItself:
  - spec.forProvider.allowMajorVersionUpgrade
  - spec.forProvider.applyImmediately
  - spec.forProvider.deleteAutomatedBackups
  - spec.forProvider.finalSnapshotIdentifier
  - spec.forProvider.manageMasterUserPassword
  - spec.forProvider.password
  - spec.forProvider.restoreFrom
  - spec.forProvider.skipFinalSnapshot
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-parameter-groups}
spec:
  group: aws.corbel.dev
  kind: DBParameterGroup | DBClusterParameterGroup
  resetsItself:
  - spec.forProvider.parameters
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-tagged}
spec:
  group: aws.corbel.dev
  kind: DBSnapshot | DBSubnetGroup
  resetsItself:
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-security-groups}
spec:
  group: aws.corbel.dev
  kind: SecurityGroup
  defaults:
    spec.forProvider.egress: [{protocol: all, cidr: 0.0.0.0/0}]
  resetsItself:
  - spec.forProvider.ingress
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-buckets}
spec:
  group: aws.corbel.dev
  kind: Bucket
  erasesWhen:
    spec.forProvider.deleteContents: Raised
    spec.forProvider.lifecycleRules.expireAfterDays: Lowered
    spec.forProvider.lifecycleRules.expireVersionsAfterDays: Lowered
    spec.forProvider.versioning: Lowered
  defaults:
    spec.forProvider.blockPublicAccess: true
    spec.forProvider.lifecycleRules: []
    spec.forProvider.versioning: false
  resetsItself:
  - spec.forProvider.deleteContents
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-queues}
spec:
  group: aws.corbel.dev
  kind: Queue
  erasesWhen:
    spec.forProvider.deleteContents: Raised
    spec.forProvider.messageRetentionSeconds: Lowered
  defaults:
    spec.forProvider.contentBasedDeduplication: false
    spec.forProvider.delaySeconds: 0
    spec.forProvider.maximumMessageBytes: 1048576
    spec.forProvider.messageRetentionSeconds: 345600
    spec.forProvider.receiveWaitSeconds: 0
    spec.forProvider.visibilityTimeoutSeconds: 30
  resetsItself:
  - spec.forProvider.deadLetter
  - spec.forProvider.deleteContents
  - spec.forProvider.fifo
  - spec.forProvider.tags
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-databases}
spec:
  group: postgres.corbel.dev
  kind: Database
  defaults:
    spec.forProvider.connectionLimit: -1
    spec.forProvider.deletionProtection: false
    spec.forProvider.publicAccess: false
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-roles}
spec:
  group: postgres.corbel.dev
  kind: Role
  defaults:
    spec.forProvider.connectionLimit: -1
    spec.forProvider.createDatabase: false
    spec.forProvider.createRole: false
    spec.forProvider.login: true
  resetsItself:
  - spec.forProvider.alternateLogins
  - spec.forProvider.database
  - spec.forProvider.memberOf
  - spec.forProvider.password
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-schemas}
spec:
  group: postgres.corbel.dev
  kind: Schema
  erasesWhen:
    spec.forProvider.dropContents: Raised
  resetsItself:
  - spec.forProvider.dropContents
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: corbel-extensions}
spec:
  group: postgres.corbel.dev
  kind: Extension
  growsOnly:
    spec.forProvider.version: Version
