apiVersion: platform.example.com/v1
kind: App
metadata: {name: store, namespace: payments}
spec:
  image: store:1.0
  http: {publicHost: store.apps.example.com}
  buckets: [{name: uploads}, {name: card-scans, dedicatedKey: true}]
  queues: [{name: orders}]
  cache: {}
