name: an image alone gives a private service of one pod
claim: examples/minimal.yaml
observed:
  service: {metadata: {name: hello}}
expect:
  resources:
    deployment:
      spec:
        replicas: null
        template: {spec: {containers: [{image: "hello:1.0", env: [{name: PORT, value: "8080"}]}]}}
    autoscaler: {spec: {minReplicas: 1, maxReplicas: 1}}
    ingress: null
    database: null
  waiting: null
  status: {url: "http://hello.payments.svc"}
---
name: the class picks the database's composition, and the rest waits for the database
claim: examples/shop.yaml
observed:
  service: {metadata: {name: shop}}
expect:
  resources:
    database:
      metadata: {name: shop-db}
      spec: {compositionRef: {name: postgresql-in-cluster}}
    autoscaler: {spec: {minReplicas: 2, maxReplicas: 10}}
    ingress: {spec: {rules: [{host: shop.example.com, http: {paths: [{backend: {service: {name: shop}}}]}}]}}
    deployment: null
  waiting: {migration: resources.database, deployment: resources.migration}
---
name: the Deployment waits for a migration that is running
claim: examples/shop.yaml
observed:
  database: {}
  migration[e09d73d1]: {status: {active: 1}}
expect:
  resources:
    migration[e09d73d1]: {spec: {template: {spec: {containers: [{image: "shop:1.0", command: [shop, migrate]}]}}}}
    deployment: null
  waiting: {deployment: resources.migration}
---
name: the Deployment follows a migration that has succeeded
claim: examples/shop.yaml
observed:
  database: {}
  migration[e09d73d1]: {status: {completionTime: "2030-01-01T00:00:00Z", conditions: [{type: Complete, status: "True"}]}}
expect:
  resources:
    deployment:
      spec:
        template:
          spec:
            containers:
            - env:
              - {name: PORT, value: "3000"}
              - {name: DATABASE_URL, valueFrom: {secretKeyRef: {key: uri}}}
              - {name: NODE_EXTRA_CA_CERTS, value: /etc/database/ca.crt}
              - {name: LOG_LEVEL, value: info}
  waiting: {deployment: null}
  status: {url: "http://shop.example.com", database: shop-db}
---
name: a migration that has failed fails the claim
claim: examples/shop.yaml
observed:
  database: {}
  migration[e09d73d1]: {status: {conditions: [{type: Failed, status: "True", message: too many tries}]}}
expect:
  waiting: {deployment: resources.migration}
  error: "the Job failed: too many tries"
---
name: the bounds must be in order
claim:
  apiVersion: platform.example.com/v1
  kind: App
  metadata: {name: hello}
  spec: {image: "hello:1.0", replicas: {min: 3, max: 2}}
expect: {error: max must not be below min}
---
name: its pods are within the restricted standard, and trust the database's authority
claim: examples/shop.yaml
observed:
  database: {}
  migration[e09d73d1]: {status: {completionTime: "2030-01-01T00:00:00Z", conditions: [{type: Complete, status: "True"}]}}
expect:
  resources:
    migration[e09d73d1]: &confined
      spec:
        template:
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
            containers:
            - securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              volumeMounts: [{mountPath: /etc/database}]
            volumes: [{secret: {items: [{key: ca.crt}]}}]
    deployment: *confined
---
name: a variable that the claim gives too comes once
claim:
  apiVersion: platform.example.com/v1
  kind: App
  metadata: {name: hello}
  spec: {image: "hello:1.0", http: {port: 80}, env: {PORT: "80"}}
expect:
  resources:
    deployment: {spec: {template: {spec: {containers: [{env: [{name: PORT, value: "80"}]}]}}}}
---
name: PORT cannot differ from the port that the Service reaches
claim:
  apiVersion: platform.example.com/v1
  kind: App
  metadata: {name: hello}
  spec: {image: "hello:1.0", env: {PORT: "80"}}
expect: {error: set it in http.port}
---
name: a migration first waits until a database in the cluster admits its pod
claim: examples/shop.yaml
observed:
  database: {}
expect:
  resources:
    migration[e09d73d1]: {spec: {template: {spec: {initContainers: [{name: wait-for-database, image: "postgres:16-trixie"}]}}}}
---
name: a migration on another class of database starts without that wait
claim:
  apiVersion: platform.example.com/v1
  kind: App
  metadata: {name: shop}
  spec: {image: "shop:1.0", database: {class: shared}, migration: {command: [shop, migrate]}}
observed:
  database: {}
expect:
  resources:
    migration[3609db6f]: {spec: {template: {spec: {initContainers: null, containers: [{name: migration}]}}}}
---
name: the pods get a role, and are told of each bucket, queue and cache
claim: examples/full.yaml
given:
- apiVersion: corbel.dev/v1alpha1
  kind: EnvironmentConfig
  metadata: {name: aws-us-east-1}
  data: {oidcProviderArn: "arn:aws:iam::1:oidc-provider/oidc.example.com/id/A", subnetIds: [a], cacheSecurityGroupIds: [g]}
- apiVersion: corbel.dev/v1alpha1
  kind: EnvironmentConfig
  metadata: {name: dns}
  data: {zoneId: Z, domain: apps.example.com, target: ingress.example.com}
observed:
  buckets[uploads]: {status: {name: up, arn: "arn:up"}}
  buckets[card-scans]: {status: {name: cards, arn: "arn:cards", keyArn: "arn:key"}}
  queues[orders]: {status: {url: "https://orders", arn: "arn:orders"}}
  role: {status: {atProvider: {name: role, arn: "arn:role"}}}
  access: {}
  account: {metadata: {name: store}}
  cacheSubnets: {status: {atProvider: {name: subnets}}}
  cachePassword: {}
  cache: {status: {atProvider: {primaryEndpointAddress: cache.example.com}}}
  cacheLogin: {metadata: {name: login}}
expect:
  resources:
    account: {metadata: {annotations: {eks.amazonaws.com/role-arn: "arn:role"}}}
    access:
      spec:
        forProvider:
          role: role
    cache: {spec: {forProvider: {transitEncryptionEnabled: true, securityGroupIds: [g], authTokenSecretRef: {key: password}}}}
    record[store.apps.example.com]: {spec: {forProvider: {zoneId: Z, type: CNAME, records: [ingress.example.com]}}}
    deployment:
      spec:
        template:
          spec:
            serviceAccountName: store
            containers:
            - env:
              - {name: PORT}
              - {name: AWS_REGION, value: us-east-1}
              - {name: BUCKET_UPLOADS, value: up}
              - {name: BUCKET_CARD_SCANS, value: cards}
              - {name: QUEUE_ORDERS_URL, value: "https://orders"}
              - {name: REDIS_URL, valueFrom: {secretKeyRef: {name: login, key: url}}}
  status: {roleArn: "arn:role"}
---
name: a host outside the platform's domain gets no record, and an App without buckets no role
claim:
  apiVersion: platform.example.com/v1
  kind: App
  metadata: {name: shop}
  spec: {image: "shop:1", http: {publicHost: shop.otherapps.example.com}}
given:
- apiVersion: corbel.dev/v1alpha1
  kind: EnvironmentConfig
  metadata: {name: dns}
  data: {zoneId: Z, domain: apps.example.com, target: ingress.example.com}
expect:
  resources:
    record[shop.otherapps.example.com]: null
    role: null
    deployment: {spec: {template: {spec: {serviceAccountName: null}}}}
---
name: buckets are refused where the platform has not said how pods get a role
claim: examples/full.yaml
expect:
  error: buckets and queues need oidcProviderArn in the EnvironmentConfig aws-us-east-1
