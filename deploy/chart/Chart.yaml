apiVersion: v2
name: corbel
description: Turns short claims into running infrastructure, and keeps it so
type: application
version: 0.1.0
appVersion: 0.1.0
# Validating admission policies are generally available from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [composition, infrastructure, gitops, crossplane]
