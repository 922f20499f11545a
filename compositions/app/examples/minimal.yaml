apiVersion: platform.example.com/v1
kind: App
metadata: {name: hello, namespace: payments}
spec:
  image: hello:1.0
