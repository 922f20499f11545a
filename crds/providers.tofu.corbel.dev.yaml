apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.tofu.corbel.dev
spec:
  group: tofu.corbel.dev
  names:
    kind: Provider
    categories:
    - corbel
    plural: providers
    singular: provider
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Ready
      jsonPath: ".status.conditions[?(@.type=='Ready')].status"
      type: string
    - name: Source
      jsonPath: ".spec.source"
      type: string
    - name: Installed
      jsonPath: ".status.installed.version"
      type: string
    - name: Age
      jsonPath: ".metadata.creationTimestamp"
      type: date
    schema:
      openAPIV3Schema:
        description: An OpenTofu provider, and the kinds that are made from it.
        properties:
          spec:
            description: An OpenTofu provider, and the kinds that are made from it.
            properties:
              checksums:
                description: |-
                  The package must have one of these `h1:` or `zh:` hashes, as `.terraform.lock.hcl` lists them. If omitted, the
                  hash of the first download is pinned in the status.
                items:
                  pattern: "^(h1:[A-Za-z0-9+/]{43}=|zh:[0-9a-f]{64})$"
                  type: string
                maxItems: 64
                type: array
              from:
                description: Where to get it, in place of the registry.
                nullable: true
                oneOf:
                - required:
                  - mirror
                - required:
                  - oci
                - required:
                  - folder
                properties:
                  folder:
                    description: A folder on the controller's disk, laid out as `tofu providers mirror` does, packed or not.
                    type: string
                  mirror:
                    description: The URL of a network mirror.
                    type: string
                  oci:
                    description: An OCI repository, as `HOST/PATH`, whose tags are the versions.
                    type: string
                type: object
              kinds:
                default: []
                description: The resource types that get a CRD, such as `aws_iam_role`.
                items:
                  type: string
                type: array
              marksIn:
                description: |-
                  The map, such as `tags` or `labels`, in which resources carry their owner's mark. It is known for AWS, Google
                  and Azure.
                nullable: true
                type: string
              source:
                description: "`NAMESPACE/TYPE` in OpenTofu's registry, or `HOST/NAMESPACE/TYPE` in another."
                maxLength: 253
                pattern: "^([A-Za-z0-9][-.:A-Za-z0-9]*/)?[A-Za-z0-9][-_A-Za-z0-9]*/[A-Za-z0-9][-A-Za-z0-9]*$"
                type: string
              version:
                description: An exact version, such as `6.46.0`.
                maxLength: 64
                pattern: "^[0-9]+\\.[0-9]+\\.[0-9]+([-+][-+.A-Za-z0-9]+)?$"
                type: string
            required:
            - source
            - version
            type: object
          status:
            default:
              observedGeneration: -1
            description: What is installed.
            properties:
              conditions:
                description: "`Ready`, `Synced`, and at most one of `Reconciling` and `Stalled`."
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      default: ""
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      default: ""
                      description: Why, in one word for programs.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: "`Ready`, `Synced`, `Reconciling` or `Stalled`."
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              installed:
                description: The release that serves the kinds. It stays while an upgrade is held or fails.
                nullable: true
                properties:
                  checksum:
                    description: The `h1:` hash.
                    type: string
                  from:
                    description: Where to get it, in place of the registry.
                    nullable: true
                    oneOf:
                    - required:
                      - mirror
                    - required:
                      - oci
                    - required:
                      - folder
                    properties:
                      folder:
                        description: A folder on the controller's disk, laid out as `tofu providers mirror` does, packed or not.
                        type: string
                      mirror:
                        description: The URL of a network mirror.
                        type: string
                      oci:
                        description: An OCI repository, as `HOST/PATH`, whose tags are the versions.
                        type: string
                    type: object
                  platform:
                    description: The platform that the hash is for, such as `linux_amd64`.
                    type: string
                  source:
                    description: "`NAMESPACE/TYPE` in OpenTofu's registry, or `HOST/NAMESPACE/TYPE` in another."
                    maxLength: 253
                    pattern: "^([A-Za-z0-9][-.:A-Za-z0-9]*/)?[A-Za-z0-9][-_A-Za-z0-9]*/[A-Za-z0-9][-A-Za-z0-9]*$"
                    type: string
                  version:
                    description: An exact version, such as `6.46.0`.
                    maxLength: 64
                    pattern: "^[0-9]+\\.[0-9]+\\.[0-9]+([-+][-+.A-Za-z0-9]+)?$"
                    type: string
                required:
                - checksum
                - platform
                - source
                - version
                type: object
              observedGeneration:
                default: 0
                description: The generation that the conditions describe; -1 until a controller has seen the object.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Provider
        type: object
        x-kubernetes-validations:
        - message: "the name is part of an API group: up to 40 lower-case letters, digits and hyphens"
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
