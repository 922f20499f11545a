apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: boxes.suite.example.org}
spec:
  group: suite.example.org
  names: {kind: Box, plural: boxes}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, required: [size], properties: &size {size: {type: integer}}}
  - name: v2
    served: true
    referenceable: false
    conversion: {moves: [{from: spec.size, to: spec.compute.size}]}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {compute: {type: object, properties: *size}}}
---
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: box}
spec:
  compositeTypeRef: {apiVersion: suite.example.org/v1, kind: Box}
  resources:
  - name: parts
    forEach: "{{range 5}}"
    key: "{{string item}}"
    template: {apiVersion: v1, kind: ConfigMap, data: {size: "{{string claim.spec.size}}"}}
