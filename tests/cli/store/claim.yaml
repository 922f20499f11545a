apiVersion: example.org/v1
kind: Store
metadata: {name: shop, namespace: team}
spec:
  region: north
  users: [ann]
  writeConnectionSecretToRef: {name: shop-connection}
