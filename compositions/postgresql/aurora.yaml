# An Aurora cluster of its own. Its storage grows by itself, so storageGB is always met.
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: postgresql-aurora
  labels: {provider: aws-aurora}
spec:
  compositeTypeRef: {apiVersion: database.example.org/v1alpha1, kind: PostgreSQLInstance}
  values:
    classes: {small: db.t4g.medium, medium: db.r7g.large, large: db.r7g.2xlarge}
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
      kind: DBCluster
      name: "{{if (lookup lookups.network.data 'dbSubnetGroupName') (childName 'cluster')}}"
      optional: true
  resources:
  # An adopted database stays in its own subnets.
  - name: subnets
    when:
    - >-
      {{require (or (lookup claim.spec.adopt 'cluster') (not claim.spec.parameters.passwordSecretRef))
      'passwordSecretRef is for a database that spec.adopt names'}}
    - >-
      {{require (eq (present (lookup claim.spec.adopt 'cluster')) (present (lookup claim.spec.adopt 'writer')))
      'spec.adopt needs both cluster and writer'}}
    - >-
      {{require (or (not claim.spec.parameters.masterRotation) (and (not (lookup claim.spec.adopt 'cluster'))
      (default (lookup lookups.network.data 'applicationRole') true)))
      'the Secret of this claim has the master login: use rotation in place of masterRotation'}}
    - &isNew "{{not (lookup claim.spec.adopt 'cluster')}}"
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
      kind: DBClusterParameterGroup
      spec:
        providerConfigRef: *config
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: *tags
          family: "aurora-postgresql{{item}}"
          parameters: "{{claim.spec.parameters.settings}}"

  - name: cluster
    # It is Incomplete until it has a writer, and the writer waits for it.
    readyWhen: "{{contains (list 'Available' 'Incomplete') self.status.conditions.[0].reason}}"
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBCluster
      metadata:
        annotations:
          # Without a role of its own, the application logs in as the master user. An adopted database gets no role.
          $if: &asMaster "{{or (lookup claim.spec.adopt 'cluster') (eq (lookup lookups.network.data 'applicationRole') false)}}"
          $then: {corbel.dev/rotate-password: "{{optional claim.spec.parameters.rotation.request}}"}
          $else: {corbel.dev/rotate-password: "{{optional claim.spec.parameters.masterRotation.request}}"}
      spec:
        writeConnectionSecretToRef: {name: "{{childName 'cluster'}}-admin"}
        providerConfigRef: *config
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: *tags
          engine: aurora-postgresql
          engineVersion: "{{claim.spec.parameters.version}}"
          allowMajorVersionUpgrade: true
          storageEncrypted: true
          kmsKeyId: "{{optional claim.spec.parameters.kmsKeyId}}"
          dbSubnetGroupName:
            $if: *isNew
            $then: >-
              {{default (lookup lookups.running 'status' 'atProvider' 'dbSubnetGroupName')
              resources.subnets.status.atProvider.name (lookup lookups.network.data 'dbSubnetGroupName')}}
          vpcSecurityGroupIds: "{{optional (lookup lookups.network.data 'securityGroupIds')}}"
          dbClusterParameterGroupName:
            $if: "{{present claim.spec.parameters.settings}}"
            $then: "{{get (lookup resources.settings claim.spec.parameters.version) 'status.atProvider.name'}}"
            $else: "default.aurora-postgresql{{claim.spec.parameters.version}}"
          databaseName: {$if: *asMaster, $then: app}
          password:
            $if: *asMaster
            $then:
              rotateEvery: "{{optional claim.spec.parameters.rotation.every}}"
              secretRef: "{{optional claim.spec.parameters.passwordSecretRef}}"
              resetAdopted: {$if: "{{and (lookup claim.spec.adopt 'cluster') claim.spec.parameters.rotation}}", $then: true}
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

  - name: writer
    template: &member
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBInstance
      spec:
        providerConfigRef: *config
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          tags: *tags
          engine: aurora-postgresql
          dbClusterIdentifier: "{{resources.cluster.status.atProvider.identifier}}"
          instanceClass: "{{lookup values.classes claim.spec.parameters.size}}"
          publiclyAccessible: false
          preferredMaintenanceWindow: *window
          applyImmediately: "{{claim.spec.parameters.applyImmediately}}"

  # A reader is also the standby.
  - name: readers
    forEach: "{{range (max claim.spec.parameters.replicas (if claim.spec.parameters.highAvailability 1 0))}}"
    key: "{{string item}}"
    dependsOn: [writer]
    stateful: false
    template: *member

  # The application gets a role of its own. `part-of` leaves it and its data in place for the final snapshot.
  - name: auroraServer
    when: &ownRole "{{and (not (lookup claim.spec.adopt 'cluster')) (default (lookup lookups.network.data 'applicationRole') true)}}"
    dependsOn: [writer]
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: ProviderConfig
      spec:
        connectionSecretRef: {name: "{{resources.cluster.spec.writeConnectionSecretToRef.name}}"}
        caBundle: "{{lookups.network.data.caBundle}}"

  - name: auroraRole
    when: *ownRole
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: Role
      metadata:
        annotations:
          corbel.dev/part-of: "{{resources.cluster.status.atProvider.resourceId}}"
          corbel.dev/rotate-password: "{{optional claim.spec.parameters.rotation.request}}"
      spec:
        providerConfigRef: {kind: ProviderConfig, name: "{{resources.auroraServer.metadata.name}}"}
        forProvider:
          name: app
          database: app
          password:
            rotateEvery: "{{optional claim.spec.parameters.rotation.every}}"

  - name: auroraDatabase
    when: *ownRole
    template:
      apiVersion: postgres.corbel.dev/v1alpha1
      kind: Database
      metadata:
        annotations:
          corbel.dev/part-of: "{{resources.cluster.status.atProvider.resourceId}}"
      spec:
        providerConfigRef: {kind: ProviderConfig, name: "{{resources.auroraServer.metadata.name}}"}
        forProvider:
          name: app
          owner: "{{resources.auroraRole.status.atProvider.name}}"

  connectionDetails:
    host: "{{default connections.auroraRole.host connections.cluster.host}}"
    port: "{{default connections.auroraRole.port connections.cluster.port}}"
    username: "{{default connections.auroraRole.username connections.cluster.username}}"
    password:
      $if: >-
        {{require (or (not (lookup claim.spec.adopt 'cluster')) claim.spec.parameters.passwordSecretRef
        claim.spec.parameters.rotation (not claim.status.identifier) (lookup connections.cluster 'password'))
        'the master password of the adopted database is unknown: name a Secret that holds it in '
        'spec.parameters.passwordSecretRef, or have it replaced by setting spec.parameters.rotation.request'}}
      $then: "{{default connections.auroraRole.password connections.cluster.password}}"
    database: "{{default resources.auroraDatabase.status.atProvider.name connections.cluster.database}}"
    uri: "{{first (split (default connections.auroraRole.uri connections.cluster.uri) '?')}}?sslmode=require"
    ca.crt: "{{optional (lookup lookups.network.data 'caBundle')}}"
  status:
    endpoint: "{{resources.cluster.status.atProvider.address}}"
    version: "{{resources.cluster.status.atProvider.engineVersion}}"
    identifier: "{{resources.cluster.status.atProvider.identifier}}"
    finalSnapshot: "{{resources.cluster.status.atProvider.finalSnapshotIdentifier}}"
    readEndpoints: "{{if claim.spec.parameters.replicas (list resources.cluster.status.atProvider.readerAddress) (list)}}"
