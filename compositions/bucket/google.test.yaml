name: a bucket is private and versioned, and its objects expire as on AWS
claim: examples/google.yaml
observed:
  bucket: {status: {atProvider: {name: reports-1}}}
expect:
  resources:
    bucket:
      spec:
        forProvider:
          location: US-CENTRAL1
          publicAccessPrevention: enforced
          versioning: {enabled: true}
          forceDestroy: false
          lifecycleRule:
          - {action: {type: AbortIncompleteMultipartUpload}}
          - {condition: {age: 90, withState: LIVE}}
          - {condition: {daysSinceNoncurrentTime: 90}}
  connectionDetails: {name: reports-1, region: us-central1}
  ready: true
---
name: a dedicated key is refused rather than left out
claim:
  apiVersion: storage.example.org/v1alpha1
  kind: Bucket
  metadata: {name: reports}
  spec: {compositionRef: {name: bucket-google}, parameters: {region: us-central1, dedicatedKey: true}}
expect:
  error: dedicatedKey is only for buckets on AWS
