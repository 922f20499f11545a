apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: orders-db, namespace: payments}
spec:
  parameters:
    size: medium
    region: us-east-1
    version: "17"
    storageGB: 100
    highAvailability: true
    replicas: 1
    settings: {log_min_duration_statement: "500"}
    rotation: {every: 30d}
    deletionProtection: true
  writeConnectionSecretToRef: {name: orders-db-connection}
