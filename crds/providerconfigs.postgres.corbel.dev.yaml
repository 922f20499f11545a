apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.postgres.corbel.dev
spec:
  group: postgres.corbel.dev
  names:
    kind: ProviderConfig
    categories:
    - corbel
    - postgres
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
              allowPrivilegedRoles:
                default: false
                description: Lets a Role have `createDatabase` and `createRole`.
                type: boolean
              allowedExtensions:
                default: []
                description: Extensions that may be installed although PostgreSQL does not call them trusted.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: "^[^\\x00]*$"
                  type: string
                type: array
              allowedNamespaces:
                description: The namespaces whose resources may use this config; all, if omitted.
                items:
                  type: string
                nullable: true
                type: array
              caBundle:
                description: The authorities to trust, as PEM. If omitted, the Secret's `ca.crt`, or else the system's.
                nullable: true
                type: string
              connectionSecretRef:
                description: |-
                  A Secret with the keys `host`, `username` and `password`, and perhaps `port`, `database` and `ca.crt`. The user
                  needs CREATEROLE, CREATEDB and pg_signal_backend.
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
              grantableRoles:
                default: []
                description: Roles outside its namespace that a Role may be a member of, such as `pg_monitor`.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: "^[^\\x00]*$"
                  type: string
                type: array
              maxConnections:
                description: The most connections that this config holds open; 4, if omitted.
                format: uint8
                maximum: 255.0
                minimum: 1.0
                nullable: true
                type: integer
              sslMode:
                description: "`verify-full`, the default, checks the server's certificate and name. `disable` uses no TLS."
                enum:
                - verify-full
                - disable
                - null
                nullable: true
                type: string
            required:
            - connectionSecretRef
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
