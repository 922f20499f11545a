apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xshops.example.org}
spec:
  group: example.org
  names: {kind: XShop, plural: xshops}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              behaviour: {type: string}
          status:
            type: object
            properties:
              answer: {type: integer}
              tokenLength: {type: integer}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: shop}
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XShop}
  mode: Pipeline
  pipeline:
  - step: before
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
          kind: Context
          data: {greeting: hello from {{ now.Year }}}
  - step: inspect
    functionRef: {name: function-python}
    input: {apiVersion: example.org/v1, kind: Settings, namespace: shop}
    credentials:
    - {name: api, source: Secret, secretRef: {namespace: shop, name: api}}
  - step: after
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          apiVersion: example.org/v1
          kind: XShop
          status:
            answer: {{ .context.answer }}
            tokenLength: {{ .desired.composite.connectionDetails.password | b64dec | len }}
---
apiVersion: example.org/v1
kind: XShop
metadata: {name: corner}
spec: {size: 1, behaviour: good}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: api}, data: {token: czNjcmV0}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: region}, data: {name: north}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: a, labels: {zone: "yes"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: b, labels: {zone: "yes"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: elsewhere, name: c, labels: {zone: "yes"}}}
