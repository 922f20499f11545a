//! Corbel's own API over the resources of Crossplane's providers.

use serde_json::json;

use super::*;
use crate::support::SECRET;
use crate::support::uid_of;

const CABINETS: &str = r#"
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: cabinets.$NAMESPACE.example.org}
spec:
  group: $NAMESPACE.example.org
  names: {kind: Cabinet, plural: cabinets}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: $NAMESPACE}
spec:
  compositeTypeRef: {apiVersion: $NAMESPACE.example.org/v1, kind: Cabinet}
  clusterWideChildren: true
  resources:
  - name: disk
    template:
      apiVersion: provider.example.org/v1
      kind: Part
      metadata: {name: $NAMESPACE}
      spec: {forProvider: {size: 1}}
  connectionDetails:
    password: "{{connections.disk.password}}"
---
apiVersion: $NAMESPACE.example.org/v1
kind: Cabinet
metadata: {name: files}
spec: {writeConnectionSecretToRef: {name: files}}
"#;

#[tokio::test]
async fn a_native_composition_composes_a_providers_resource() {
    let sandbox = Sandbox::shared().await;
    sandbox.apply(PART_CRD).await;
    sandbox.api(PART).await;
    sandbox.apply(CABINETS).await;
    let (version, name) = (format!("{}.example.org/v1", sandbox.namespace), sandbox.namespace.as_str());
    let cabinet = (version.as_str(), "Cabinet");
    let disk = sandbox.exists(PART, name).await;
    sandbox.reports(cabinet, "files", "its provider has not reported yet").await;

    let refused =
        json!([{"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "quota exceeded"}]);
    sandbox.patch_status(PART, name, json!({"conditions": refused})).await;
    sandbox.reports(cabinet, "files", "quota exceeded").await;

    let place = &disk["spec"]["writeConnectionSecretToRef"];
    assert_eq!(place["namespace"], name, "a cluster-scoped resource needs a namespace for its Secret");
    let secret =
        json!({"apiVersion": SECRET.0, "kind": SECRET.1, "metadata": place, "stringData": {"password": "hunter2"}});
    sandbox.apply_value(secret).await;
    let holding = |condition_type: &str| json!({"type": condition_type, "status": "True", "observedGeneration": 1});
    sandbox.patch_status(PART, name, json!({"conditions": [holding("Synced"), holding("Ready")]})).await;
    sandbox.ready(cabinet, "files").await;
    assert_eq!(sandbox.secret("files").await["password"], "hunter2");

    sandbox.delete(cabinet, "files").await;
    sandbox.gone(cabinet, "files").await;
    assert_eq!(uid_of(&sandbox.get(PART, name).await), uid_of(&disk), "a managed kind counts as holding data");
    sandbox.end_retentions().await;
    sandbox.gone(PART, name).await;
}
