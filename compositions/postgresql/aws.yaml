# An RDS instance of its own, encrypted and private. docs/guides/aws.md says what the EnvironmentConfig must hold.
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: postgresql-aws
  labels: {provider: aws}
spec:
  compositeTypeRef: {apiVersion: database.example.org/v1alpha1, kind: PostgreSQLInstance}
  values:
    classes: {small: db.t4g.micro, medium: db.m7g.large, large: db.r7g.2xlarge}
  lookups:
    # Another provider config may lead to another account, which has networks of its own.
    accountNetwork:
      apiVersion: corbel.dev/v1alpha1
      kind: EnvironmentConfig
      name: "aws-{{claim.spec.parameters.region}}-{{claim.spec.parameters.providerConfigRef.name}}"
      optional: true
    network:
      apiVersion: corbel.dev/v1alpha1
      kind: EnvironmentConfig
      name: "{{default lookups.accountNetwork.metadata.name (concat 'aws-' claim.spec.parameters.region)}}"
    # AWS cannot move a database to a shared subnet group, so one that is in another keeps its own.
    running:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBInstance
      name: "{{if (lookup lookups.network.data 'dbSubnetGroupName') (childName 'instance')}}"
      optional: true
  resources:
  # An adopted database stays in its own subnets.
  - name: subnets
    when:
    - >-
      {{require (or (lookup claim.spec.adopt 'instance') (not claim.spec.parameters.passwordSecretRef))
      'passwordSecretRef is for a database that spec.adopt names'}}
    - >-
      {{require (or (not claim.spec.parameters.masterRotation) (and (not (lookup claim.spec.adopt 'instance'))
      (default (lookup lookups.network.data 'applicationRole') true)))
      'the Secret of this claim has the master login: use rotation in place of masterRotation'}}
    - &isNew "{{not (lookup claim.spec.adopt 'instance')}}"
    - >-
      {{or (not (lookup lookups.network.data 'dbSubnetGroupName'))
      (ne (lookup lookups.network.data 'dbSubnetGroupName')
      (default (lookup lookups.running 'status' 'atProvider' 'dbSubnetGroupName')
      (lookup lookups.running 'spec' 'forProvider' 'dbSubnetGroupName') (lookup lookups.network.data 'dbSubnetGroupName')))}}
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBSubnetGroup
      spec:
        providerConfigRef: &config "{{optional claim.spec.parameters.providerConfigRef}}"
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: &tags "{{optional claim.spec.parameters.tags}}"
          subnetIds: "{{lookups.network.data.subnetIds}}"

  # A group serves one major version. The running version keeps its own until the upgrade is made.
  - name: settings
    when: "{{present claim.spec.parameters.settings}}"
    forEach: >-
      {{unique (list claim.spec.parameters.version
      (first (split (default claim.status.version claim.spec.parameters.version) '.')))}}
    key: "{{item}}"
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBParameterGroup
      spec:
        providerConfigRef: *config
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: *tags
          family: "postgres{{item}}"
          parameters: "{{claim.spec.parameters.settings}}"

  - name: instance
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBInstance
      metadata:
        annotations:
          # Without a role of its own, the application logs in as the master user. An adopted database gets no role.
          $if: &asMaster "{{or (lookup claim.spec.adopt 'instance') (eq (lookup lookups.network.data 'applicationRole') false)}}"
          $then: {corbel.dev/rotate-password: "{{optional claim.spec.parameters.rotation.request}}"}
          $else: {corbel.dev/rotate-password: "{{optional claim.spec.parameters.masterRotation.request}}"}
      spec:
        writeConnectionSecretToRef: {name: "{{childName 'instance'}}-admin"}
        providerConfigRef: *config
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: *tags
          engine: postgres
          engineVersion: "{{claim.spec.parameters.version}}"
          allowMajorVersionUpgrade: true
          instanceClass: "{{lookup values.classes claim.spec.parameters.size}}"
          allocatedStorage: "{{claim.spec.parameters.storageGB}}"
          storageEncrypted: true
          kmsKeyId: "{{optional claim.spec.parameters.kmsKeyId}}"
          multiAZ: "{{claim.spec.parameters.highAvailability}}"
          dbSubnetGroupName:
            $if: *isNew
            $then: >-
              {{default (lookup lookups.running 'status' 'atProvider' 'dbSubnetGroupName')
              resources.subnets.status.atProvider.name (lookup lookups.network.data 'dbSubnetGroupName')}}
          vpcSecurityGroupIds: &securityGroups "{{optional (lookup lookups.network.data 'securityGroupIds')}}"
          publiclyAccessible: false
          dbParameterGroupName:
            $if: "{{present claim.spec.parameters.settings}}"
            $then: "{{get (lookup resources.settings claim.spec.parameters.version) 'status.atProvider.name'}}"
            $else: "default.postgres{{claim.spec.parameters.version}}"
          dbName: {$if: *asMaster, $then: app}
          password:
            $if: *asMaster
            $then:
              rotateEvery: "{{optional claim.spec.parameters.rotation.every}}"
              secretRef: "{{optional claim.spec.parameters.passwordSecretRef}}"
              resetAdopted: {$if: "{{and (lookup claim.spec.adopt 'instance') claim.spec.parameters.rotation}}", $then: true}
            $else:
              $if: "{{present claim.spec.parameters.masterRotation.every}}"
              rotateEvery: "{{claim.spec.parameters.masterRotation.every}}"
          backupRetentionPeriod: "{{default claim.spec.parameters.backupRetentionDays 7}}"
          deleteAutomatedBackups: "{{optional claim.spec.parameters.deleteBackups}}"
          preferredBackupWindow: "{{optional claim.spec.parameters.backupWindow}}"
          preferredMaintenanceWindow: &window "{{optional claim.spec.parameters.maintenanceWindow}}"
          deletionProtection: "{{claim.spec.parameters.deletionProtection}}"
          applyImmediately: "{{claim.spec.parameters.applyImmediately}}"
          restoreFrom:
            $if: "{{present claim.spec.parameters.restoreFrom}}"
            snapshotIdentifier: "{{optional claim.spec.parameters.restoreFrom.snapshot}}"
            pointInTime:
              $if: "{{present claim.spec.parameters.restoreFrom.database}}"
              sourceIdentifier: "{{claim.spec.parameters.restoreFrom.database}}"
              time: "{{optional claim.spec.parameters.restoreFrom.time}}"

  - name: replicas
    forEach: "{{range claim.spec.parameters.replicas}}"
    key: "{{string item}}"
    stateful: false
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBInstance
      spec:
        providerConfigRef: *config
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: *tags
          replicaOf: "{{resources.instance.status.atProvider.identifier}}"
          instanceClass: "{{lookup values.classes claim.spec.parameters.size}}"
          allocatedStorage: "{{claim.spec.parameters.storageGB}}"
          vpcSecurityGroupIds: *securityGroups
          publiclyAccessible: false
          # AWS upgrades a replica with its source.
          dbParameterGroupName:
            $if: "{{present claim.spec.parameters.settings}}"
            $then: >-
              {{get (lookup resources.settings (first (split resources.instance.status.atProvider.engineVersion '.')))
              'status.atProvider.name'}}
            $else: "default.postgres{{first (split resources.instance.status.atProvider.engineVersion '.')}}"
          preferredMaintenanceWindow: *window
          applyImmediately: "{{claim.spec.parameters.applyImmediately}}"

  # The application gets a role of its own. `part-of` leaves it and its data in place for the final snapshot.
  - name: server
    when: &ownRole "{{and (not (lookup claim.spec.adopt 'instance')) (default (lookup lookups.network.data 'applicationRole') true)}}"
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: ProviderConfig
      spec:
        connectionSecretRef: {name: "{{resources.instance.spec.writeConnectionSecretToRef.name}}"}
        caBundle: "{{lookups.network.data.caBundle}}"

  - name: appRole
    when: *ownRole
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: Role
      metadata:
        annotations:
          corbel.dev/part-of: "{{resources.instance.status.atProvider.resourceId}}"
          corbel.dev/rotate-password: "{{optional claim.spec.parameters.rotation.request}}"
      spec:
        providerConfigRef: {kind: ProviderConfig, name: "{{resources.server.metadata.name}}"}
        forProvider:
          name: app
          database: app
          password:
            rotateEvery: "{{optional claim.spec.parameters.rotation.every}}"

  - name: appDatabase
    when: *ownRole
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: Database
      metadata:
        annotations:
          corbel.dev/part-of: "{{resources.instance.status.atProvider.resourceId}}"
      spec:
        providerConfigRef: {kind: ProviderConfig, name: "{{resources.server.metadata.name}}"}
        forProvider:
          name: app
          owner: "{{resources.appRole.status.atProvider.name}}"

  connectionDetails:
    host: "{{default connections.appRole.host connections.instance.host}}"
    port: "{{default connections.appRole.port connections.instance.port}}"
    username: "{{default connections.appRole.username connections.instance.username}}"
    password:
      $if: >-
        {{require (or (not (lookup claim.spec.adopt 'instance')) claim.spec.parameters.passwordSecretRef
        claim.spec.parameters.rotation (not claim.status.identifier) (lookup connections.instance 'password'))
        'the master password of the adopted database is unknown: name a Secret that holds it in '
        'spec.parameters.passwordSecretRef, or have it replaced by setting spec.parameters.rotation.request'}}
      $then: "{{default connections.appRole.password connections.instance.password}}"
    database: "{{default resources.appDatabase.status.atProvider.name connections.instance.database}}"
    uri: "{{first (split (default connections.appRole.uri connections.instance.uri) '?')}}?sslmode=require"
    ca.crt: "{{optional (lookup lookups.network.data 'caBundle')}}"
  status:
    endpoint: "{{resources.instance.status.atProvider.address}}"
    version: "{{resources.instance.status.atProvider.engineVersion}}"
    identifier: "{{resources.instance.status.atProvider.identifier}}"
    finalSnapshot: "{{resources.instance.status.atProvider.finalSnapshotIdentifier}}"
    # One that has stopped replicating would give stale answers.
    readEndpoints:
      $each: "{{values resources.replicas}}"
      $if: >-
        {{and (ne item.status.conditions.[0].reason 'Unusable')
        (not (contains (list 'error' 'stopped' 'terminated') (lookup item.status.atProvider 'replication')))}}
      $do: "{{item.status.atProvider.address}}"
