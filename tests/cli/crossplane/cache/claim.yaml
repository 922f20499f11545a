apiVersion: example.org/v1
kind: Cache
metadata:
  name: sessions
  namespace: shop
spec:
  region: north
