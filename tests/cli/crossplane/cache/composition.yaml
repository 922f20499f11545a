apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: cache
  labels: {tier: standard}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XCache}
  writeConnectionSecretsToNamespace: platform
  environment:
    environmentConfigs:
    - ref: {name: defaults}
  resources:
  - name: network
    base:
      apiVersion: cloud.example.org/v1
      kind: Network
    patches:
    - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
    - {type: FromEnvironmentFieldPath, fromFieldPath: cidr, toFieldPath: spec.forProvider.cidr}
    - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.networkId}
  - name: server
    base:
      apiVersion: cloud.example.org/v1
      kind: Server
      spec:
        writeConnectionSecretToRef: {name: server, namespace: platform}
    patches:
    - fromFieldPath: spec.size
      toFieldPath: spec.forProvider.memory
      transforms:
      - {type: map, map: {small: 1, large: 16}}
    - fromFieldPath: status.networkId
      toFieldPath: spec.forProvider.network
      policy: {fromFieldPath: Required}
    connectionDetails:
    - {name: host, fromFieldPath: status.atProvider.host}
    - {fromConnectionSecretKey: password}
    - {fromConnectionSecretKey: adminPassword}
