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
