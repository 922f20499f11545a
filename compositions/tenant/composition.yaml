apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: tenant
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1, kind: Tenant}
  values:
    quotas:
      small: {requests.cpu: "4", requests.memory: 16Gi, requests.storage: 200Gi, pods: "50"}
      medium: {requests.cpu: "16", requests.memory: 64Gi, requests.storage: 1Ti, pods: "200"}
      large: {requests.cpu: "64", requests.memory: 256Gi, requests.storage: 4Ti, pods: "1000"}
    roles: {admins: admin, developers: edit, viewers: view}
  resources:
  - name: namespace
    stateful: true
    template:
      apiVersion: v1
      kind: Namespace
      metadata:
        name: "{{claim.metadata.name}}"
        labels: {pod-security.kubernetes.io/enforce: "{{claim.spec.podSecurity}}"}

  - name: quota
    template:
      apiVersion: v1
      kind: ResourceQuota
      metadata: {name: tenant, namespace: &namespace "{{resources.namespace.metadata.name}}"}
      spec: {hard: "{{lookup values.quotas claim.spec.size}}"}

  # A quota refuses pods without requests. There is no default limit, since a larger request would then be refused.
  - name: limits
    template:
      apiVersion: v1
      kind: LimitRange
      metadata: {name: tenant, namespace: *namespace}
      spec:
        limits:
        - {type: Container, defaultRequest: {cpu: 100m, memory: 128Mi}}
        - {type: PersistentVolumeClaim, max: {storage: "{{lookup values.quotas claim.spec.size 'requests.storage'}}"}}

  # Stateful, so that a namespace which is orphaned stays closed.
  - name: deny
    stateful: true
    template:
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: default-deny, namespace: *namespace}
      spec: {podSelector: {}, policyTypes: [Ingress, Egress]}

  - name: allow
    stateful: true
    template:
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: tenant, namespace: *namespace}
      spec:
        podSelector: {}
        policyTypes: [Ingress, Egress]
        ingress:
        - from:
          - podSelector: {}
          - $each: "{{optional claim.spec.allowIngressFrom}}"
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "{{item}}"}}
        egress:
        - to:
          - podSelector: {}
          - $each: "{{optional claim.spec.allowEgressTo}}"
            ipBlock: {cidr: "{{item}}"}
        - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
          ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]

  - name: access
    forEach: "{{values.roles}}"
    when: "{{lookup claim.spec index}}"
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: "tenant-{{index}}", namespace: *namespace}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{item}}"}
      subjects:
      - $each: "{{lookup claim.spec index}}"
        $as: group
        $do: &subject {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "{{group}}"}

  - name: claims
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: tenant-claims, namespace: *namespace}
      rules:
      - apiGroups: [platform.example.com, database.example.org, storage.example.org, messaging.example.org]
        resources: [apps, apps/scale, postgresqlinstances, buckets, queues]
        verbs: [get, list, watch, create, update, patch, delete]

  - name: claimants
    when: "{{or claim.spec.admins claim.spec.developers}}"
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: tenant-claims, namespace: *namespace}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{resources.claims.metadata.name}}"}
      subjects:
      - $each: "{{unique (concat (optional claim.spec.admins) (optional claim.spec.developers))}}"
        $as: group
        $do: *subject

  status:
    namespace: *namespace
