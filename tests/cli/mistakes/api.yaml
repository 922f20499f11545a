# The kinds that the cases of this folder are checked against.
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: things.example.org}
spec:
  group: example.org
  names: {kind: Thing, plural: things}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [name, size, zones, ports]
            properties:
              name: {type: string}
              size: {type: string, enum: [small, medium, large]}
              count: {type: integer, default: 1}
              ratio: {type: number, default: 0.5}
              public: {type: boolean, default: false}
              host: {type: string}
              alias: {type: string}
              limit: {type: integer}
              tier: {type: string, enum: [gold, silver]}
              zones: {type: array, items: {type: string}}
              extras: {type: array, items: {type: string}}
              tags: {type: object, additionalProperties: {type: string}, default: {}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {}}
              ports:
                type: array
                items:
                  type: object
                  required: [name, port]
                  properties: {name: {type: string}, port: {type: integer}, path: {type: string}}
              backup:
                type: object
                required: [days]
                properties: {days: {type: integer}, hour: {type: integer, default: 3}}
              source:
                type: object
                default: {url: none}
                properties: {url: {type: string}, file: {type: string}}
                x-kubernetes-validations: [{rule: has(self.url) != has(self.file)}]
          status:
            type: object
            properties:
              address: {type: string}
              replicas: {type: integer}
---
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: logins.example.org}
spec:
  group: example.org
  names: {kind: Login, plural: logins}
  scope: Cluster
  connectionSecretKeys: [username, password]
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {user: {type: string}}}
---
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: anys.example.org}
spec:
  group: example.org
  names: {kind: Any, plural: anys}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
