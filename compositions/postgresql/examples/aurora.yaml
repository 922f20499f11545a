apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: ledger-db, namespace: payments}
spec:
  parameters: {size: small, region: us-east-1, highAvailability: true}
  compositionSelector: {matchLabels: {provider: aws-aurora}}
  writeConnectionSecretToRef: {name: ledger-db-connection}
