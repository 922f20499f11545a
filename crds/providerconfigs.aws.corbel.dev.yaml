apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.aws.corbel.dev
spec:
  group: aws.corbel.dev
  names:
    kind: ProviderConfig
    categories:
    - corbel
    - aws
    plural: providerconfigs
    singular: providerconfig
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Credentials for one namespace's resources.
        properties:
          spec:
            description: How to reach the external system, and who may.
            properties:
              allowAdoption:
                default: false
                description: Lets an object take over an existing resource that no other object owns.
                type: boolean
              allowedNamespaces:
                description: The namespaces whose resources may use this config; all, if omitted.
                items:
                  type: string
                nullable: true
                type: array
              assumeRoles:
                description: Roles to assume, each with the credentials of the one before.
                items:
                  properties:
                    externalId:
                      description: The external id that the role's trust policy asks for.
                      nullable: true
                      type: string
                    roleArn:
                      description: The role's ARN.
                      pattern: "^arn:[a-z-]+:iam::[0-9]{12}:role/.+$"
                      type: string
                  required:
                  - roleArn
                  type: object
                maxItems: 4
                nullable: true
                type: array
              credentials:
                description: Where the first credentials come from.
                properties:
                  secretRef:
                    description: A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, if needed, `AWS_SESSION_TOKEN`.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Its namespace. A ClusterProviderConfig must give one, and a ProviderConfig can name only its own.
                        maxLength: 63
                        minLength: 1
                        nullable: true
                        type: string
                    required:
                    - name
                    type: object
                  source:
                    description: "`Default` is the controller's own identity: IRSA, Pod Identity, or the rest of the SDK's default chain."
                    enum:
                    - Default
                    - Secret
                    type: string
                required:
                - source
                type: object
                x-kubernetes-validations:
                - message: secretRef goes with the source Secret, and only with that
                  rule: "(self.source == 'Secret') == has(self.secretRef)"
              defaultTags:
                additionalProperties:
                  maxLength: 256
                  pattern: "^[\\p{L}\\p{Z}\\p{N}_.:/=+@-]*$"
                  type: string
                description: Tags for every resource, unless its spec has the same key. Even `{}` gives older ones the tags of their claim.
                maxProperties: 46
                nullable: true
                type: object
                x-kubernetes-validations:
                - message: a key has 1 to 128 characters
                  rule: self.all(k, k != '' && size(k) <= 128)
                - message: keys that start with aws:, rds:, corbel.dev/ are reserved
                  rule: self.all(k, !k.startsWith('aws:') && !k.startsWith('rds:') && !k.startsWith('corbel.dev/'))
              endpoint:
                description: The URL of every AWS service, for an emulator or a private endpoint.
                nullable: true
                pattern: "^https?://[^ ]+$"
                type: string
              requestsPerSecond:
                description: The most calls a second to one account and region, after a burst of ten seconds' worth; 10, if omitted.
                format: uint32
                maximum: 10000.0
                minimum: 1.0
                nullable: true
                type: integer
            required:
            - credentials
            type: object
            x-kubernetes-validations:
            - message: a ProviderConfig takes its credentials from a Secret, and sets neither endpoint nor requestsPerSecond; use a ClusterProviderConfig
              rule: self.credentials.source == 'Secret' && !has(self.endpoint) && !has(self.requestsPerSecond)
        required:
        - spec
        type: object
    served: true
    storage: true
