apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata:
  name: tenants.platform.example.com
spec:
  group: platform.example.com
  names: {kind: Tenant, plural: tenants}
  scope: Cluster
  defaultCompositionRef: {name: tenant}
  versions:
  - name: v1
    served: true
    referenceable: true
    additionalPrinterColumns:
    - {name: Size, type: string, jsonPath: .spec.size}
    schema:
      openAPIV3Schema:
        type: object
        description: A team's namespace, which has the Tenant's name, with access, a quota and a closed network.
        x-kubernetes-validations:
        - rule: self.metadata.name.size() <= 63 && !self.metadata.name.contains('.')
          message: the name becomes a namespace's, so it has at most 63 characters and no dot
        properties:
          spec:
            type: object
            default: {}
            properties:
              size:
                description: How much the namespace may use in all.
                type: string
                enum: [small, medium, large]
                default: small
              podSecurity:
                description: The Pod Security Standard that the namespace enforces.
                type: string
                enum: [baseline, restricted]
                default: baseline
              admins: &groups
                description: Groups that may do anything in the namespace, and grant that to others.
                type: array
                maxItems: 50
                x-kubernetes-list-type: set
                items: {type: string, minLength: 1, maxLength: 253}
              developers:
                <<: *groups
                description: Groups that may run workloads, make claims and read Secrets.
              viewers:
                <<: *groups
                description: Groups that may read workloads, but not Secrets.
              allowIngressFrom:
                description: Other namespaces whose pods may connect, such as the ingress controller's.
                type: array
                maxItems: 50
                items: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
              allowEgressTo:
                description: Networks that pods may connect to, such as the subnets of their databases.
                type: array
                maxItems: 50
                items: {type: string, format: cidr}
          status:
            type: object
            properties:
              namespace:
                description: The namespace, once it exists.
                type: string
