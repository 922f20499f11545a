# Crossplane's providers for Azure, cluster-scoped and namespaced. A kind that is not here counts as stateful.
# Deleting a resource group deletes all that is in it.
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-resource-groups}
spec:
  group: azure.*
  kind: ResourceGroup
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-databases}
spec:
  group: dbforpostgresql.azure.* | dbformysql.azure.* | dbformariadb.azure.* | database.azure.* | sql.azure.*
  kind: "*Server | *Database | *ManagedInstance"
  stateful: true
  erasesWhen:
    spec.forProvider.backupRetentionDays: Lowered
  growsOnly:
    spec.forProvider.storageMb: Size
    spec.forProvider.version: Version
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-cosmos}
spec:
  group: cosmosdb.azure.*
  kind: Account | *Collection | *Container | *Database | *Graph | *Keyspace | *Table
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-storage}
spec:
  group: storage.azure.* | compute.azure.* | containerregistry.azure.* | cache.azure.*
  kind: Account | Container | ManagedDisk | Queue | RedisCache | Registry | Share | Snapshot | Table
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-messages}
spec:
  group: servicebus.azure.* | eventhub.azure.*
  kind: EventHub | EventHubNamespace | Queue | ServiceBusNamespace | Subscription | Topic
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-keys}
spec:
  group: keyvault.azure.*
  kind: Certificate | Key | Secret | Vault
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-clusters}
spec:
  group: containerservice.azure.*
  kind: KubernetesCluster
  stateful: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-access}
spec:
  group: authorization.azure.* | managedidentity.azure.*
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-settings}
spec:
  group: dbforpostgresql.azure.* | dbformysql.azure.* | dbformariadb.azure.* | database.azure.* | sql.azure.*
  kind: "*Configuration | *FirewallRule | *VirtualNetworkRule"
  stateful: false
  replaceable: true
---
apiVersion: corbel.dev/v1alpha1
kind: KindProfile
metadata: {name: crossplane-azure-networks}
spec:
  group: network.azure.*
  kind: >-
    *Association | *Link | *Record | PrivateEndpoint | Route | RouteTable | SecurityGroup | SecurityRule | Subnet |
    VirtualNetwork
  stateful: false
  replaceable: true
