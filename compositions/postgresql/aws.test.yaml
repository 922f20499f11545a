name: the instance is private and encrypted, and follows its subnet group
claim: examples/small.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
expect:
  resources:
    instance:
      spec:
        forProvider:
          instanceClass: db.t4g.micro
          dbSubnetGroupName: group
          storageEncrypted: true
          publiclyAccessible: false
          restoreFrom: null
  ready: false
---
name: the Secret holds the application's own role, and not the master user
claim: examples/small.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
  instance:
    status:
      atProvider: {identifier: db, resourceId: db-1, address: db.example.org, engineVersion: "16.8", finalSnapshotIdentifier: last}
  server: {}
  appRole: {status: {atProvider: {name: app}}}
  appDatabase: {status: {atProvider: {name: app}}}
connections:
  appRole: {host: db.example.org, port: "5432", username: app, password: secret, uri: "postgresql://app"}
expect:
  resources:
    appRole: {metadata: {annotations: {corbel.dev/part-of: db-1}}}
    appDatabase: {metadata: {annotations: {corbel.dev/part-of: db-1}}, spec: {forProvider: {owner: app}}}
  connectionDetails: {username: app, password: secret, database: app}
  status: {endpoint: db.example.org, version: "16.8", finalSnapshot: last, readEndpoints: []}
  ready: true
---
name: settings, replicas and rotation reach their resources
claim: examples/production.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
  settings[17]: {status: {atProvider: {name: tuned}}}
  instance: {status: {atProvider: {identifier: db, resourceId: db-1, engineVersion: "17.4"}}}
  server: {}
expect:
  resources:
    settings[17]: {spec: {forProvider: {family: postgres17, parameters: {log_min_duration_statement: "500"}}}}
    instance: {spec: {forProvider: {dbParameterGroupName: tuned, multiAZ: true, deletionProtection: true}}}
    replicas[0]: {spec: {forProvider: {replicaOf: db, dbParameterGroupName: tuned, allocatedStorage: 100}}}
    appRole: {spec: {forProvider: {password: {rotateEvery: 30d}}}}
---
name: the instance waits for a parameter group that has no name yet
claim: examples/production.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
  settings[17]: {}
expect:
  waiting: {instance: settings}
---
name: a claim is restored from a snapshot
claim: examples/restored.yaml
observed:
  subnets: {status: {atProvider: {name: group}}}
expect:
  resources:
    instance:
      spec: {forProvider: {restoreFrom: {snapshotIdentifier: payments-db-instance-final-0123456789ab, pointInTime: null}}}
---
name: a size that RDS does not have is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, storageGB: 70000}}
expect:
  error: storageGB
---
name: where Corbel cannot reach the databases, the Secret holds the master user
claim: examples/production.yaml
given:
- apiVersion: corbel.dev/v1alpha1
  kind: EnvironmentConfig
  metadata: {name: aws-us-east-1}
  data: {subnetIds: [subnet-0a, subnet-0b], applicationRole: false}
observed:
  subnets: {status: {atProvider: {name: group}}}
  settings[17]: {status: {atProvider: {name: tuned}}}
  instance: {}
connections:
  instance: {host: db.example.org, port: "5432", username: dbadmin, password: secret, database: app, uri: "postgresql://db"}
expect:
  resources:
    instance: {spec: {forProvider: {dbName: app, password: {rotateEvery: 30d}}}}
    appRole: null
  connectionDetails: {username: dbadmin, database: app}
---
name: an adopted instance keeps its subnets, and its master user logs in
claim: examples/imported.yaml
observed:
  instance: {status: {atProvider: {identifier: legacy-prod}}}
connections:
  instance: {host: db.example.org, port: "5432", username: master, password: theirs, database: shop, uri: "postgresql://master"}
expect:
  resources:
    instance:
      metadata: {annotations: {crossplane.io/external-name: legacy-prod}}
      spec: {forProvider: {dbSubnetGroupName: null, password: {secretRef: {name: legacy-master, key: password}}}}
    subnets: null
    appRole: null
  connectionDetails: {username: master, password: theirs, database: shop}
