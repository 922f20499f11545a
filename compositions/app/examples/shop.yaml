apiVersion: platform.example.com/v1
kind: App
metadata: {name: shop, namespace: payments}
spec:
  image: shop:1.0
  replicas: {min: 2, max: 10}
  http: {port: 3000, publicHost: shop.example.com}
  env: {LOG_LEVEL: info}
  database: {name: shop-db, class: in-cluster}
  migration: {command: [shop, migrate]}
