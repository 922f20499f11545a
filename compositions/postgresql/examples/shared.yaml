apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: reports-db, namespace: payments}
spec:
  parameters: {size: small, region: us-east-1}
  compositionSelector: {matchLabels: {provider: shared}}
  writeConnectionSecretToRef: {name: reports-db-connection}
