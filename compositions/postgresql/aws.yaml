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
    network: {apiVersion: corbel.dev/v1alpha1, kind: EnvironmentConfig, name: "aws-{{claim.spec.parameters.region}}"}
  resources:
  - name: subnets
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBSubnetGroup
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          subnetIds: "{{lookups.network.data.subnetIds}}"

  # A group serves one major version, so an upgrade makes a new one.
  - name: settings
    when: "{{present claim.spec.parameters.settings}}"
    forEach: "{{list claim.spec.parameters.version}}"
    key: "{{item}}"
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBParameterGroup
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          family: "postgres{{item}}"
          parameters: "{{claim.spec.parameters.settings}}"

  - name: instance
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: DBInstance
      metadata:
        annotations:
          corbel.dev/rotate-password: "{{optional claim.spec.parameters.rotation.request}}"
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          engine: postgres
          engineVersion: "{{claim.spec.parameters.version}}"
          allowMajorVersionUpgrade: true
          instanceClass: "{{lookup values.classes claim.spec.parameters.size}}"
          allocatedStorage: "{{claim.spec.parameters.storageGB}}"
          storageEncrypted: true
          multiAZ: "{{claim.spec.parameters.highAvailability}}"
          dbSubnetGroupName: "{{resources.subnets.status.atProvider.name}}"
          vpcSecurityGroupIds: &securityGroups "{{optional (lookup lookups.network.data 'securityGroupIds')}}"
          publiclyAccessible: false
          dbParameterGroupName:
            $if: "{{present claim.spec.parameters.settings}}"
            $then: "{{first (pluck (values resources.settings) 'status.atProvider.name')}}"
            $else: "default.postgres{{claim.spec.parameters.version}}"
          dbName: app
          password:
            rotateEvery: "{{optional claim.spec.parameters.rotation.every}}"
          backupRetentionPeriod: 7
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
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          replicaOf: "{{resources.instance.status.atProvider.identifier}}"
          instanceClass: "{{lookup values.classes claim.spec.parameters.size}}"
          allocatedStorage: "{{claim.spec.parameters.storageGB}}"
          vpcSecurityGroupIds: *securityGroups
          publiclyAccessible: false
          applyImmediately: "{{claim.spec.parameters.applyImmediately}}"

  connectionDetails:
    host: "{{connections.instance.host}}"
    port: "{{connections.instance.port}}"
    username: "{{connections.instance.username}}"
    password: "{{connections.instance.password}}"
    database: "{{connections.instance.database}}"
    uri: "{{connections.instance.uri}}"
  status:
    endpoint: "{{resources.instance.status.atProvider.address}}"
    version: "{{resources.instance.status.atProvider.engineVersion}}"
    identifier: "{{resources.instance.status.atProvider.identifier}}"
    finalSnapshot: "{{resources.instance.status.atProvider.finalSnapshotIdentifier}}"
    readEndpoints: "{{pluck (values resources.replicas) 'status.atProvider.address'}}"
