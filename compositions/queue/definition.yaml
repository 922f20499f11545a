apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: queues.messaging.example.org
spec:
  group: messaging.example.org
  names: {kind: Queue, plural: queues}
  defaultCompositionRef:
    name: queue-aws
  connectionSecretKeys: [url, arn, region, deadLetterUrl]
  versions:
  - name: v1alpha1
    served: true
    referenceable: true
    additionalPrinterColumns:
    - {name: URL, type: string, jsonPath: .status.url, priority: 1}
    schema:
      openAPIV3Schema:
        type: object
        description: An encrypted message queue, with a second one for messages that keep failing.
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
                    description: Where the queue is, such as us-east-1.
                    example: us-east-1
                    type: string
                    maxLength: 32
                    pattern: ^[a-z]+(-[a-z]+)+-[0-9]+$
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: a queue cannot move to another region}
                  fifo:
                    description: Keeps messages in order, and drops duplicates.
                    type: boolean
                    default: false
                    x-kubernetes-validations:
                    - {rule: self == oldSelf, message: a queue cannot become FIFO or stop being so}
                  visibilityTimeoutSeconds:
                    description: How long a receiver has for a message before another gets it.
                    type: integer
                    minimum: 0
                    maximum: 43200
                    default: 30
                  retentionDays:
                    description: How long a message is kept. The dead-letter queue keeps one until it is 14 days old.
                    type: integer
                    minimum: 1
                    maximum: 14
                    default: 4
                  maxAttempts:
                    description: How often a message is received before it goes to the dead-letter queue.
                    type: integer
                    minimum: 1
                    maximum: 1000
                    default: 5
          status:
            type: object
            properties:
              url:
                description: The queue's URL.
                type: string
              arn:
                description: The queue's ARN, for an IAM policy.
                type: string
              deadLetterUrl:
                description: The URL of the dead-letter queue.
                type: string
