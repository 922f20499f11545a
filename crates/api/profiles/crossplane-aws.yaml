# Crossplane's providers for AWS, cluster-scoped and namespaced. A kind that is not here counts as stateful.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-databases}
spec:
  group: rds.aws.* | database.aws.* | docdb.aws.* | neptune.aws.* | redshift.aws.*
  kind: Instance | Cluster | GlobalCluster | RDSInstance | DBInstance | DBCluster
  stateful: true
  protectedBy: spec.forProvider.deletionProtection
  changes:
    spec.forProvider.engine: Refused
    spec.forProvider.engineVersion: Disruptive
    spec.forProvider.instanceClass: Disruptive
    spec.forProvider.kmsKeyId: Refused
    spec.forProvider.region: Refused
    spec.forProvider.storageEncrypted: Refused
    spec.forProvider.username: Refused
  erasesWhen:
    spec.forProvider.backupRetentionPeriod: Lowered
    spec.forProvider.deleteAutomatedBackups: Raised
    spec.forProvider.skipFinalSnapshot: Raised
  growsOnly:
    spec.forProvider.allocatedStorage: Size
    spec.forProvider.engineVersion: Version
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-snapshots}
spec:
  group: rds.aws.* | docdb.aws.* | neptune.aws.* | redshift.aws.* | ec2.aws.*
  kind: "*Snapshot | *SnapshotCopy"
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-tables}
spec:
  group: dynamodb.aws.* | keyspaces.aws.* | timestreamwrite.aws.*
  kind: Table | GlobalTable | Keyspace | Database | Backup
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-caches}
spec:
  group: elasticache.aws.* | cache.aws.* | memorydb.aws.*
  kind: Cluster | CacheCluster | ReplicationGroup | ServerlessCache
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-storage}
spec:
  group: s3.aws.* | efs.aws.* | fsx.aws.* | ec2.aws.* | ecr.aws.* | glacier.aws.* | backup.aws.*
  kind: Bucket | DirectoryBucket | *FileSystem | EBSVolume | Volume | Repository | Vault
  stateful: true
  erasesWhen:
    spec.forProvider.forceDelete: Raised
    spec.forProvider.forceDestroy: Raised
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-messages}
spec:
  group: sqs.aws.* | kinesis.aws.* | kafka.aws.* | mq.aws.*
  kind: Queue | Stream | Cluster | ServerlessCluster | Broker
  stateful: true
  erasesWhen:
    spec.forProvider.messageRetentionSeconds: Lowered
    spec.forProvider.retentionPeriod: Lowered
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-search}
spec:
  group: opensearch.aws.* | opensearchservice.aws.* | elasticsearch.aws.* | opensearchserverless.aws.*
  kind: Domain | Collection
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-keys}
spec:
  group: kms.aws.* | secretsmanager.aws.* | cognitoidp.aws.*
  kind: Key | ReplicaKey | ExternalKey | Secret | UserPool
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-logs}
spec:
  group: cloudwatchlogs.aws.*
  kind: Group | LogGroup
  stateful: true
  erasesWhen:
    spec.forProvider.retentionInDays: Lowered
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-clusters}
spec:
  group: eks.aws.*
  kind: Cluster
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-plumbing}
spec:
  group: >-
    acm.aws.* | apigateway.aws.* | apigatewayv2.aws.* | appautoscaling.aws.* | autoscaling.aws.* | cloudfront.aws.*
    | cloudwatch.aws.* | elb.aws.* | elbv2.aws.* | iam.aws.* | identity.aws.* | lambda.aws.* | sns.aws.* |
    wafv2.aws.*
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-settings}
spec:
  group: >-
    rds.aws.* | database.aws.* | docdb.aws.* | neptune.aws.* | redshift.aws.* | elasticache.aws.* | cache.aws.* |
    memorydb.aws.*
  kind: "*ParameterGroup | *SubnetGroup | OptionGroup | ClusterInstance | Proxy*"
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-bucket-settings}
spec:
  group: s3.aws.*
  kind: >-
    Bucket*Configuration | BucketACL | BucketLogging | BucketNotification | BucketOwnershipControls | BucketPolicy |
    BucketPublicAccessBlock | BucketVersioning
  stateful: false
  replaceable: true
  erasesWhen:
    spec.forProvider.rule.expiration.days: Lowered
    spec.forProvider.rule.noncurrentVersionExpiration.noncurrentDays: Lowered
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-policies}
spec:
  group: sqs.aws.* | ecr.aws.* | kms.aws.* | secretsmanager.aws.*
  kind: "*Policy | Alias"
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-networks}
spec:
  group: ec2.aws.*
  kind: >-
    *Gateway | *Association | LaunchTemplate | NetworkACL* | Route | RouteTable | SecurityGroup* | Subnet | Tag |
    VPC | VPCEndpoint
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-records}
spec:
  group: route53.aws.*
  kind: Record | ResourceRecordSet | HealthCheck
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-aws-cluster-parts}
spec:
  group: eks.aws.*
  kind: >-
    AccessEntry | AccessPolicyAssociation | Addon | ClusterAuth | FargateProfile | NodeGroup |
    PodIdentityAssociation
  stateful: false
  replaceable: true
