apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kindprofiles.corbel.dev
spec:
  group: corbel.dev
  names:
    kind: KindProfile
    categories:
    - corbel
    plural: kindprofiles
    singular: kindprofile
  scope: Cluster
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Group
      jsonPath: ".spec.group"
      type: string
    - name: Kind
      jsonPath: ".spec.kind"
      type: string
    - name: Stateful
      jsonPath: ".spec.stateful"
      type: boolean
    schema:
      openAPIV3Schema:
        description: What is known about a kind, or about all kinds that fit a pattern.
        properties:
          spec:
            description: What is known about a kind, or about all kinds that fit a pattern.
            properties:
              kind:
                description: The kind, as a pattern like that of `group`; every kind, if omitted.
                maxLength: 2048
                minLength: 1
                nullable: true
                type: string
              adoptable:
                description: Whether a claim's `adopt` may name one. Allow it only where the provider checks whose a resource is.
                nullable: true
                type: boolean
              changes:
                additionalProperties:
                  description: How a change to a field takes effect.
                  enum:
                  - InPlace
                  - Deferred
                  - Disruptive
                  - Refused
                  type: string
                description: What a change does, by the path of a field or of one above it.
                type: object
              defaults:
                description: What a managed resource's field is set to when it leaves the template.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              erasesWhen:
                additionalProperties:
                  description: A direction in which a number, a quantity or a boolean changes.
                  enum:
                  - Lowered
                  - Raised
                  type: string
                description: The fields whose change in one direction erases data or the way back to it. A path may lead through lists.
                type: object
              externalName:
                description: The field with the name of what an object stands for. Outside `status`, a successor gets it too.
                maxLength: 256
                nullable: true
                pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                type: string
              failedWhen:
                description: An object has failed, and needs a person, when any of these holds.
                items:
                  description: A question about an object's status.
                  properties:
                    condition:
                      description: The type of a condition, whose `status` is compared.
                      nullable: true
                      type: string
                    field:
                      description: A field, whose value is compared.
                      maxLength: 256
                      nullable: true
                      pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                      type: string
                    not:
                      description: Turns the answer round.
                      type: boolean
                    values:
                      description: The values that pass; `True` and `true`, if omitted.
                      items:
                        type: string
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: give either condition or field
                    rule: has(self.condition) != has(self.field)
                type: array
              filledBy:
                description: A field that names the data with which a new object starts.
                maxLength: 256
                nullable: true
                pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                type: string
              group:
                description: The API group, which is empty for Kubernetes' core. `*` stands for any text, and `|` separates alternatives.
                maxLength: 1024
                type: string
              growsOnly:
                additionalProperties:
                  description: How two values of a field are compared.
                  enum:
                  - Size
                  - Version
                  type: string
                description: The fields that can be raised and not lowered again.
                type: object
              inUseFinalizers:
                description: Finalizers that only keep an object for its users. A deleted child loses them, so that it can be made again.
                items:
                  type: string
                type: array
              orphanPatch:
                description: A merge patch after which deleting the object leaves what it stands for.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              protectedBy:
                description: A field that, while it is true, holds up the claim's deletion.
                maxLength: 256
                nullable: true
                pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                type: string
              readyWhen:
                description: An object is Ready when all of these hold. Without them, its `Ready` condition decides.
                items:
                  description: A question about an object's status.
                  properties:
                    condition:
                      description: The type of a condition, whose `status` is compared.
                      nullable: true
                      type: string
                    field:
                      description: A field, whose value is compared.
                      maxLength: 256
                      nullable: true
                      pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                      type: string
                    not:
                      description: Turns the answer round.
                      type: boolean
                    values:
                      description: The values that pass; `True` and `true`, if omitted.
                      items:
                        type: string
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: give either condition or field
                    rule: has(self.condition) != has(self.field)
                type: array
              reclaimPatch:
                description: A merge patch with which a new object takes over what its predecessor left.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              recreate:
                description: Whether a stateful object that someone has deleted is simply made again.
                nullable: true
                type: boolean
              replaceable:
                description: Whether a new object serves data as well as the old one did, as a subnet group does and a key does not.
                nullable: true
                type: boolean
              resetsItself:
                description: The fields of a managed resource that need no default, because leaving one out undoes it.
                items:
                  type: string
                type: array
              stateful:
                description: Whether objects of the kind hold data.
                nullable: true
                type: boolean
              statefulWith:
                description: Narrows `stateful` to the objects that have this field.
                maxLength: 256
                nullable: true
                pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                type: string
              volumeClaims:
                description: How to find the PersistentVolumeClaims that the kind's controller makes for an object.
                nullable: true
                properties:
                  labelsFrom:
                    description: A field of the object that holds labels.
                    maxLength: 256
                    nullable: true
                    pattern: "^([^.\\[\\]]+|\\[[^\\[\\]]+\\])(\\.([^.\\[\\]]+|\\[[^\\[\\]]+\\]))*$"
                    type: string
                  nameLabel:
                    description: A label whose value is the object's name.
                    nullable: true
                    type: string
                type: object
            required:
            - group
            type: object
        required:
        - spec
        title: KindProfile
        type: object
    served: true
    storage: true
