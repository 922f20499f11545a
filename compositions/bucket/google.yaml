# A bucket in Google Cloud Storage. It needs the OpenTofu provider google.
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: bucket-google
  labels: {provider: google}
spec:
  compositeTypeRef: {apiVersion: storage.example.org/v1alpha1, kind: Bucket}
  resources:
  - name: bucket
    when: "{{require (not claim.spec.parameters.dedicatedKey) 'dedicatedKey is only for buckets on AWS'}}"
    template:
      apiVersion: google.tofu.corbel.dev/v1alpha1
      kind: StorageBucket
      spec:
        forProvider:
          name: "{{childName 'bucket'}}"
          location: "{{upper claim.spec.parameters.region}}"
          uniformBucketLevelAccess: true
          publicAccessPrevention: enforced
          versioning: {enabled: "{{claim.spec.parameters.versioning}}"}
          forceDestroy: "{{claim.spec.parameters.deleteContents}}"
          lifecycleRule:
          - {action: {type: AbortIncompleteMultipartUpload}, condition: {age: 7}}
          - $if: "{{present claim.spec.parameters.expireAfterDays}}"
            action: {type: Delete}
            condition: {age: "{{claim.spec.parameters.expireAfterDays}}", withState: LIVE}
          - $if: "{{present (default claim.spec.parameters.keepVersionsDays claim.spec.parameters.expireAfterDays)}}"
            action: {type: Delete}
            condition:
              daysSinceNoncurrentTime: >-
                {{default claim.spec.parameters.keepVersionsDays claim.spec.parameters.expireAfterDays}}

  connectionDetails:
    name: &name "{{resources.bucket.status.atProvider.name}}"
    arn: &resource "//storage.googleapis.com/projects/_/buckets/{{resources.bucket.status.atProvider.name}}"
    region: "{{claim.spec.parameters.region}}"
  status: {name: *name, arn: *resource}
