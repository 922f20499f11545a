# Operators that run databases and queues in the cluster.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: cloudnative-pg}
spec:
  group: postgresql.cnpg.io
  kind: Cluster
  stateful: true
  volumeClaims: {nameLabel: cnpg.io/cluster}
  readyWhen: [{condition: Ready}]
  growsOnly: {spec.imageName: Version, spec.storage.size: Size}
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: cloudnative-pg-data}
spec:
  group: postgresql.cnpg.io
  kind: Backup | Database
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: cloudnative-pg-parts}
spec:
  group: postgresql.cnpg.io
  kind: "*ImageCatalog | Pooler | ScheduledBackup"
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: zalando-postgres}
spec:
  group: acid.zalan.do
  kind: postgresql
  stateful: true
  volumeClaims: {nameLabel: cluster-name}
  readyWhen: [{field: status.PostgresClusterStatus, values: [Running]}]
  failedWhen: [{field: status.PostgresClusterStatus, values: [CreateFailed, Invalid, UpdateFailed]}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crunchy-postgres}
spec:
  group: postgres-operator.crunchydata.com
  kind: PostgresCluster
  stateful: true
  volumeClaims: {nameLabel: postgres-operator.crunchydata.com/cluster}
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: percona}
spec:
  group: psmdb.percona.com | pxc.percona.com
  kind: PerconaServerMongoDB | PerconaXtraDBCluster
  stateful: true
  volumeClaims: {nameLabel: app.kubernetes.io/instance}
  readyWhen: [{field: status.state, values: [ready]}]
  failedWhen: [{field: status.state, values: [error]}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: mariadb}
spec:
  group: k8s.mariadb.com
  kind: MariaDB
  stateful: true
  volumeClaims: {nameLabel: app.kubernetes.io/instance}
  readyWhen: [{condition: Ready}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: mariadb-databases}
spec:
  group: k8s.mariadb.com
  kind: Database
  stateful: true
  readyWhen: [{condition: Ready}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: mongodb}
spec:
  group: mongodbcommunity.mongodb.com
  kind: MongoDBCommunity
  stateful: true
  readyWhen: [{field: status.phase, values: [Running]}]
  failedWhen: [{field: status.phase, values: [Failed]}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: elasticsearch}
spec:
  group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  stateful: true
  volumeClaims: {nameLabel: elasticsearch.k8s.elastic.co/cluster-name}
  readyWhen: [{field: status.phase, values: [Ready]}]
  failedWhen: [{field: status.phase, values: [Invalid]}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: redis}
spec:
  group: redis.redis.opstreelabs.in | databases.spotahome.com | dragonflydb.io
  kind: Dragonfly | Redis | RedisCluster | RedisFailover | RedisReplication
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: strimzi}
spec:
  group: kafka.strimzi.io
  kind: Kafka
  stateful: true
  volumeClaims: {nameLabel: strimzi.io/cluster}
  readyWhen: [{condition: Ready}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: strimzi-data}
spec:
  group: kafka.strimzi.io
  kind: KafkaNodePool | KafkaTopic
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: strimzi-parts}
spec:
  group: kafka.strimzi.io
  kind: KafkaBridge | KafkaConnect | KafkaUser
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: strimzi-readiness}
spec:
  group: kafka.strimzi.io
  kind: KafkaBridge | KafkaConnect | KafkaTopic | KafkaUser
  readyWhen: [{condition: Ready}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: rabbitmq}
spec:
  group: rabbitmq.com
  kind: RabbitmqCluster
  stateful: true
  volumeClaims: {nameLabel: app.kubernetes.io/name}
  readyWhen: [{condition: AllReplicasReady}, {condition: ReconcileSuccess}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: rabbitmq-data}
spec:
  group: rabbitmq.com
  kind: Queue | SuperStream | Vhost
  stateful: true
  readyWhen: [{condition: Ready}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: rabbitmq-parts}
spec:
  group: rabbitmq.com
  kind: Binding | Exchange | Permission | Policy | User
  stateful: false
  replaceable: true
  readyWhen: [{condition: Ready}]
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: nats}
spec:
  group: jetstream.nats.io
  kind: KeyValue | ObjectStore | Stream
  stateful: true
  readyWhen: [{condition: Ready}]
