# A role and a database on the server of a PostgreSQL provider config, `default` unless the claim names one.
# That server decides the region and the storage, and status.version says what it runs.
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: postgresql-shared
  labels: {provider: shared}
spec:
  compositeTypeRef: {apiVersion: database.example.org/v1alpha1, kind: PostgreSQLInstance}
  values:
    sessions: {small: 20, medium: 50, large: 100}
  resources:
  - name: role
    when:
    - "{{require (not claim.spec.parameters.highAvailability) 'a shared server cannot promise highAvailability'}}"
    - "{{require (eq claim.spec.parameters.replicas 0) 'a database on a shared server has no replicas of its own'}}"
    - "{{require (not claim.spec.parameters.settings) 'a shared server takes no settings from a claim'}}"
    - "{{require (not claim.spec.parameters.restoreFrom) 'a shared server has no backups for restoreFrom'}}"
    - "{{require (not claim.spec.parameters.passwordSecretRef) 'a shared server takes no passwordSecretRef'}}"
    - "{{require (not claim.spec.parameters.kmsKeyId) 'a shared server takes no kmsKeyId'}}"
    - "{{require (not claim.spec.parameters.masterRotation) 'a shared server takes no masterRotation'}}"
    - "{{require (not claim.spec.parameters.backupRetentionDays) 'a shared server takes no backupRetentionDays'}}"
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: Role
      metadata:
        annotations:
          corbel.dev/rotate-password: "{{optional claim.spec.parameters.rotation.request}}"
      spec:
        providerConfigRef: &config "{{optional claim.spec.parameters.providerConfigRef}}"
        forProvider:
          login: true
          # The database's limit would not count the sessions that it opens in others, such as `postgres`.
          connectionLimit: &sessions "{{lookup values.sessions claim.spec.parameters.size}}"
          database: "{{childName 'database'}}"
          password:
            rotateEvery: "{{optional claim.spec.parameters.rotation.every}}"

  - name: database
    when: >-
      {{require (gte resources.role.status.atProvider.serverMajorVersion (int claim.spec.parameters.version))
      'the shared server runs PostgreSQL ' resources.role.status.atProvider.serverMajorVersion
      ', which is older than version ' claim.spec.parameters.version}}
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: Database
      spec:
        providerConfigRef: *config
        forProvider:
          name: "{{childName 'database'}}"
          owner: "{{resources.role.status.atProvider.name}}"
          publicAccess: false
          connectionLimit: *sessions
          deletionProtection: "{{claim.spec.parameters.deletionProtection}}"

  connectionDetails:
    host: "{{connections.role.host}}"
    port: "{{connections.role.port}}"
    username: "{{connections.role.username}}"
    password: "{{connections.role.password}}"
    database: "{{resources.database.status.atProvider.name}}"
    uri: "{{connections.role.uri}}"
    ca.crt: "{{optional (lookup connections.role 'ca.crt')}}"
  status:
    version: "{{resources.database.status.atProvider.serverVersion}}"
    identifier: "{{resources.database.status.atProvider.name}}"
