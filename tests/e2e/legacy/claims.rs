//! Claims, their composites and their Secrets.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::support::{CONFIG_MAP, CRD, SECRET};

/// Restates LegacyComposition, CompositionMinimal, CompositionPatchAndTransform and PropagateFieldsRemovalToXR.
#[tokio::test]
async fn a_claim_gets_a_composite_nested_resources_and_a_secret() {
    let sandbox = stores().await;
    apply_store(&sandbox, "db", json!({"note": "first"})).await;
    let claim = holds(&sandbox, STORE, "db", "Ready").await;
    assert_eq!((&claim["status"]["size"], &claim["spec"]["compositionRef"]["name"]), (&json!(1), &json!("store")));
    let wanted = [("password", "password of db"), ("port", "5432")].map(|(key, value)| (key.into(), value.into()));
    assert_eq!(sandbox.cluster.secret(&sandbox.namespace, "db").await.unwrap(), Some(BTreeMap::from(wanted)));

    let (composite, disk) = (composite_of(&sandbox, "db").await, part_of(&sandbox, "db", "disk").await);
    let network = below(&sandbox, XNETWORK, "db").await.remove(0);
    assert_eq!(composite["spec"]["claimRef"]["namespace"], sandbox.namespace);
    assert_eq!(composite["spec"]["compositionRevisionRef"], claim["spec"]["compositionRevisionRef"]);
    let reference = |to: &Value| json!({"apiVersion": to["apiVersion"], "kind": to["kind"], "name": name_of(to)});
    assert_eq!(composite["spec"]["resourceRefs"], json!([reference(&network), reference(&disk)]));
    assert_eq!(disk["metadata"]["ownerReferences"][0]["uid"], composite["metadata"]["uid"]);
    let labels = json!({
        "crossplane.io/composite": name_of(&composite),
        "crossplane.io/claim-name": "db",
        "crossplane.io/claim-namespace": sandbox.namespace,
    });
    let parts = below(&sandbox, PART, "db").await;
    assert_eq!(parts.iter().map(|part| &part["metadata"]["labels"]).collect::<Vec<_>>(), [&labels, &labels]);

    sandbox.patch(STORE, "db", json!({"spec": {"note": null}})).await;
    resize(&sandbox, "db", 2).await;
    assert!(composite_of(&sandbox, "db").await["spec"]["note"].is_null());
    let are_resized = |parts: &Vec<Value>| parts.iter().all(|part| part["spec"]["forProvider"]["size"] == 2);
    sandbox.eventually("both parts are resized", async || below(&sandbox, PART, "db").await, are_resized).await;

    sandbox.patch(SECRET, "db-disk", json!({"stringData": {"password": "rotated"}})).await;
    sandbox
        .eventually("it is passed up", async || sandbox.secret("db").await, |data| data["password"] == "rotated")
        .await;
    sandbox.patch(PART, name_of(&disk), json!({"spec": {"forProvider": {"size": 9}}})).await;
    until_part(&sandbox, "db", "disk", "is repaired", |disk| disk["spec"]["forProvider"]["size"] == 2).await;
    sandbox.delete(PART, name_of(&disk)).await;
    sandbox.exists(PART, name_of(&disk)).await;
    delete_store(&sandbox, "db").await;
}

#[tokio::test]
async fn exactly_once_a_replaced_claim_finds_its_composite_again() {
    let sandbox = stores().await;
    apply_store(&sandbox, "db", json!({"compositionSelector": {"matchLabels": {"mode": "pipeline"}}})).await;
    let claim = holds(&sandbox, STORE, "db", "Ready").await;
    assert_eq!(claim["spec"]["compositionRef"]["name"], "store-pipeline");
    let metadata = json!({"name": "db", "resourceVersion": claim["metadata"]["resourceVersion"]});
    sandbox
        .replace(STORE, &json!({"apiVersion": STORE.0, "kind": STORE.1, "metadata": metadata, "spec": {"size": 3}}))
        .await;
    let again = sandbox.until(STORE, "db", "is resized", |claim| claim["status"]["size"] == 3).await;
    assert_eq!(again["spec"]["resourceRef"], claim["spec"]["resourceRef"]);
    assert_eq!(below(&sandbox, XSTORE, "db").await.len(), 1);
}

#[tokio::test]
async fn only_what_is_ours_a_claim_takes_neither_anothers_secret_nor_its_composite() {
    let sandbox = stores().await;
    let theirs = sandbox.apply("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: b}}").await;
    apply_store(&sandbox, "db", json!({})).await;
    let claim = sandbox.reports(STORE, "db", "does not belong to this Store").await;
    assert!(!is_true(&claim, "Ready"));
    assert_eq!(sandbox.get(SECRET, "db").await, theirs);
    sandbox.delete(SECRET, "db").await;
    holds(&sandbox, STORE, "db", "Ready").await;

    let neighbour = sandbox.neighbour().await;
    apply_store(&neighbour, "db", json!({"resourceRef": claim["spec"]["resourceRef"]})).await;
    neighbour.reports(STORE, "db", "does not belong to this claim").await;
    neighbour.delete(STORE, "db").await;
    neighbour.gone(STORE, "db").await;
    let composite = composite_of(&sandbox, "db").await;
    assert_eq!(composite["spec"]["claimRef"]["namespace"], sandbox.namespace);
    assert!(composite["metadata"]["deletionTimestamp"].is_null());
}

#[tokio::test]
async fn a_paused_claim_or_composite_writes_nothing() {
    let sandbox = stores().await;
    apply_store(&sandbox, "db", json!({})).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    let composite = composite_of(&sandbox, "db").await;
    let pause = |value: Value| json!({"metadata": {"annotations": {"crossplane.io/paused": value}}});
    for (kind, name, size) in [(STORE, "db", 2), (XSTORE, name_of(&composite), 3)] {
        sandbox.patch(kind, name, pause(json!("true"))).await;
        sandbox.patch(STORE, "db", json!({"spec": {"size": size}})).await;
        let has_seen_it = |object: &Value| {
            let synced = condition(object, "Synced");
            let is_current = synced["observedGeneration"] == object["metadata"]["generation"];
            object["spec"]["size"] == size && synced["reason"] == "ReconcilePaused" && is_current
        };
        sandbox.until(kind, name, "is paused", has_seen_it).await;
        assert_eq!(part_of(&sandbox, "db", "disk").await["spec"]["forProvider"]["size"], size - 1);
        sandbox.patch(kind, name, pause(Value::Null)).await;
        resize(&sandbox, "db", size).await;
    }
}

#[tokio::test]
async fn deletion_finishes_in_the_foreground_only_after_the_resources() {
    let sandbox = stores().await;
    apply_store(&sandbox, "db", json!({"compositeDeletePolicy": "Foreground"})).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    let disk = part_of(&sandbox, "db", "disk").await;
    // The garbage collector waits only for dependents of kinds that it has discovered, and only it ends such a deletion.
    apply_store(&sandbox, "scout", json!({"compositeDeletePolicy": "Foreground"})).await;
    holds(&sandbox, STORE, "scout", "Ready").await;
    delete_store(&sandbox, "scout").await;

    sandbox.patch(PART, name_of(&disk), json!({"metadata": {"finalizers": ["provider.example.org/busy"]}})).await;
    sandbox.delete(STORE, "db").await;
    until_part(&sandbox, "db", "disk", "is marked", |disk| disk["metadata"]["deletionTimestamp"].is_string()).await;
    sandbox.reports(STORE, "db", "and its resources to go").await;
    sandbox.patch(PART, name_of(&disk), json!({"metadata": {"finalizers": null}})).await;
    sandbox.gone(STORE, "db").await;
    assert_eq!(below(&sandbox, PART, "db").await, [Value::Null; 0]);
}

const APPS: &str = r#"
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: apps.$NAMESPACE.example.org}
spec:
  group: $NAMESPACE.example.org
  names: {kind: App, plural: apps}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: $NAMESPACE}
spec:
  compositeTypeRef: {apiVersion: $NAMESPACE.example.org/v1, kind: App}
  mode: Pipeline
  pipeline:
  - step: patch
    functionRef: {name: function-patch-and-transform}
    input:
      apiVersion: pt.fn.crossplane.io/v1beta1
      kind: Resources
      resources:
      - name: settings
        base: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {a: b}}
        readinessChecks: [{type: None}]
---
{apiVersion: $NAMESPACE.example.org/v1, kind: App, metadata: {name: shop}, spec: {}}
"#;

/// Restates BasicCompositionNamespaced.
#[tokio::test]
async fn no_data_lost_a_namespaced_composite_outlasts_its_xrd_and_its_resources_outlast_its_crd() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    sandbox.apply(APPS).await;
    let (version, xrd) =
        (format!("{}.example.org/v1", sandbox.namespace), format!("apps.{}.example.org", sandbox.namespace));
    let app = holds(&sandbox, (&version, "App"), "shop", "Ready").await;
    let references = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}]);
    assert_eq!(app["spec"]["crossplane"]["resourceRefs"], references);
    let settings = sandbox.get(CONFIG_MAP, "settings").await;
    assert_eq!(settings["metadata"]["ownerReferences"][0]["uid"], app["metadata"]["uid"]);
    assert!(sandbox.get(CRD, &xrd).await["metadata"]["ownerReferences"].is_null());

    sandbox.delete(XRD, &xrd).await;
    sandbox.reports(XRD, &xrd, "deletion waits for 1 apps").await;
    sandbox.delete(CRD, &xrd).await;
    sandbox.gone(XRD, &xrd).await;
    let released = sandbox.get(CONFIG_MAP, "settings").await;
    assert_eq!(released["metadata"]["uid"], settings["metadata"]["uid"]);
    assert!(released["metadata"]["ownerReferences"].is_null());
}

#[tokio::test]
async fn a_wrong_xrd_says_what_is_wrong_and_can_be_deleted() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let xrd = APPS.split("---").next().unwrap().replace("referenceable: true", "referenceable: false");
    let xrd = sandbox.apply(&xrd).await;
    sandbox.reports(XRD, name_of(&xrd), "exactly one version must be referenceable").await;
    sandbox.delete(XRD, name_of(&xrd)).await;
    sandbox.gone(XRD, name_of(&xrd)).await;
}

#[tokio::test]
async fn a_composite_answers_a_request_to_reconcile_and_drops_crossplanes_throttling() {
    let sandbox = stores().await;
    apply_store(&sandbox, "db", json!({})).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    let name = name_of(&composite_of(&sandbox, "db").await).to_owned();
    let throttled = json!({"type": "Responsive", "status": "False", "reason": "WatchCircuitOpen", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    sandbox.patch_status(XSTORE, &name, json!({"conditions": [throttled]})).await;
    let request = json!({"metadata": {"annotations": {"crossplane.io/reconcile-requested-at": "now"}}});
    sandbox.patch(XSTORE, &name, request).await;
    let answered =
        sandbox.until(XSTORE, &name, "answers", |found| found["status"]["lastHandledReconcileAt"] == "now").await;
    assert_eq!(condition(&answered, "Responsive")["status"], "True");
}
