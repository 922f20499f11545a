apiVersion: aws.corbel.dev/v1alpha1
kind: ClusterProviderConfig
metadata:
  name: default
spec:
  credentials: {source: Default}
---
# Replace these with your network's.
apiVersion: corbel.dev/v1alpha1
kind: EnvironmentConfig
metadata:
  name: aws-us-east-1
data:
  vpcId: vpc-0123456789abcdef0
  subnetIds: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]
  securityGroupIds: [sg-0123456789abcdef0]
  # With RDS's certificates in `caBundle` in place of this, applications get a role of their own, not the master's.
  applicationRole: false
