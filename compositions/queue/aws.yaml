apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: queue-aws
  labels: {provider: aws}
spec:
  compositeTypeRef: {apiVersion: messaging.example.org/v1alpha1, kind: Queue}
  resources:
  - name: deadLetters
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: Queue
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          fifo: "{{claim.spec.parameters.fifo}}"
          messageRetentionSeconds: 1209600

  - name: queue
    template:
      apiVersion: aws.corbel.dev/v1alpha1
      kind: Queue
      spec:
        forProvider:
          region: "{{claim.spec.parameters.region}}"
          fifo: "{{claim.spec.parameters.fifo}}"
          visibilityTimeoutSeconds: "{{claim.spec.parameters.visibilityTimeoutSeconds}}"
          messageRetentionSeconds: "{{mul claim.spec.parameters.retentionDays 86400}}"
          deadLetter:
            queueName: "{{resources.deadLetters.status.atProvider.name}}"
            maxReceiveCount: "{{claim.spec.parameters.maxAttempts}}"

  connectionDetails:
    url: "{{resources.queue.status.atProvider.url}}"
    arn: "{{resources.queue.status.atProvider.arn}}"
    region: "{{claim.spec.parameters.region}}"
    deadLetterUrl: "{{resources.deadLetters.status.atProvider.url}}"
  status:
    url: "{{resources.queue.status.atProvider.url}}"
    arn: "{{resources.queue.status.atProvider.arn}}"
    deadLetterUrl: "{{resources.deadLetters.status.atProvider.url}}"
