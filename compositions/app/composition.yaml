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
    cacheNodes: {small: cache.t4g.micro, medium: cache.m7g.large, large: cache.r7g.xlarge}
  lookups:
    namespace: {apiVersion: v1, kind: Namespace, name: "{{claim.metadata.namespace}}", optional: true}
    # docs/reference/catalog.md says what these two must hold.
    aws:
      apiVersion: corbel.dev/v1alpha1
      kind: EnvironmentConfig
      name: >-
        {{if (or claim.spec.buckets claim.spec.queues (present claim.spec.cache))
        (concat 'aws-' (default claim.spec.region 'us-east-1'))}}
      optional: true
    dns:
      apiVersion: corbel.dev/v1alpha1
      kind: EnvironmentConfig
      name: "{{if (present claim.spec.http.publicHost) 'dns'}}"
      optional: true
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
      - $if: "{{and (or claim.spec.buckets claim.spec.queues) (not (present (lookup claim.spec.env 'AWS_REGION')))}}"
        name: AWS_REGION
        value: &region "{{default claim.spec.region 'us-east-1'}}"
      - $each: "{{optional claim.spec.buckets}}"
        $if: "{{not (present (lookup claim.spec.env (concat 'BUCKET_' (upper (replace item.name '-' '_')))))}}"
        name: "BUCKET_{{upper (replace item.name '-' '_')}}"
        value: "{{get (lookup resources.buckets item.name) 'status.name'}}"
      - $each: "{{optional claim.spec.queues}}"
        $if: "{{not (present (lookup claim.spec.env (concat 'QUEUE_' (upper (replace item.name '-' '_')) '_URL')))}}"
        name: "QUEUE_{{upper (replace item.name '-' '_')}}_URL"
        value: "{{get (lookup resources.queues item.name) 'status.url'}}"
      - $if: "{{and (present claim.spec.cache) (not (present (lookup claim.spec.env 'REDIS_URL')))}}"
        name: REDIS_URL
        valueFrom: {secretKeyRef: {name: "{{resources.cacheLogin.metadata.name}}", key: url}}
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
            serviceAccountName: &account
              $if: &hasRole "{{or claim.spec.buckets claim.spec.queues}}"
              $then: "{{resources.account.metadata.name}}"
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
            serviceAccountName: *account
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

  - name: buckets
    forEach: "{{optional claim.spec.buckets}}"
    key: "{{item.name}}"
    stateful: true
    template:
      apiVersion: storage.example.org/v1alpha1
      kind: Bucket
      spec:
        compositionRef: {name: bucket-aws}
        parameters:
          region: *region
          dedicatedKey: "{{optional item.dedicatedKey}}"

  - name: queues
    forEach: "{{optional claim.spec.queues}}"
    key: "{{item.name}}"
    stateful: true
    template:
      apiVersion: messaging.example.org/v1alpha1
      kind: Queue
      spec:
        compositionRef: {name: queue-aws}
        parameters: {region: *region, fifo: "{{optional item.fifo}}"}

  # Only pods of this App's ServiceAccount can take the role.
  - name: role
    when:
    - *hasRole
    - >-
      {{require (or (not (or claim.spec.buckets claim.spec.queues)) (lookup lookups.aws 'data' 'oidcProviderArn'))
      'buckets and queues need oidcProviderArn in the EnvironmentConfig aws-' (default claim.spec.region 'us-east-1')}}
    template:
      apiVersion: aws.tofu.corbel.dev/v1alpha1
      kind: IamRole
      spec:
        forProvider:
          description: "The pods of the App {{claim.metadata.namespace}}/{{claim.metadata.name}}"
          assumeRolePolicy:
            $json:
              Version: "2012-10-17"
              Statement:
              - $each: ["{{lookup lookups.aws 'data' 'oidcProviderArn'}}"]
                Effect: Allow
                Action: sts:AssumeRoleWithWebIdentity
                Principal: {Federated: "{{item}}"}
                Condition:
                  StringEquals:
                    "{{last (split item ':oidc-provider/')}}:aud": sts.amazonaws.com
                    "{{last (split item ':oidc-provider/')}}:sub": >-
                      system:serviceaccount:{{claim.metadata.namespace}}:{{childName 'account'}}

  - name: access
    when: *hasRole
    template:
      apiVersion: aws.tofu.corbel.dev/v1alpha1
      kind: IamRolePolicy
      spec:
        forProvider:
          role: "{{resources.role.status.atProvider.name}}"
          name: buckets-and-queues
          policy:
            $json:
              Version: "2012-10-17"
              Statement:
              - $each: "{{optional claim.spec.buckets}}"
                Effect: Allow
                Action:
                - s3:AbortMultipartUpload
                - s3:DeleteObject
                - s3:GetBucketLocation
                - s3:GetObject
                - s3:ListBucket
                - s3:ListBucketMultipartUploads
                - s3:ListMultipartUploadParts
                - s3:PutObject
                Resource:
                - "{{get (lookup resources.buckets item.name) 'status.arn'}}"
                - "{{get (lookup resources.buckets item.name) 'status.arn'}}/*"
              - $each: "{{optional claim.spec.buckets}}"
                $if: "{{default item.dedicatedKey false}}"
                Effect: Allow
                Action: [kms:Decrypt, kms:GenerateDataKey]
                Resource: "{{get (lookup resources.buckets item.name) 'status.keyArn'}}"
              - $each: "{{optional claim.spec.queues}}"
                Effect: Allow
                Action:
                - sqs:ChangeMessageVisibility
                - sqs:DeleteMessage
                - sqs:GetQueueAttributes
                - sqs:GetQueueUrl
                - sqs:ReceiveMessage
                - sqs:SendMessage
                Resource: "{{get (lookup resources.queues item.name) 'status.arn'}}"

  - name: account
    when: *hasRole
    dependsOn: [access]
    template:
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        annotations: {eks.amazonaws.com/role-arn: "{{resources.role.status.atProvider.arn}}"}

  - name: cacheSubnets
    when:
    - &hasCache "{{present claim.spec.cache}}"
    - >-
      {{require (or (not (present claim.spec.cache))
      (and (lookup lookups.aws 'data' 'subnetIds') (lookup lookups.aws 'data' 'cacheSecurityGroupIds')))
      'a cache needs subnetIds and cacheSecurityGroupIds in the EnvironmentConfig aws-' (default claim.spec.region 'us-east-1')}}
    template:
      apiVersion: aws.tofu.corbel.dev/v1alpha1
      kind: ElasticacheSubnetGroup
      spec:
        forProvider:
          region: *region
          name: "{{childName 'cacheSubnets'}}"
          subnetIds: "{{optional (lookup lookups.aws 'data' 'subnetIds')}}"

  - name: cachePassword
    when: *hasCache
    template:
      apiVersion: v1
      kind: Secret
      stringData: {password: "{{generateSecret 'cache'}}"}

  - name: cache
    when: *hasCache
    stateful: false
    template:
      apiVersion: aws.tofu.corbel.dev/v1alpha1
      kind: ElasticacheReplicationGroup
      spec:
        forProvider:
          region: *region
          # At most 40 characters.
          replicationGroupId: "{{trimSuffix (truncate (childName 'cache') 24) '-'}}-{{truncate (sha256 (childName 'cache')) 12}}"
          description: "The cache of the App {{claim.metadata.namespace}}/{{claim.metadata.name}}"
          engine: redis
          nodeType: "{{lookup values.cacheNodes claim.spec.cache.size}}"
          numCacheClusters: 1
          applyImmediately: true
          atRestEncryptionEnabled: "true"
          transitEncryptionEnabled: true
          authTokenSecretRef: {name: "{{resources.cachePassword.metadata.name}}", key: password}
          subnetGroupName: "{{resources.cacheSubnets.status.atProvider.name}}"
          securityGroupIds: "{{optional (lookup lookups.aws 'data' 'cacheSecurityGroupIds')}}"

  - name: cacheLogin
    when: *hasCache
    template:
      apiVersion: v1
      kind: Secret
      stringData:
        url: "rediss://:{{generateSecret 'cache'}}@{{resources.cache.status.atProvider.primaryEndpointAddress}}:6379"

  # A host outside the platform's domain has its record elsewhere.
  - name: record
    when: >-
      {{and (present claim.spec.http.publicHost) (present lookups.dns)
      (endsWith claim.spec.http.publicHost (concat '.' lookups.dns.data.domain))}}
    # Another host is another record, and so needs no replacement.
    forEach: ["{{optional claim.spec.http.publicHost}}"]
    template:
      apiVersion: aws.tofu.corbel.dev/v1alpha1
      kind: Route53Record
      spec:
        forProvider:
          zoneId: "{{lookups.dns.data.zoneId}}"
          name: "{{item}}"
          type: CNAME
          ttl: 300
          records: ["{{lookups.dns.data.target}}"]

  status:
    roleArn: "{{resources.role.status.atProvider.arn}}"
    replicas: "{{default (lookup resources.deployment.status 'replicas') 0}}"
    url: "http://{{default claim.spec.http.publicHost (concat resources.service.metadata.name '.' claim.metadata.namespace '.svc')}}"
    database: "{{resources.database.metadata.name}}"
    firstLogin: "{{default claim.status.firstLogin (fingerprint connections.database.uri)}}"
