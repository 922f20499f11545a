# The kinds of OpenTofu providers. One that is not here counts as stateful.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-aws-databases}
spec:
  group: aws.tofu.corbel.dev
  kind: >-
    DbInstance | RdsCluster | RdsGlobalCluster | DocdbCluster | NeptuneCluster | RedshiftCluster
  stateful: true
  erasesWhen:
    spec.forProvider.backupRetentionPeriod: Lowered
    spec.forProvider.deleteAutomatedBackups: Raised
    spec.forProvider.skipFinalSnapshot: Raised
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-aws-stores}
spec:
  group: aws.tofu.corbel.dev
  kind: >-
    AcmpcaCertificateAuthority | BackupVault | CloudwatchLogGroup | CodecommitRepository | CognitoUserPool |
    *Snapshot | DynamodbTable | EbsVolume | EcrRepository | EfsFileSystem | Eip | EksCluster | ElasticacheCluster |
    ElasticacheReplicationGroup | ElasticacheServerlessCache | ElasticsearchDomain | Fsx*FileSystem | GlacierVault |
    GlueCatalogDatabase | Instance | KeyspacesKeyspace | KeyspacesTable | KinesisStream | KmsExternalKey | KmsKey |
    KmsReplicaKey | MemorydbCluster | MqBroker | MskCluster | OpensearchDomain | OrganizationsAccount | Route53Zone
    | S3Bucket | S3DirectoryBucket | S3Object | SecretsmanagerSecret | SecretsmanagerSecretVersion | SqsQueue |
    SsmParameter | TimestreamwriteDatabase | TimestreamwriteTable
  stateful: true
  erasesWhen:
    spec.forProvider.deletionWindowInDays: Lowered
    spec.forProvider.forceDelete: Raised
    spec.forProvider.forceDestroy: Raised
    spec.forProvider.retentionInDays: Lowered
    spec.forProvider.snapshotRetentionLimit: Lowered
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-aws-wiring}
spec:
  group: aws.tofu.corbel.dev
  kind: >-
    AcmCertificate | AcmCertificateValidation | ApiGateway* | Apigatewayv2* | Appautoscaling* | Autoscaling* |
    Cloudfront* | CloudwatchDashboard | CloudwatchEventRule | CloudwatchEventTarget | CloudwatchMetricAlarm |
    EcrLifecyclePolicy | EcrRepositoryPolicy | EcsCluster | EcsService | EcsTaskDefinition | EfsMountTarget |
    EksAccess* | EksAddon | EksNodeGroup | EksPodIdentityAssociation | Iam* | InternetGateway | KmsAlias | KmsGrant
    | Lambda* | LaunchTemplate | Lb | LbListener* | LbTargetGroup* | NatGateway | NetworkAcl* | *OptionGroup |
    *ParameterGroup | RdsClusterInstance | Route | Route53HealthCheck | Route53Record | RouteTable* | S3BucketAcl |
    S3BucketCorsConfiguration | S3BucketNotification | S3BucketOwnershipControls | S3BucketPolicy |
    S3BucketPublicAccessBlock | SecurityGroup* | Sns* | SqsQueuePolicy | Subnet | *SubnetGroup | Vpc* | Wafv2*
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-google-stores}
spec:
  group: google.tofu.corbel.dev | google-beta.tofu.corbel.dev
  kind: >-
    AlloydbCluster | ArtifactRegistryRepository | BigqueryDataset | BigqueryTable | BigtableInstance | BigtableTable
    | ComputeAddress | ComputeDisk | ComputeGlobalAddress | ComputeInstance | ComputeRegionDisk | ComputeSnapshot |
    ContainerCluster | DnsManagedZone | FilestoreInstance | FirestoreDatabase | KmsCryptoKey | KmsKeyRing |
    LoggingProjectBucketConfig | Project | PubsubSubscription | PubsubTopic | RedisCluster | RedisInstance |
    SecretManagerSecret | SecretManagerSecretVersion | SpannerDatabase | SpannerInstance | SqlDatabase |
    SqlDatabaseInstance | StorageBucket | StorageBucketObject
  stateful: true
  erasesWhen:
    spec.forProvider.deleteContentsOnDestroy: Raised
    spec.forProvider.forceDestroy: Raised
    spec.forProvider.versioning.enabled: Lowered
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-google-wiring}
spec:
  group: google.tofu.corbel.dev | google-beta.tofu.corbel.dev
  kind: >-
    CloudRun* | Cloudfunctions* | ComputeBackend* | ComputeFirewall* | ComputeForwardingRule |
    ComputeGlobalForwardingRule | ComputeHealthCheck | ComputeInstanceTemplate | ComputeNetwork | ComputeRoute* |
    ComputeSubnetwork | ComputeTarget* | ComputeUrlMap | ContainerNodePool | DnsRecordSet | *IamBinding | *IamMember
    | *IamPolicy | MonitoringAlertPolicy | MonitoringDashboard | ProjectIamCustomRole | ServiceAccount
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-azure-stores}
spec:
  group: azurerm.tofu.corbel.dev
  kind: >-
    ContainerRegistry | Cosmosdb* | DnsZone | Eventhub | EventhubNamespace | KeyVault | KeyVaultCertificate |
    KeyVaultKey | KeyVaultSecret | KubernetesCluster | LinuxVirtualMachine | LogAnalyticsWorkspace | ManagedDisk |
    MssqlDatabase | MssqlServer | MysqlFlexibleDatabase | MysqlFlexibleServer | PostgresqlFlexibleServer |
    PostgresqlFlexibleServerDatabase | PrivateDnsZone | PublicIp | RecoveryServicesVault | RedisCache |
    ResourceGroup | ServicebusNamespace | ServicebusQueue | ServicebusTopic | Snapshot | StorageAccount |
    StorageBlob | StorageContainer | StorageQueue | StorageShare | StorageTable | WindowsVirtualMachine
  stateful: true
  erasesWhen:
    spec.forProvider.backupRetentionDays: Lowered
    spec.forProvider.retentionInDays: Lowered
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-azure-wiring}
spec:
  group: azurerm.tofu.corbel.dev
  kind: >-
    ApplicationGateway | Dns*Record | FederatedIdentityCredential | *FirewallRule | KeyVaultAccessPolicy |
    KubernetesClusterNodePool | Lb* | Monitor*Alert | MonitorDiagnosticSetting | NatGateway* | NetworkInterface* |
    NetworkSecurity* | PrivateDns*Record | PrivateDnsZoneVirtualNetworkLink | PrivateEndpoint | RoleAssignment |
    RoleDefinition | Route | RouteTable | Subnet* | UserAssignedIdentity | VirtualNetwork | VirtualNetworkPeering
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: tofu-random-names}
spec:
  group: random.tofu.corbel.dev
  kind: >-
    Integer | Pet | Shuffle | Uuid
  stateful: false
