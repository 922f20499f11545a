//! Whose a child is, and where it may be.

use std::collections::BTreeSet;

use serde_json::json;

use super::{SETTINGS_AND_DATA, settings};
use crate::support::*;

#[tokio::test]
async fn only_what_is_ours_a_strangers_object_and_another_claims_secret_stay_untouched() {
    let sandbox = Sandbox::with_things().await;
    let composition = r#"
resources: [{name: settings, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{claim.spec.text}}"}}}]
connectionDetails: {owner: "{{claim.metadata.name}}"}
"#;
    sandbox.compose(composition).await;
    let theirs = sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {a: b}}").await;
    sandbox.thing("a", json!({"text": "theirs"})).await;
    sandbox.reports(THING, "a", "exists and does not belong to this claim").await;

    let secret = json!({"name": "out"});
    sandbox.thing("b", json!({"text": "b", "writeConnectionSecretToRef": secret})).await;
    sandbox.ready(THING, "b").await;
    let published = sandbox.get(SECRET, "out").await;
    sandbox.thing("c", json!({"text": "c", "writeConnectionSecretToRef": secret})).await;
    sandbox.reports(THING, "c", "exists and does not belong to this claim").await;

    for claim in ["a", "c"] {
        sandbox.delete(THING, claim).await;
        sandbox.gone(THING, claim).await;
    }
    assert_eq!(sandbox.get(CONFIG_MAP, "theirs").await, theirs);
    assert_eq!(sandbox.get(SECRET, "out").await, published);
}

#[tokio::test]
async fn exactly_once_a_replaced_restored_or_force_removed_claim_finds_its_children() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(SETTINGS_AND_DATA).await;
    sandbox.thing("a", json!({})).await;
    let data = sandbox.child_of(THING, "a", "data").await;
    let has_its_data = async || {
        sandbox.until(THING, "a", "has its finalizer", |claim| claim["metadata"]["finalizers"].is_array()).await;
        assert_eq!(inventory_entry(&sandbox.ready(THING, "a").await, "data")["uid"], uid_of(&data));
        assert_eq!(sandbox.list(PART).await.len(), 1);
    };

    for _ in 0..5 {
        has_its_data().await;
        let mut manifest = sandbox.thing_manifest("a", json!({}));
        manifest["metadata"]["resourceVersion"] = sandbox.get(THING, "a").await["metadata"]["resourceVersion"].take();
        sandbox.replace(THING, &manifest).await;
    }
    has_its_data().await;
    sandbox.patch_status(THING, "a", json!(null)).await;
    has_its_data().await;

    // Paused, so that the finalizer stays off.
    let strip = json!({"metadata": {"finalizers": null, "annotations": {"crossplane.io/paused": "true"}}});
    sandbox.patch(THING, "a", strip).await;
    sandbox.delete(THING, "a").await;
    sandbox.gone(THING, "a").await;
    sandbox.thing("a", json!({})).await;
    has_its_data().await;
}

#[tokio::test]
async fn exactly_once_every_legal_name_works_and_many_claims_make_no_duplicate() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(SETTINGS_AND_DATA).await;
    let mut names = vec!["1.2".to_owned(), "a".repeat(58), "a".repeat(63), "a".repeat(253), "a".repeat(252) + "b"];
    names.extend((0..20).map(|index| format!("claim-{index}")));
    futures::future::join_all(names.iter().map(|name| sandbox.thing(name, json!({})))).await;
    let mut listed = BTreeSet::new();
    for name in &names {
        listed.insert(inventory_entry(&sandbox.ready(THING, name).await, "data")["uid"].as_str().unwrap().to_owned());
    }
    let parts = sandbox.list(PART).await;
    assert_eq!(parts.len(), names.len());
    assert_eq!(listed, parts.iter().map(|part| uid_of(part).to_owned()).collect());
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_unless_the_composition_says_otherwise() {
    let sandbox = Sandbox::with_things().await;
    let neighbour = sandbox.neighbour().await;
    let elsewhere = r#"
resources:
- {name: settings, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: planted, namespace: "{{claim.spec.text}}"}}}
"#;
    sandbox.compose(elsewhere).await;
    sandbox.thing("a", json!({"text": neighbour.namespace})).await;
    sandbox.reports(THING, "a", "clusterWideChildren").await;
    assert!(neighbour.get(CONFIG_MAP, "planted").await.is_null());

    sandbox.compose(&format!("{elsewhere}clusterWideChildren: true\nallowedNamespaces: [$NAMESPACE]")).await;
    neighbour.exists(CONFIG_MAP, "planted").await;
    let mut intruder = sandbox.thing_manifest("b", json!({}));
    intruder["metadata"]["namespace"] = json!(neighbour.namespace);
    neighbour.apply_value(intruder).await;
    neighbour.reports(THING, "b", "allowedNamespaces").await;

    sandbox.delete(THING, "a").await;
    neighbour.gone(CONFIG_MAP, "planted").await;
}

#[tokio::test]
async fn a_claims_text_stays_text_and_its_tracking_marks_stay_its_own() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(&settings(r#"{text: "<{{claim.spec.text}}>"}"#)).await;
    let text = "\"}\nkind: Secret\n{{claim}} '; DROP TABLE x; --";
    let mut manifest = sandbox.thing_manifest("a", json!({"text": text}));
    manifest["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "argo-app"});
    manifest["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": "argo-app:x"});
    sandbox.apply_value(manifest).await;
    let child = sandbox.child_of(THING, "a", "settings").await;
    assert_eq!(child["data"], json!({"text": format!("<{text}>")}));
    assert!(!child.to_string().contains("argo-app"), "{child}");
}
