apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: payments-db, namespace: payments}
spec:
  parameters: {size: small, region: us-east-1}
  writeConnectionSecretToRef: {name: payments-db-connection}
