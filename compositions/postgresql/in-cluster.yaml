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
    # Another C library sorts text differently, which corrupts indexes. So a version never changes its distribution.
    images: {"14": postgres:14-trixie, "15": postgres:15-trixie, "16": postgres:16-trixie, "17": postgres:17-trixie,
      "18": postgres:18-trixie}
    podSecurity: {runAsNonRoot: true, runAsUser: 999, runAsGroup: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
    containerSecurity: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  lookups:
    running: {apiVersion: apps/v1, kind: StatefulSet, name: "{{childName 'server'}}", optional: true}
  resources:
  - name: credentials
    when:
    - "{{require (not claim.spec.parameters.highAvailability) 'postgresql-in-cluster runs one server: remove highAvailability, or choose another composition'}}"
    - "{{require (not claim.spec.parameters.replicas) 'postgresql-in-cluster runs one server: remove replicas, or choose another composition'}}"
    - "{{require (not claim.spec.parameters.restoreFrom) 'postgresql-in-cluster cannot restore: remove restoreFrom, and load a dump with pg_restore'}}"
    - "{{require (not claim.spec.parameters.rotation) 'postgresql-in-cluster cannot rotate its password: remove rotation, or choose another composition'}}"
    - "{{require (not claim.spec.parameters.deletionProtection) 'postgresql-in-cluster has no deletionProtection: set spec.deletionPolicy to Orphan to keep the volumes'}}"
    - "{{require (not claim.spec.parameters.passwordSecretRef) 'postgresql-in-cluster takes no passwordSecretRef'}}"
    - "{{require (not claim.spec.parameters.kmsKeyId) 'postgresql-in-cluster takes no kmsKeyId: encryption is up to the storage class'}}"
    - "{{require (not claim.spec.parameters.masterRotation) 'postgresql-in-cluster cannot rotate its passwords: remove masterRotation'}}"
    - "{{require (not claim.spec.parameters.providerConfigRef) 'postgresql-in-cluster takes no providerConfigRef'}}"
    - "{{require (eq (default claim.spec.parameters.backupRetentionDays 7) 7) 'postgresql-in-cluster keeps dumps for 7 days: remove backupRetentionDays'}}"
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
    readyWhen: &usable
    - "{{ne self.status.phase 'Lost'}}"
    - >-
      {{or (not (lookup self.status 'capacity')) (eq (condition self 'FileSystemResizePending') 'True')
      (gte (quantity self.status.capacity.storage 'Gi') claim.spec.parameters.storageGB)}}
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
        # There is no other pod to turn to, so a failed probe must not take the name away.
        publishNotReadyAddresses: true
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

  - name: certificate
    template:
      apiVersion: v1
      kind: Secret
      stringData: >-
        {{generateCertificate 'server' resources.service.metadata.name
        (concat resources.service.metadata.name '.' claim.metadata.namespace)
        (concat resources.service.metadata.name '.' claim.metadata.namespace '.svc')
        (concat resources.service.metadata.name '.' claim.metadata.namespace '.svc.cluster.local')}}

  # The server reads these at each start, so a correction also reaches a pod that keeps crashing.
  - name: parameters
    template: {apiVersion: v1, kind: ConfigMap, data: "{{optional claim.spec.parameters.settings}}"}

  # Each script can be stopped at any point, and run again.
  - name: setup
    template:
      apiVersion: v1
      kind: ConfigMap
      data:
        start: |
          if [ ! -e "$PGDATA/PG_VERSION" ]; then
            rm -rf /data/draft
            initdb --pgdata /data/draft --username postgres --pwfile <(echo "$POSTGRES_PASSWORD") --auth trust
            printf '%s\n' 'local all all trust' 'hostssl all all all scram-sha-256' >/data/draft/pg_hba.conf
            sync /data/draft/pg_hba.conf
            mv --no-target-directory /data/draft "$PGDATA"
          fi
          chmod 00700 "$PGDATA"
          shopt -s nullglob
          for file in /parameters/*; do set -- "$@" "--${file##*/}=$(<"$file")"; done
          exec postgres --listen_addresses='*' --ssl=on --ssl_cert_file=/tls/tls.crt --ssl_key_file=/tls/tls.key "$@"
        # It keeps the application from being a superuser.
        create-login: |
          [ ! -e /data/has-login ] || exit 0
          psql --no-psqlrc --username postgres --set ON_ERROR_STOP=1 --set password="$APP_PASSWORD" <<'SQL'
          SELECT format('CREATE ROLE app LOGIN PASSWORD %L', :'password') WHERE to_regrole('app') IS NULL \gexec
          SELECT 'CREATE DATABASE app OWNER app' WHERE 'app' NOT IN (SELECT datname FROM pg_database) \gexec
          SQL
          touch /data/has-login
        # Over loopback, the server might not ask for the password.
        log-in: |
          export PGHOST={{resources.service.metadata.name}} PGHOSTADDR="$POD_IP" PGPASSWORD="$APP_PASSWORD"
          PGSSLMODE=verify-full PGSSLROOTCERT=/tls/ca.crt psql --no-psqlrc --username app --command SELECT app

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
        # Otherwise a pod that never became ready is never replaced. Kubernetes lets no StatefulSet change this.
        podManagementPolicy: "{{default (lookup lookups.running 'spec' 'podManagementPolicy') 'Parallel'}}"
        serviceName: "{{resources.service.metadata.name}}"
        selector: {matchLabels: *server}
        template:
          metadata:
            labels: *server
            annotations:
              database.example.org/settings: "{{sha256 (toJson (default (lookup resources.parameters 'data') (dict)))}}"
          spec:
            automountServiceAccountToken: false
            securityContext: "{{values.podSecurity}}"
            containers:
            - name: postgresql
              image: &image "{{lookup values.images claim.spec.parameters.version}}"
              command: [bash, -e, /setup/start]
              env:
              - {name: PGDATA, value: /data/postgresql}
              - name: POSTGRES_PASSWORD
                valueFrom: {secretKeyRef: {name: "{{resources.credentials.metadata.name}}", key: admin}}
              - name: APP_PASSWORD
                valueFrom: &password {secretKeyRef: {name: "{{resources.credentials.metadata.name}}", key: app}}
              - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
              ports: [{name: postgresql, containerPort: 5432}]
              # A long recovery must not be cut short.
              startupProbe:
                {exec: {command: [bash, -e, /setup/create-login]}, periodSeconds: 2, timeoutSeconds: 120, failureThreshold: 1000000}
              readinessProbe: {exec: {command: [bash, -e, /setup/log-in]}, timeoutSeconds: 10}
              resources: "{{lookup values.sizes claim.spec.parameters.size}}"
              securityContext: "{{values.containerSecurity}}"
              volumeMounts:
              - {name: data, mountPath: /data}
              - {name: setup, mountPath: /setup}
              - {name: parameters, mountPath: /parameters}
              - {name: tls, mountPath: /tls}
              - {name: memory, mountPath: /dev/shm}
            volumes:
            - {name: data, persistentVolumeClaim: {claimName: "{{resources.volume.metadata.name}}"}}
            - {name: setup, configMap: {name: "{{resources.setup.metadata.name}}"}}
            - {name: parameters, configMap: {name: "{{resources.parameters.metadata.name}}"}}
            - {name: tls, secret: {secretName: "{{resources.certificate.metadata.name}}", defaultMode: 416}} # 0640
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
      metadata:
        annotations: {corbel.dev/must-succeed: "true"}
      spec:
        schedule: "17 3 * * *"
        concurrencyPolicy: Forbid
        jobTemplate:
          spec:
            # One that cannot even start must fail too, and before the next is due.
            activeDeadlineSeconds: 72000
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
                  - {name: PGSSLMODE, value: require}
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
    uri: "postgresql://app:{{urlEncode connections.credentials.app}}@{{resources.service.metadata.name}}.{{claim.metadata.namespace}}.svc:5432/app?sslmode=require"
    ca.crt: "{{connections.certificate.[ca.crt]}}"
  status:
    endpoint: *host
    version: "{{resources.volume.metadata.labels.[app.kubernetes.io/version]}}"
