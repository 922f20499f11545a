apiVersion: messaging.example.org/v1alpha1
kind: Queue
metadata: {name: orders, namespace: payments}
spec:
  parameters: {region: us-east-1, maxAttempts: 3}
  writeConnectionSecretToRef: {name: orders-queue}
