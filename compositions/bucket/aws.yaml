apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: bucket-aws
  labels: {provider: aws}
spec:
  compositeTypeRef: {apiVersion: storage.example.org/v1alpha1, kind: Bucket}
  resources:
  - name: bucket
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: Bucket
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          blockPublicAccess: true
          kmsKeyId:
            $if: &hasKey "{{default claim.spec.parameters.dedicatedKey false}}"
            $then: "{{resources.key.status.atProvider.arn}}"
          versioning: "{{claim.spec.parameters.versioning}}"
          deleteContents: "{{claim.spec.parameters.deleteContents}}"
          lifecycleRules:
          - abortUploadsAfterDays: 7
            expireAfterDays: "{{optional claim.spec.parameters.expireAfterDays}}"
            # Under versioning, an object that expires only becomes an earlier version.
            expireVersionsAfterDays: >-
              {{optional (default claim.spec.parameters.keepVersionsDays claim.spec.parameters.expireAfterDays)}}

  # Only this needs the OpenTofu provider aws.
  - name: key
    when: *hasKey
    template:
      apiVersion: aws.tofu.corbel.dev/v1alpha1
      kind: KmsKey
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          description: "Encrypts the bucket {{claim.metadata.namespace}}/{{claim.metadata.name}}"
          enableKeyRotation: true
          deletionWindowInDays: 30

  connectionDetails:
    name: "{{resources.bucket.status.atProvider.name}}"
    arn: "{{resources.bucket.status.atProvider.arn}}"
    region: "{{claim.spec.parameters.region}}"
  status:
    name: "{{resources.bucket.status.atProvider.name}}"
    arn: "{{resources.bucket.status.atProvider.arn}}"
    keyArn: "{{resources.key.status.atProvider.arn}}"
