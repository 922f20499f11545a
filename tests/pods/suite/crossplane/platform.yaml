apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: x${plural}.shop.example.org}
spec:
  group: shop.example.org
  names: {kind: "X${kind}", plural: "x${plural}"}
  claimNames: {kind: "${kind}", plural: "${plural}"}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object}
          status: {type: object, properties: {release: {type: string}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: "${plural}"}
spec:
  compositeTypeRef: {apiVersion: shop.example.org/v1, kind: "X${kind}"}
  mode: Pipeline
  pipeline:
  - step: make
    functionRef: {name: acme-function-dummy}
    input:
      apiVersion: dummy.fn.crossplane.io/v1beta1
      kind: Response
      response:
        desired:
          composite:
            resource: {status: {release: "${version}"}}
          resources:
            main:
              ready: READY_TRUE
              resource:
                apiVersion: nop.crossplane.io/v1alpha1
                kind: NopResource
                spec:
                  forProvider:
                    fields: {release: "${version}"}
                    conditionAfter: [{time: 0s, conditionType: Ready, conditionStatus: "True"}]
