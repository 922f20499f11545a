# Crossplane's providers for Google Cloud, cluster-scoped and namespaced. A kind that is not here counts as stateful.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-sql}
spec:
  group: sql.gcp.* | database.gcp.*
  kind: DatabaseInstance | CloudSQLInstance | Database
  stateful: true
  protectedBy: spec.forProvider.deletionProtection
  changes:
    spec.forProvider.databaseVersion: Disruptive
    spec.forProvider.region: Refused
  erasesWhen:
    spec.forProvider.settings.backupConfiguration.enabled: Lowered
  growsOnly:
    spec.forProvider.databaseVersion: Version
    spec.forProvider.settings.diskSize: Size
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-databases}
spec:
  group: >-
    alloydb.gcp.* | bigquery.gcp.* | bigtable.gcp.* | firestore.gcp.* | redis.gcp.* | cache.gcp.* | spanner.gcp.*
  kind: Backup | Cluster | CloudMemorystoreInstance | Database | Dataset | Instance | Table
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-storage}
spec:
  group: storage.gcp.* | filestore.gcp.* | compute.gcp.* | artifact.gcp.*
  kind: Bucket | Disk | RegionDisk | Snapshot | Instance | RegistryRepository
  stateful: true
  erasesWhen:
    spec.forProvider.forceDestroy: Raised
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-messages}
spec:
  group: pubsub.gcp.*
  kind: Topic | Subscription
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-keys}
spec:
  group: kms.gcp.* | secretmanager.gcp.*
  kind: CryptoKey | CryptoKeyVersion | KeyRing | Secret | SecretVersion
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-containers}
spec:
  group: cloudplatform.gcp.* | container.gcp.*
  kind: Project | Cluster
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-access}
spec:
  group: "*.gcp.*"
  kind: "*IAMBinding | *IAMMember | *IAMPolicy"
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-accounts}
spec:
  group: cloudplatform.gcp.* | sql.gcp.*
  kind: ProjectService | ServiceAccount | ServiceAccountKey | User
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-networks}
spec:
  group: compute.gcp.* | servicenetworking.gcp.* | dns.gcp.*
  kind: Connection | Firewall | Network | RecordSet | Route | Router | RouterNAT | Subnetwork
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-gcp-node-pools}
spec:
  group: container.gcp.*
  kind: NodePool
  stateful: false
  replaceable: true
