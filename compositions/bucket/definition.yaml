apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: buckets.storage.example.org
spec:
  group: storage.example.org
  names: {kind: Bucket, plural: buckets}
  defaultCompositionRef:
    name: bucket-aws
  connectionSecretKeys: [name, arn, region]
  versions:
  - name: v1alpha1
    served: true
    referenceable: true
    additionalPrinterColumns:
    - {name: Bucket, type: string, jsonPath: .status.name}
    schema:
      openAPIV3Schema:
        type: object
        description: Private, encrypted storage for objects.
        required: [spec]
        properties:
          spec:
            type: object
            required: [parameters]
            properties:
              parameters:
                type: object
                required: [region]
                properties:
                  region:
                    description: Where the objects are kept, such as us-east-1, or us-central1 on Google Cloud.
                    example: us-east-1
                    type: string
                    maxLength: 32
                    pattern: ^[a-z]+(-[a-z]+)+-?[0-9]+$
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: a bucket cannot move to another region}
                  versioning:
                    description: Keeps what is overwritten or deleted.
                    type: boolean
                    default: true
                  keepVersionsDays:
                    description: Deletes what was overwritten, deleted or expired after this many days; expireAfterDays, if omitted.
                    type: integer
                    minimum: 1
                    maximum: 36500
                  expireAfterDays:
                    description: Deletes each object this many days after it was written; never, if omitted.
                    type: integer
                    minimum: 1
                    maximum: 36500
                  dedicatedKey:
                    description: Encrypts new objects with a KMS key of the bucket's own, on AWS.
                    type: boolean
                  deleteContents:
                    description: Lets deleting the claim destroy the objects. Otherwise that waits until there are none.
                    type: boolean
                    default: false
          status:
            type: object
            properties:
              name:
                description: The bucket's name in the cloud.
                type: string
              arn:
                description: The bucket's ARN, or its resource name on Google Cloud, for an IAM policy.
                type: string
              keyArn:
                description: The ARN of its dedicated key.
                type: string
