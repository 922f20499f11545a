name: the writer joins a cluster that is waiting for one
claim: examples/aurora.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
  cluster:
    status:
      conditions: [{type: Ready, status: "False", reason: Incomplete}]
      atProvider: {identifier: ledger, resourceId: cluster-1}
expect:
  resources:
    cluster: {spec: {forProvider: {engine: aurora-postgresql, storageEncrypted: true}}}
    writer: {spec: {forProvider: {dbClusterIdentifier: ledger, instanceClass: db.t4g.medium, publiclyAccessible: false}}}
  waiting: {"readers[0]": writer, auroraServer: writer}
  ready: false
---
name: the writer waits while the cluster is being created
claim: examples/aurora.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
  cluster:
    status:
      conditions: [{type: Ready, status: "False", reason: Unavailable}]
      atProvider: {identifier: ledger, resourceId: cluster-1}
expect:
  waiting: {writer: cluster}
---
name: replicas are readers behind one endpoint
composition: postgresql-aurora
claim: examples/production.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
  settings[17]: {status: {atProvider: {name: tuned}}}
  cluster:
    status:
      conditions: [{type: Ready, status: "True", reason: Available}]
      atProvider: {identifier: orders, resourceId: cluster-1, readerAddress: ro.example.org}
  writer: {}
expect:
  resources:
    settings[17]: {kind: DBClusterParameterGroup, spec: {forProvider: {family: aurora-postgresql17}}}
    cluster: {spec: {forProvider: {dbClusterParameterGroupName: tuned, deletionProtection: true}}}
    readers[0]: {spec: {forProvider: {dbClusterIdentifier: orders, instanceClass: db.r7g.large}}}
    readers[1]: null
  status: {readEndpoints: [ro.example.org]}
