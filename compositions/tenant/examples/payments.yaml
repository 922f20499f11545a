apiVersion: platform.example.com/v1
kind: Tenant
metadata: {name: payments}
spec:
  size: medium
  admins: [payments-leads]
  developers: [payments]
  allowIngressFrom: [ingress]
  allowEgressTo: [10.0.0.0/16]
