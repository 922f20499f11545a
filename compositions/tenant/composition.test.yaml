name: everything waits for the namespace
claim: examples/payments.yaml
expect:
  resources:
    namespace: {metadata: {name: payments}}
  waiting: {quota: resources.namespace, deny: resources.namespace, "access[admins]": resources.namespace}
---
name: the team gets its access, its quota and the openings that it asked for
claim: examples/payments.yaml
observed: {namespace: {}, claims: {}}
expect:
  resources:
    quota: {metadata: {namespace: payments}, spec: {hard: {requests.cpu: "16"}}}
    access[admins]: {roleRef: {name: admin}, subjects: [{kind: Group, name: payments-leads}]}
    access[developers]: {roleRef: {name: edit}, subjects: [{name: payments}]}
    access[viewers]: null
    claimants: {subjects: [{name: payments-leads}, {name: payments}]}
    deny: {spec: {policyTypes: [Ingress, Egress], ingress: null, egress: null}}
    allow:
      spec:
        ingress:
        - from: [{podSelector: {}}, {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
        egress:
        - to: [{podSelector: {}}, {ipBlock: {cidr: 10.0.0.0/16}}]
        - ports: [{port: 53}, {port: 53}]
  status: {namespace: payments}
---
name: a name alone gives a closed namespace that nobody may enter
claim: {apiVersion: platform.example.com/v1, kind: Tenant, metadata: {name: empty}}
observed: {namespace: {}, claims: {}}
expect:
  resources:
    quota: {spec: {hard: {pods: "50"}}}
    allow: {spec: {ingress: [{from: [{podSelector: {}}]}]}}
    access[admins]: null
    claimants: null
---
name: the name must suit a namespace
claim: {apiVersion: platform.example.com/v1, kind: Tenant, metadata: {name: a.b}}
expect: {error: no dot}
