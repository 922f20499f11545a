apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: preview-db, namespace: payments}
spec:
  compositionSelector: {matchLabels: {provider: in-cluster}}
  parameters:
    size: small
    region: us-east-1
    settings: {max_connections: "50"}
  writeConnectionSecretToRef: {name: preview-db-connection}
