apiVersion: storage.example.org/v1alpha1
kind: Bucket
metadata: {name: reports, namespace: payments}
spec:
  compositionSelector: {matchLabels: {provider: google}}
  parameters: {region: us-central1, expireAfterDays: 90}
  writeConnectionSecretToRef: {name: reports-bucket}
