name: the database waits for its owner
claim: examples/shared.yaml
expect:
  resources:
    role: {spec: {forProvider: {login: true}}}
  waiting: {database: role}
  ready: false
---
name: the database is closed to other roles, and the Secret logs in to it
claim: examples/shared.yaml
observed:
  role: {status: {atProvider: {name: reports, serverMajorVersion: 17}}}
  database: {status: {atProvider: {name: reports-data, serverVersion: "17.2"}}}
connections:
  role: {host: pg.example.org, port: "5432", username: reports, password: secret, uri: "postgresql://reports"}
expect:
  resources:
    database: {spec: {forProvider: {owner: reports, publicAccess: false, connectionLimit: 20}}}
  connectionDetails:
    {host: pg.example.org, port: "5432", username: reports, password: secret, database: reports-data, uri: "postgresql://reports"}
  status: {version: "17.2"}
  ready: true
---
name: a server that is older than the claim asks for is refused
claim: examples/shared.yaml
observed:
  role: {status: {atProvider: {name: reports, serverMajorVersion: 15}}}
expect:
  error: runs PostgreSQL 15, which is older than version 16
---
name: a claim with highAvailability is refused
composition: postgresql-shared
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, highAvailability: true}}
expect:
  error: highAvailability
---
name: a claim with replicas is refused
composition: postgresql-shared
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, replicas: 1}}
expect:
  error: replicas
---
name: a claim with settings is refused
composition: postgresql-shared
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, settings: {work_mem: "4096"}}}
expect:
  error: settings
---
name: a claim with restoreFrom is refused
composition: postgresql-shared
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, restoreFrom: {snapshot: earlier}}}
expect:
  error: restoreFrom
