# What the AWS compositions look up, one for each region.
apiVersion: corbel.dev/v1alpha1
kind: EnvironmentConfig
metadata: {name: aws-us-east-1}
data:
  subnetIds: [subnet-0a, subnet-0b]
  securityGroupIds: [sg-0a]
  caBundle: the content of https://truststore.pki.rds.amazonaws.com/us-east-1/us-east-1-bundle.pem
  # For an App's role and its cache.
  oidcProviderArn: arn:aws:iam::111122223333:oidc-provider/oidc.eks.us-east-1.amazonaws.com/id/EXAMPLE
  cacheSecurityGroupIds: [sg-0b]
