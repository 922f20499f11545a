name: a bucket is private and versioned, and keeps its objects
claim: examples/uploads.yaml
expect:
  resources:
    bucket:
      spec:
        forProvider:
          blockPublicAccess: true
          versioning: true
          deleteContents: false
          lifecycleRules: [{expireVersionsAfterDays: 30, expireAfterDays: null}]
  ready: false
---
name: the Secret and the status name the bucket
claim: examples/uploads.yaml
observed:
  bucket: {status: {atProvider: {name: uploads-1, arn: "arn:aws:s3:::uploads-1"}}}
expect:
  connectionDetails: {name: uploads-1, arn: "arn:aws:s3:::uploads-1", region: eu-west-1}
  status: {name: uploads-1}
  ready: true
---
name: an object that expires is not kept for ever as an earlier version
claim:
  apiVersion: storage.example.org/v1alpha1
  kind: Bucket
  metadata: {name: logs}
  spec: {parameters: {region: us-east-1, expireAfterDays: 30}}
expect:
  resources:
    bucket: {spec: {forProvider: {lifecycleRules: [{expireAfterDays: 30, expireVersionsAfterDays: 30}]}}}
---
name: a dedicated key comes first, and encrypts the bucket
claim:
  apiVersion: storage.example.org/v1alpha1
  kind: Bucket
  metadata: {name: cards}
  spec: {parameters: {region: us-east-1, dedicatedKey: true}}
observed:
  key: {status: {atProvider: {arn: "arn:aws:kms:us-east-1:1:key/k"}}}
expect:
  resources:
    key: {spec: {forProvider: {enableKeyRotation: true}}}
    bucket: {spec: {forProvider: {kmsKeyId: "arn:aws:kms:us-east-1:1:key/k"}}}
  status: {keyArn: "arn:aws:kms:us-east-1:1:key/k"}
