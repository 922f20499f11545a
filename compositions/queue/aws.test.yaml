name: the queue waits for its dead-letter queue
claim: examples/orders.yaml
expect:
  resources:
    deadLetters: {spec: {forProvider: {fifo: false, messageRetentionSeconds: 1209600}}}
  waiting: {queue: deadLetters}
---
name: messages that keep failing go to the dead-letter queue
claim: examples/orders.yaml
observed:
  deadLetters: {status: {atProvider: {name: dead, url: "https://sqs.example.org/dead"}}}
  queue: {status: {atProvider: {url: "https://sqs.example.org/orders", arn: "arn:orders"}}}
expect:
  resources:
    queue:
      spec:
        forProvider: {messageRetentionSeconds: 345600, deadLetter: {queueName: dead, maxReceiveCount: 3}}
  connectionDetails: {url: "https://sqs.example.org/orders", deadLetterUrl: "https://sqs.example.org/dead"}
  ready: true
