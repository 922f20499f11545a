# ACK, Config Connector and Azure Service Operator. A kind that is not said to be stateless counts as stateful.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: ack}
spec:
  group: "*.services.k8s.aws"
  externalName: status.ackResourceMetadata.arn
  orphanPatch: {metadata: {annotations: {services.k8s.aws/deletion-policy: retain}}}
  reclaimPatch: {metadata: {annotations: {services.k8s.aws/adoption-policy: adopt-or-create}}}
  readyWhen: [{condition: ACK.Recoverable, not: true}, {condition: ACK.ResourceSynced}]
  failedWhen: [{condition: ACK.Terminal}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: ack-databases}
spec:
  group: rds.services.k8s.aws | documentdb.services.k8s.aws
  kind: DBCluster | DBInstance | GlobalCluster
  stateful: true
  protectedBy: spec.deletionProtection
  erasesWhen:
    spec.backupRetentionPeriod: Lowered
  growsOnly:
    spec.allocatedStorage: Size
    spec.engineVersion: Version
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: ack-stores}
spec:
  group: >-
    cloudwatchlogs.services.k8s.aws | dynamodb.services.k8s.aws | ecr.services.k8s.aws | efs.services.k8s.aws |
    elasticache.services.k8s.aws | kafka.services.k8s.aws | kinesis.services.k8s.aws | kms.services.k8s.aws |
    memorydb.services.k8s.aws | mq.services.k8s.aws | opensearchservice.services.k8s.aws | rds.services.k8s.aws |
    s3.services.k8s.aws | secretsmanager.services.k8s.aws | sqs.services.k8s.aws
  kind: >-
    *Snapshot | Backup | Broker | Bucket | CacheCluster | Cluster | Domain | FileSystem | GlobalTable | Key |
    LogGroup | Queue | ReplicationGroup | Repository | Secret | Stream | Table
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: ack-plumbing}
spec:
  group: >-
    acm.services.k8s.aws | apigatewayv2.services.k8s.aws | applicationautoscaling.services.k8s.aws |
    cloudfront.services.k8s.aws | cloudwatch.services.k8s.aws | elbv2.services.k8s.aws | iam.services.k8s.aws |
    lambda.services.k8s.aws | sns.services.k8s.aws
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: ack-settings}
spec:
  group: >-
    documentdb.services.k8s.aws | ec2.services.k8s.aws | elasticache.services.k8s.aws | memorydb.services.k8s.aws |
    rds.services.k8s.aws | route53.services.k8s.aws
  kind: >-
    *Gateway | *ParameterGroup | *SubnetGroup | RecordSet | RouteTable | SecurityGroup | Subnet | VPC | VPCEndpoint
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: config-connector}
spec:
  group: "*.cnrm.cloud.google.com"
  externalName: spec.resourceID
  orphanPatch: {metadata: {annotations: {cnrm.cloud.google.com/deletion-policy: abandon}}}
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: config-connector-access}
spec:
  group: iam.cnrm.cloud.google.com
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: azure-service-operator}
spec:
  group: "*.azure.com"
  externalName: spec.azureName
  orphanPatch: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: azure-service-operator-access}
spec:
  group: authorization.azure.com | managedidentity.azure.com
  stateful: false
  replaceable: true
