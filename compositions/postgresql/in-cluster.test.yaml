name: the server starts before its volume is bound, and backups wait for it
claim: examples/in-cluster.yaml
observed:
  credentials: {}
  volume: {metadata: {name: data}, status: {phase: Pending}}
  service: {metadata: {name: db}}
  network: {}
  setup: {}
  certificate: {}
  parameters: {}
  dumps: {status: {phase: Pending}}
expect:
  resources:
    volume: {spec: {resources: {requests: {storage: 20Gi}}}}
    service: {spec: {clusterIP: None}}
    parameters: {data: {max_connections: "50"}}
    server:
      spec:
        serviceName: db
        podManagementPolicy: Parallel
        template:
          spec:
            containers:
            - image: postgres:16-trixie
              resources: {limits: {memory: 1Gi}}
            volumes: [{persistentVolumeClaim: {claimName: data}}, {name: setup}, {name: parameters}, {name: tls}, {name: memory}]
  waiting: {server: null, backup: server to be Ready}
  ready: false
---
name: a running server makes the claim Ready, and the Secret logs in to it
claim: examples/in-cluster.yaml
observed:
  credentials: {}
  volume: {status: {phase: Bound}}
  service: {metadata: {name: db}}
  network: {}
  setup: {}
  certificate: {}
  parameters: {}
  server: {status: {replicas: 1, readyReplicas: 1, currentReplicas: 1}}
  dumps: {status: {phase: Pending}}
  backup: {}
expect:
  connectionDetails:
    host: db.payments.svc
    port: "5432"
    # Offline, generated secrets are the same on every run.
    password: 4MN6BadKV5Fu7leVPAsaj7IW1C2LWQ7y
    uri: postgresql://app:4MN6BadKV5Fu7leVPAsaj7IW1C2LWQ7y@db.payments.svc:5432/app?sslmode=require
  status: {endpoint: db.payments.svc, version: "16"}
  ready: true
---
name: a dump that has failed fails the claim
claim: examples/in-cluster.yaml
observed:
  credentials: {}
  volume: {status: {phase: Bound}}
  service: {}
  network: {}
  setup: {}
  certificate: {}
  parameters: {}
  server: {status: {replicas: 1, readyReplicas: 1, currentReplicas: 1}}
  dumps: {status: {phase: Bound}}
  backup: {status: {lastScheduleTime: "2030-01-02T03:17:00Z", lastSuccessfulTime: "2030-01-01T03:18:00Z"}}
expect: {error: "its run of 2030-01-02T03:17:00Z failed"}
---
name: a major upgrade is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, version: "17"}}
composition: postgresql-in-cluster
observed:
  volume: {metadata: {labels: {app.kubernetes.io/version: "16"}}}
expect: {error: cannot upgrade its data from version 16}
---
name: a standby is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, highAvailability: true}}
composition: postgresql-in-cluster
expect: {error: remove highAvailability}
---
name: a read replica is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, replicas: 1}}
composition: postgresql-in-cluster
expect: {error: remove replicas}
---
name: a restore is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, restoreFrom: {snapshot: old}}}
composition: postgresql-in-cluster
expect: {error: remove restoreFrom}
---
name: rotation is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, rotation: {every: 30d}}}
composition: postgresql-in-cluster
expect: {error: remove rotation}
---
name: deletion protection is refused
claim:
  apiVersion: database.example.org/v1alpha1
  kind: PostgreSQLInstance
  metadata: {name: db}
  spec: {parameters: {size: small, region: us-east-1, deletionProtection: true}}
composition: postgresql-in-cluster
expect: {error: set spec.deletionPolicy to Orphan}
