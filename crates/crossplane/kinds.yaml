# Crossplane's own kinds, from which src/kinds.rs makes CRDs. The first version is the stored one. `fields` are those of
# an object, `root` adds to its schema, and `at` adds to one version's.
parts:
- &text {type: string}
- &flag {type: boolean}
- &number {type: integer, format: int64}
- &texts {type: array, items: *text}
- &labels {type: object, additionalProperties: *text}
- &open {type: object, x-kubernetes-preserve-unknown-fields: true}
- &opens {type: array, items: *open}
- &fixed [{rule: self == oldSelf, message: it is immutable}]
- &named {type: object, required: [name], properties: {name: *text}}
- &lowerCase {type: string, pattern: "^[^A-Z]*$"}
- &names
  type: object
  required: [kind, plural]
  properties: {kind: *text, listKind: *text, plural: *lowerCase, singular: *lowerCase, shortNames: *texts, categories: *texts}
  x-kubernetes-validations: *fixed
- &version
  name: *text
  served: *flag
  deprecated: *flag
  deprecationWarning: {type: string, maxLength: 256}
  schema: {type: object, properties: {openAPIV3Schema: *open}}
  subresources: *open
  additionalPrinterColumns:
    type: array
    items:
      type: object
      required: [name, type, jsonPath]
      properties: {name: *text, type: *text, jsonPath: *text, description: *text, format: *text, priority: *number}
- &conversion
  type: object
  required: [strategy]
  properties: {strategy: *text, webhook: *open}
  x-kubernetes-validations:
  - {rule: "self.strategy != 'Webhook' || has(self.webhook)", message: the strategy Webhook needs a webhook}
- &requirement {requirementName: *text, apiVersion: *text, kind: *text}
- &usageSide
  type: object
  properties:
    apiVersion: *text
    kind: *text
    resourceRef: *named
    resourceSelector: {type: object, properties: {matchControllerRef: *flag, matchLabels: *labels}}
  x-kubernetes-validations:
  - {rule: has(self.resourceRef) || has(self.resourceSelector), message: it needs a resourceRef or a resourceSelector}
- &usageNeedsCause {rule: has(self.by) || has(self.reason), message: it needs `by` or a `reason`}
- &usage
  conditions: [Ready]
  root: {required: [spec]}
  fields:
    spec:
      type: object
      required: [of]
      properties: {of: *usageSide, by: *usageSide, reason: *text, replayDeletion: *flag}
      x-kubernetes-validations: [*usageNeedsCause]
- &pull
  packagePullPolicy: {type: string, default: IfNotPresent}
  packagePullSecrets: {type: array, items: {type: object, properties: {name: *text}}}
  ignoreCrossplaneConstraints: {type: boolean, default: false}
  skipDependencyResolution: {type: boolean, default: false}
  commonLabels: *labels
  commonAnnotations: *labels
- &runtimeConfigRef
  type: object
  required: [name]
  default: {name: default}
  properties:
    name: *text
    apiVersion: {type: string, default: pkg.crossplane.io/v1beta1}
    kind: {type: string, default: DeploymentRuntimeConfig}
- &package
  group: pkg.crossplane.io
  versions: [v1]
  categories: [pkg]
  conditions: [Installed, Healthy]
  columns: [{name: Package, type: string, jsonPath: .spec.package}]
  fields:
    spec:
      type: object
      required: [package]
      properties:
        <<: *pull
        package: {type: string, minLength: 1}
        revisionActivationPolicy: {type: string, default: Automatic}
        revisionHistoryLimit: {type: integer, format: int64, default: 1}
- &withRuntime {properties: {spec: {properties: {runtimeConfigRef: *runtimeConfigRef}}}}
- &revision
  group: pkg.crossplane.io
  versions: [v1]
  categories: [pkgrev]
  conditions: [RevisionHealthy]
  columns:
  - {name: Image, type: string, jsonPath: .spec.image}
  - {name: State, type: string, jsonPath: .spec.desiredState}
  - {name: Revision, type: integer, jsonPath: .spec.revision}
  fields:
    spec:
      type: object
      required: [image, desiredState, revision]
      properties: {<<: *pull, image: *text, desiredState: *text, revision: *number}
- &revisionWithRuntime
  <<: *revision
  conditions: [RevisionHealthy, RuntimeHealthy]
  root:
    properties:
      spec: {properties: {runtimeConfigRef: *runtimeConfigRef, tlsServerSecretName: *text, tlsClientSecretName: *text}}
- &metadata {type: object, properties: {name: *text, labels: *labels, annotations: *labels}}

kinds:
- {<<: *package, kind: Configuration}
- {<<: *package, kind: Provider, root: *withRuntime}
- {<<: *package, kind: Function, root: *withRuntime, versions: [v1, v1beta1]}
- {<<: *revision, kind: ConfigurationRevision}
- {<<: *revisionWithRuntime, kind: ProviderRevision}
- {<<: *revisionWithRuntime, kind: FunctionRevision, versions: [v1, v1beta1]}

- group: pkg.crossplane.io
  kind: Lock
  versions: [v1beta1]
  conditions: [Resolved]
  fields: {packages: *opens}

- group: pkg.crossplane.io
  kind: DeploymentRuntimeConfig
  versions: [v1beta1]
  fields:
    spec:
      type: object
      properties:
        deploymentTemplate: {type: object, properties: {metadata: *metadata, spec: *open}}
        serviceTemplate: {type: object, properties: {metadata: *metadata}}
        serviceAccountTemplate: {type: object, properties: {metadata: *metadata}}

- group: pkg.crossplane.io
  kind: ImageConfig
  versions: [v1beta1]
  fields:
    spec:
      type: object
      required: [matchImages]
      properties:
        matchImages:
          type: array
          minItems: 1
          items:
            type: object
            required: [prefix]
            properties: {prefix: *text, type: {type: string, enum: [Prefix], default: Prefix}}
        rewriteImage: {type: object, required: [prefix], properties: {prefix: *text}}
        registry:
          type: object
          properties: {authentication: {type: object, required: [pullSecretRef], properties: {pullSecretRef: *named}}}
        runtime: {type: object, properties: {configRef: {type: object, required: [name], properties: {name: *text, apiVersion: *text, kind: *text}}}}
        verification:
          type: object
          required: [provider]
          properties:
            provider: {type: string, enum: [Cosign]}
            cosign:
              type: object
              required: [authorities]
              properties:
                authorities:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: *text
                      keyless: *open
                      attestations: *opens
                      key:
                        type: object
                        required: [secretRef]
                        properties:
                          hashAlgorithm: {type: string, default: sha256}
                          secretRef: {type: object, required: [name, key], properties: {name: *text, key: *text}}

- group: apiextensions.crossplane.io
  kind: ManagedResourceDefinition
  versions: [v1alpha1]
  shortNames: [mrd, mrds]
  conditions: [Established]
  columns: [{name: State, type: string, jsonPath: .spec.state}]
  fields:
    spec:
      type: object
      required: [group, names, versions]
      properties:
        group: {type: string, x-kubernetes-validations: *fixed}
        names: *names
        scope: {type: string, enum: [Namespaced, Cluster], default: Namespaced, x-kubernetes-validations: *fixed}
        state:
          type: string
          enum: [Active, Inactive]
          default: Inactive
          x-kubernetes-validations: [{rule: "self == oldSelf || oldSelf != 'Active'", message: an active kind stays active}]
        connectionDetails: *opens
        conversion: *conversion
        preserveUnknownFields: *flag
        versions:
          type: array
          items:
            type: object
            required: [name, served, storage]
            properties: {<<: *version, storage: *flag, selectableFields: *opens}

- group: apiextensions.crossplane.io
  kind: ManagedResourceActivationPolicy
  plural: managedresourceactivationpolicies
  versions: [v1alpha1]
  shortNames: [mrap]
  fields:
    spec: {type: object, required: [activate], properties: {activate: {type: array, minItems: 1, items: *text}}}

- group: apiextensions.crossplane.io
  kind: EnvironmentConfig
  versions: [v1beta1, v1alpha1]
  shortNames: [envcfg]
  fields: {data: *open}

- {<<: *usage, group: apiextensions.crossplane.io, kind: Usage, versions: [v1alpha1, v1beta1]}
- {<<: *usage, group: protection.crossplane.io, kind: ClusterUsage, versions: [v1beta1]}
- <<: *usage
  group: protection.crossplane.io
  kind: Usage
  versions: [v1beta1]
  scope: Namespaced
  root:
    required: [spec]
    properties:
      spec:
        properties:
          of:
            properties:
              resourceRef: {properties: {namespace: *text}}
              resourceSelector: {properties: {namespace: *text}}
        x-kubernetes-validations:
        - *usageNeedsCause
        - message: only a Usage with `by` can name a namespace
          rule: >-
            has(self.by) || !(has(self.of.resourceRef) && has(self.of.resourceRef.__namespace__))
            && !(has(self.of.resourceSelector) && has(self.of.resourceSelector.__namespace__))

- group: apiextensions.crossplane.io
  kind: CompositionRevision
  versions: [v1]
  shortNames: [comprev]
  columns: [{name: Revision, type: integer, jsonPath: .spec.revision}]
  fields: {spec: *open}

- group: apiextensions.crossplane.io
  kind: Composition
  versions: [v1]
  shortNames: [comp]
  fields:
    spec:
      type: object
      required: [compositeTypeRef]
      x-kubernetes-validations:
      - message: the mode Pipeline needs a pipeline, and the mode Resources needs resources
        rule: >-
          has(self.pipeline) && (!has(self.mode) || self.mode == 'Pipeline')
          || has(self.resources) && (!has(self.mode) || self.mode == 'Resources')
      properties:
        compositeTypeRef:
          type: object
          required: [apiVersion, kind]
          properties: {apiVersion: *text, kind: *text}
          x-kubernetes-validations: *fixed
        mode: {type: string, enum: [Resources, Pipeline]}
        resources: *opens
        patchSets: *opens
        environment: *open
        writeConnectionSecretsToNamespace: *text
        publishConnectionDetailsWithStoreConfigRef: *named
        pipeline:
          type: array
          minItems: 1
          maxItems: 99
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [step]
          items:
            type: object
            required: [step, functionRef]
            properties:
              step: *text
              functionRef: *named
              input: {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-embedded-resource: true}
              credentials:
                type: array
                maxItems: 99
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name, source]
                  properties:
                    name: *text
                    source: {type: string, enum: [None, Secret]}
                    secretRef: {type: object, required: [name, namespace], properties: {name: *text, namespace: *text}}
                  x-kubernetes-validations:
                  - {rule: "self.source != 'Secret' || has(self.secretRef)", message: the source Secret needs a secretRef}
              requirements:
                type: object
                properties:
                  requiredResources:
                    type: array
                    maxItems: 999
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [requirementName]
                    items:
                      type: object
                      required: [requirementName, apiVersion, kind]
                      properties: {<<: *requirement, namespace: *text, name: *text, matchLabels: *labels}
                      x-kubernetes-validations:
                      - {rule: "!(has(self.name) && has(self.matchLabels))", message: it takes a name or labels but not both}
                  requiredSchemas:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [requirementName]
                    items: {type: object, required: [requirementName, apiVersion, kind], properties: *requirement}

- group: apiextensions.crossplane.io
  kind: CompositeResourceDefinition
  versions: [v1, v2]
  shortNames: [xrd, xrds]
  conditions: [Established, Offered]
  fields:
    spec:
      type: object
      required: [group, names, versions]
      x-kubernetes-validations:
      - rule: self.scope == 'LegacyCluster' || !has(self.claimNames) && !has(self.connectionSecretKeys)
        message: only the scope LegacyCluster has claimNames and connectionSecretKeys
      properties:
        group: {type: string, x-kubernetes-validations: *fixed}
        names: *names
        claimNames: *names
        scope:
          type: string
          enum: [LegacyCluster, Namespaced, Cluster]
          default: LegacyCluster
          x-kubernetes-validations: *fixed
        connectionSecretKeys: *texts
        defaultCompositionRef: *named
        enforcedCompositionRef: {<<: *named, x-kubernetes-validations: *fixed}
        defaultCompositionRevisionSelector: {type: object, properties: {matchLabels: *labels, matchExpressions: *opens}}
        defaultCompositionUpdatePolicy: {type: string, enum: [Automatic, Manual]}
        defaultCompositeDeletePolicy: {type: string, enum: [Background, Foreground]}
        conversion: *conversion
        metadata: {type: object, properties: {labels: *labels, annotations: *labels}}
        versions:
          type: array
          items: {type: object, required: [name, served, referenceable], properties: {<<: *version, referenceable: *flag}}
  # The stored scope is all that tells the two versions apart.
  at:
    v2:
      properties:
        spec:
          properties:
            scope:
              default: Namespaced
              x-kubernetes-validations:
              - {rule: self == oldSelf, message: it is immutable}
              - {rule: "self != 'LegacyCluster' || oldSelf.hasValue()", optionalOldSelf: true, message: LegacyCluster needs v1}
