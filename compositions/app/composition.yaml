apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: app
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1, kind: App}
  values:
    # The autoscaler measures load against the request.
    resources: {requests: {cpu: 100m, memory: 128Mi}}
    containerSecurity: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    podSecurity: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  lookups:
    namespace: {apiVersion: v1, kind: Namespace, name: "{{claim.metadata.namespace}}", optional: true}
  resources:
  - name: database
    when:
    - >-
      {{require (eq (default (lookup claim.spec.env 'PORT') (string claim.spec.http.port)) (string claim.spec.http.port))
      'PORT is the port that the Service reaches: set it in http.port, not in env'}}
    - "{{present claim.spec.database}}"
    stateful: true
    template:
      apiVersion: database.example.org/v1alpha1
      kind: PostgreSQLInstance
      metadata:
        name: "{{optional claim.spec.database.name}}"
      spec:
        compositionRef: {name: "postgresql-{{claim.spec.database.class}}"}
        parameters: {size: "{{claim.spec.database.size}}", region: "{{claim.spec.database.region}}"}
        writeConnectionSecretToRef: {name: "{{childName 'deployment'}}-database"}

  # A Job cannot be changed, so whatever goes into it goes into its key, and each release gets its own.
  - name: migration
    when: "{{present claim.spec.migration}}"
    forEach:
    - command: "{{claim.spec.migration.command}}"
      image: "{{claim.spec.image}}"
      # The claim's own variables win, since a name may come only once.
      env: &env
      - {$if: "{{not (present (lookup claim.spec.env 'PORT'))}}", name: PORT, value: "{{string claim.spec.http.port}}"}
      - $if: "{{and (present claim.spec.database) (not (present (lookup claim.spec.env 'DATABASE_URL')))}}"
        name: DATABASE_URL
        valueFrom: {secretKeyRef: {name: "{{resources.database.spec.writeConnectionSecretToRef.name}}", key: uri}}
      # Node's driver verifies the server whenever it uses TLS.
      - $if: "{{and (present claim.spec.database) (not (present (lookup claim.spec.env 'NODE_EXTRA_CA_CERTS')))}}"
        name: NODE_EXTRA_CA_CERTS
        value: /etc/database/ca.crt
      - $each: "{{optional claim.spec.env}}"
        name: "{{index}}"
        value: "{{item}}"
      # An image that needs root keeps working in a namespace that is known to allow it.
      user:
        $if: &confined >-
          {{or (present claim.spec.runAsUser) (not (present lookups.namespace))
          (eq (lookup lookups.namespace 'metadata' 'labels' 'pod-security.kubernetes.io/enforce') 'restricted')}}
        $then: &user "{{default claim.spec.runAsUser 65532}}"
      # The database's NetworkPolicy may admit a new pod only after a moment, and each try of the Job is a new pod.
      waiter: {$if: "{{eq (default claim.spec.database.class '') 'in-cluster'}}", $then: postgres:16-trixie}
    key: "{{truncate (sha256 (toJson item)) 8}}"
    template:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 2
        template:
          spec:
            restartPolicy: Never
            securityContext: &podSecurity {$if: *confined, $then: {$merge: "{{values.podSecurity}}", runAsUser: *user}}
            initContainers:
              $if: "{{and (present claim.spec.database) (present (lookup item 'waiter'))}}"
              $then:
              - name: wait-for-database
                image: "{{item.waiter}}"
                command: [sh, -c, "timeout 60 sh -c 'until pg_isready --username app; do sleep 1; done' || true"]
                env:
                - name: PGHOST
                  valueFrom: {secretKeyRef: {name: "{{resources.database.spec.writeConnectionSecretToRef.name}}", key: host}}
                resources: "{{values.resources}}"
                securityContext: &containerSecurity {$if: *confined, $then: "{{values.containerSecurity}}"}
            containers:
            - $merge: "{{pick item 'command' 'image' 'env'}}"
              name: migration
              resources: "{{values.resources}}"
              securityContext: *containerSecurity
              volumeMounts: &mounts
                $if: "{{present claim.spec.database}}"
                $then: [{name: database, mountPath: /etc/database, readOnly: true}]
            volumes: &volumes
              $if: "{{present claim.spec.database}}"
              $then:
              - name: database
                secret:
                  secretName: "{{resources.database.spec.writeConnectionSecretToRef.name}}"
                  items: [{key: ca.crt, path: ca.crt}]
                  optional: true

  # It states no `replicas`, so that field is the autoscaler's alone.
  - name: deployment
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        annotations:
          # Only a Job that has succeeded has this time. Until then the Deployment is neither created nor changed.
          platform.example.com/migrated-at: "{{optional (first (pluck resources.migration 'status.completionTime'))}}"
      spec:
        selector:
          matchLabels: &pods {app.kubernetes.io/instance: "{{childName 'deployment'}}"}
        template:
          metadata:
            labels: *pods
            # Pods read the login when they start, so they restart for each one after the first.
            annotations:
              $if: >-
                {{and (present claim.spec.database) (present claim.status.firstLogin)
                (ne (fingerprint connections.database.uri) claim.status.firstLogin)}}
              platform.example.com/login: "{{fingerprint connections.database.uri}}"
          spec:
            securityContext: *podSecurity
            containers:
            - name: app
              image: "{{claim.spec.image}}"
              env: *env
              ports: [{name: http, containerPort: "{{claim.spec.http.port}}"}]
              readinessProbe: {tcpSocket: {port: http}}
              resources: "{{values.resources}}"
              securityContext: *containerSecurity
              volumeMounts: *mounts
            volumes: *volumes

  - name: service
    template:
      apiVersion: v1
      kind: Service
      spec:
        selector: *pods
        ports: [{name: http, port: 80, targetPort: http}]

  - name: autoscaler
    template:
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      spec:
        scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "{{childName 'deployment'}}"}
        minReplicas: "{{claim.spec.replicas.min}}"
        maxReplicas: "{{default claim.spec.replicas.max claim.spec.replicas.min}}"
        metrics:
        - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}

  - name: ingress
    when: "{{present claim.spec.http.publicHost}}"
    template:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      spec:
        rules:
        - host: "{{claim.spec.http.publicHost}}"
          http:
            paths:
            - path: /
              pathType: Prefix
              backend: {service: {name: "{{resources.service.metadata.name}}", port: {name: http}}}

  status:
    replicas: "{{default (lookup resources.deployment.status 'replicas') 0}}"
    url: "http://{{default claim.spec.http.publicHost (concat resources.service.metadata.name '.' claim.metadata.namespace '.svc')}}"
    database: "{{resources.database.metadata.name}}"
    firstLogin: "{{default claim.status.firstLogin (fingerprint connections.database.uri)}}"
