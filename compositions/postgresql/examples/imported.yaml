# An instance that exists already. The provider config must have allowAdoption.
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: legacy, namespace: payments}
spec:
  adopt: {instance: legacy-prod}
  parameters:
    size: medium
    region: us-east-1
    passwordSecretRef: {name: legacy-master}
  writeConnectionSecretToRef: {name: legacy-connection}
