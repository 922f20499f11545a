apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: store}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: Store}
  lookups:
    region: {apiVersion: corbel.dev/v1alpha1, kind: EnvironmentConfig, name: "{{claim.spec.region}}"}
  resources:
  - name: service
    template:
      apiVersion: v1
      kind: Service
      spec:
        ports: [{port: "{{claim.spec.port}}"}]
  - name: settings
    template:
      apiVersion: v1
      kind: ConfigMap
      data:
        size: "{{claim.spec.size}}"
        zone: "{{lookups.region.data.zone}}"
        url: "http://{{resources.service.spec.clusterIP}}/"
  - name: user
    forEach: "{{claim.spec.users}}"
    key: "{{item}}"
    template:
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: "{{item}}"}
  connectionDetails:
    password: '{{generateSecret "password" 24}}'
  status:
    address: "{{resources.service.spec.clusterIP}}"
