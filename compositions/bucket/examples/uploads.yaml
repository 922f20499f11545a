apiVersion: storage.example.org/v1alpha1
kind: Bucket
metadata: {name: uploads, namespace: payments}
spec:
  parameters: {region: eu-west-1, keepVersionsDays: 30}
  writeConnectionSecretToRef: {name: uploads-bucket}
