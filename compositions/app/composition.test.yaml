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
