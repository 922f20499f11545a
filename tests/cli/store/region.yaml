apiVersion: corbel.dev/v1alpha1
kind: EnvironmentConfig
metadata: {name: north}
data: {zone: "no"}
