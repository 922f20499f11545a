apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata:
  name: postgresql-in-cluster
  labels: {provider: in-cluster}
spec:
  compositeTypeRef: {apiVersion: database.example.org/v1alpha1, kind: PostgreSQLInstance}
  values:
    sizes:
      small: {requests: {cpu: 250m, memory: 1Gi}, limits: {memory: 1Gi}}
      medium: {requests: {cpu: "2", memory: 8Gi}, limits: {memory: 8Gi}}
      large: {requests: {cpu: "8", memory: 64Gi}, limits: {memory: 64Gi}}
    podSecurity: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
    containerSecurity: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  resources:
  - name: credentials
    when:
    - "{{require (not claim.spec.parameters.highAvailability) 'postgresql-in-cluster runs one server: remove highAvailability, or choose another composition'}}"
    - "{{require (not claim.spec.parameters.replicas) 'postgresql-in-cluster runs one server: remove replicas, or choose another composition'}}"
    - "{{require (not claim.spec.parameters.restoreFrom) 'postgresql-in-cluster cannot restore: remove restoreFrom, and load a dump with pg_restore'}}"
    - "{{require (not claim.spec.parameters.rotation) 'postgresql-in-cluster cannot rotate its password: remove rotation, or choose another composition'}}"
    - "{{require (not claim.spec.parameters.deletionProtection) 'postgresql-in-cluster has no deletionProtection: set spec.deletionPolicy to Orphan to keep the volumes'}}"
    - "{{require (not claim.spec.parameters.passwordSecretRef) 'postgresql-in-cluster takes no passwordSecretRef'}}"
    template:
      apiVersion: v1
      kind: Secret
      stringData:
        admin: "{{generateSecret 'admin'}}"
        app: "{{generateSecret 'app'}}"

  # The data holds the passwords, so whatever keeps the volume must keep them too.
  - name: volume
    dependsOn: [credentials]
    # Most storage classes bind a volume only once a pod uses it.
    readyWhen: &usable "{{ne self.status.phase 'Lost'}}"
    template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        labels: {app.kubernetes.io/version: "{{claim.spec.parameters.version}}"}
      spec: &storage
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: "{{claim.spec.parameters.storageGB}}Gi"}}

  - name: service
    template:
      apiVersion: v1
      kind: Service
      spec:
        clusterIP: None
        selector: &server
          app.kubernetes.io/name: postgresql
          app.kubernetes.io/instance: "{{childName 'server'}}"
        ports: [{name: postgresql, port: 5432}]

  - name: network
    template:
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      spec:
        podSelector: {matchLabels: *server}
        policyTypes: [Ingress]
        ingress:
        - from: [{podSelector: {}}]
          ports: [{port: 5432, protocol: TCP}]

  # The image runs this once, on an empty volume. It keeps the application from being a superuser.
  - name: setup
    template:
      apiVersion: v1
      kind: ConfigMap
      data:
        app.sh: |
          psql --username postgres --set ON_ERROR_STOP=1 --set password="$APP_PASSWORD" <<'SQL'
          CREATE ROLE app LOGIN PASSWORD :'password';
          CREATE DATABASE app OWNER app;
          SQL

  - name: server
    dependsOn: [network]
    when: >-
      {{require (eq resources.volume.metadata.labels.[app.kubernetes.io/version] claim.spec.parameters.version)
      'postgresql-in-cluster cannot upgrade its data from version '
      resources.volume.metadata.labels.[app.kubernetes.io/version] ': load a dump into a new claim'}}
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      spec:
        replicas: 1
        serviceName: "{{resources.service.metadata.name}}"
        selector: {matchLabels: *server}
        template:
          metadata: {labels: *server}
          spec:
            automountServiceAccountToken: false
            securityContext: "{{values.podSecurity}}"
            containers:
            - name: postgresql
              image: &image "postgres:{{claim.spec.parameters.version}}"
              args:
              - postgres
              # Kubernetes would replace `$(NAME)` in an argument by a variable, such as a password.
              - $each: "{{optional claim.spec.parameters.settings}}"
                $do: "{{replace (concat '--' index '=' item) '$' '$$'}}"
              env:
              - {name: PGDATA, value: /data/postgresql}
              - name: POSTGRES_PASSWORD
                valueFrom: {secretKeyRef: {name: "{{resources.credentials.metadata.name}}", key: admin}}
              - name: APP_PASSWORD
                valueFrom: &password {secretKeyRef: {name: "{{resources.credentials.metadata.name}}", key: app}}
              ports: [{name: postgresql, containerPort: 5432}]
              readinessProbe: {exec: {command: [pg_isready, --host, 127.0.0.1, --username, postgres]}}
              resources: "{{lookup values.sizes claim.spec.parameters.size}}"
              securityContext: "{{values.containerSecurity}}"
              volumeMounts:
              - {name: data, mountPath: /data}
              - {name: setup, mountPath: /docker-entrypoint-initdb.d}
              - {name: memory, mountPath: /dev/shm}
            volumes:
            - {name: data, persistentVolumeClaim: {claimName: "{{resources.volume.metadata.name}}"}}
            - {name: setup, configMap: {name: "{{resources.setup.metadata.name}}"}}
            - {name: memory, emptyDir: {medium: Memory}}

  - name: dumps
    dependsOn: [credentials]
    readyWhen: *usable
    template: {apiVersion: v1, kind: PersistentVolumeClaim, spec: *storage}

  - name: backup
    dependsOn: [server]
    template:
      apiVersion: batch/v1
      kind: CronJob
      spec:
        schedule: "17 3 * * *"
        concurrencyPolicy: Forbid
        jobTemplate:
          spec:
            template:
              spec:
                restartPolicy: OnFailure
                automountServiceAccountToken: false
                securityContext: "{{values.podSecurity}}"
                containers:
                - name: dump
                  image: *image
                  # One file for each day of the week; a dump that fails replaces nothing.
                  command: [sh, -ec, 'pg_dump --format custom --file /dumps/partial; mv /dumps/partial "/dumps/`date +%a`.dump"']
                  env:
                  - {name: PGHOST, value: &host "{{resources.service.metadata.name}}.{{claim.metadata.namespace}}.svc"}
                  - {name: PGUSER, value: app}
                  - {name: PGPASSWORD, valueFrom: *password}
                  securityContext: "{{values.containerSecurity}}"
                  volumeMounts: [{name: dumps, mountPath: /dumps}]
                volumes:
                - {name: dumps, persistentVolumeClaim: {claimName: "{{resources.dumps.metadata.name}}"}}

  connectionDetails:
    host: *host
    port: 5432
    username: app
    password: "{{connections.credentials.app}}"
    database: app
    uri: "postgresql://app:{{urlEncode connections.credentials.app}}@{{resources.service.metadata.name}}.{{claim.metadata.namespace}}.svc:5432/app"
  status:
    endpoint: *host
    version: "{{resources.volume.metadata.labels.[app.kubernetes.io/version]}}"
