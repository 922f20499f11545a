apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: payments-db-restored, namespace: payments}
spec:
  parameters:
    size: small
    region: us-east-1
    # The status.finalSnapshot of the claim that was deleted.
    restoreFrom: {snapshot: payments-db-instance-final-0123456789ab}
  writeConnectionSecretToRef: {name: payments-db-restored-connection}
