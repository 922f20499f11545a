//! Deleting claims, and holding what has data.

use serde_json::{Value, json};

use super::SETTINGS_AND_DATA;
use crate::support::*;

const SECRET_REF: &str = "writeConnectionSecretToRef";

fn finalizers(list: Value) -> Value {
    json!({"metadata": {"finalizers": list}})
}

#[tokio::test]
async fn deletion_finishes_in_reverse_order_and_without_a_composition() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(SETTINGS_AND_DATA).await;
    let policies = [("background", PropagationPolicy::Background), ("foreground", PropagationPolicy::Foreground)];
    for (name, _) in &policies {
        sandbox.thing(name, json!({SECRET_REF: {"name": name}, "retainFor": "0s"})).await;
        sandbox.ready(THING, name).await;
    }
    sandbox.delete(COMPOSITION, &sandbox.namespace).await;

    for (name, policy) in policies {
        sandbox.reports(THING, name, "CompositionNotFound").await;
        let data = sandbox.child_of(THING, name, "data").await;
        let settings = sandbox.child_of(THING, name, "settings").await;
        sandbox.patch(CONFIG_MAP, name_of(&settings), finalizers(json!(["example.org/slow"]))).await;
        sandbox.delete_with(THING, name, policy).await;
        let waits = |claim: &Value| {
            inventory_entry(claim, "data")["message"] == "waiting for settings to be deleted"
                && claim["metadata"]["finalizers"] == json!(["corbel.dev/claim"])
        };
        sandbox.until(THING, name, "waits, and the garbage collector has done its part", waits).await;
        assert_eq!(uid_of(&sandbox.get(PART, name_of(&data)).await), uid_of(&data));

        sandbox.patch(CONFIG_MAP, name_of(&settings), finalizers(Value::Null)).await;
        sandbox.gone(THING, name).await;
        assert!(sandbox.get(PART, name_of(&data)).await.is_null());
        assert!(sandbox.get(SECRET, name).await.is_null());
    }
}

#[tokio::test]
async fn no_data_lost_a_dropped_stateful_resource_is_held_until_its_uid_is_approved() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(SETTINGS_AND_DATA).await;
    sandbox.thing("a", json!({SECRET_REF: {"name": "out"}})).await;
    sandbox.ready(THING, "a").await;
    let (parts, secret) = (sandbox.list(PART).await, sandbox.get(SECRET, "out").await);

    let renamed = SETTINGS_AND_DATA.replace("name: data", "name: store").replace("[data]", "[]");
    sandbox.compose(&renamed.replace("connectionDetails: {", "connectionDetails: {new: key, ")).await;
    sandbox.reports(THING, "a", "DeletionHeld").await;
    let approve = |uid: &str, text: &str| json!({"metadata": {"annotations": {"corbel.dev/approve-deletion": uid}}, "spec": {"text": text}});
    sandbox.patch(THING, "a", approve("true", "second")).await;
    sandbox.until(THING, "a", "is seen", |claim| claim["status"]["observedGeneration"] == 2).await;
    assert_eq!(sandbox.list(PART).await, parts, "nothing is deleted, and no successor is made");
    assert_eq!(sandbox.get(SECRET, "out").await, secret);

    sandbox.patch(THING, "a", approve(uid_of(&parts[0]), "third")).await;
    let claim = sandbox.ready(THING, "a").await;
    assert_eq!(
        sandbox.list(PART).await.iter().map(uid_of).collect::<Vec<_>>(),
        [&inventory_entry(&claim, "store")["uid"]]
    );
    assert_eq!(sandbox.secret("out").await["new"], "key");
}

#[tokio::test]
async fn no_data_lost_held_and_orphaned_resources_are_released_and_found_again() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(SETTINGS_AND_DATA).await;
    for (name, before_deletion) in
        [("held", json!({"enabled": false})), ("orphan", json!({"deletionPolicy": "Orphan"}))]
    {
        sandbox.thing(name, json!({})).await;
        let data = sandbox.child_of(THING, name, "data").await;
        let settings = sandbox.child_of(THING, name, "settings").await;
        sandbox.thing(name, before_deletion).await;
        sandbox.until(THING, name, "is seen", |claim| claim["status"]["observedGeneration"] == 2).await;
        sandbox.delete(THING, name).await;
        sandbox.gone(THING, name).await;
        assert!(sandbox.get(CONFIG_MAP, name_of(&settings)).await.is_null());
        assert_eq!(sandbox.get(PART, name_of(&data)).await["metadata"]["annotations"]["corbel.dev/released"], "true");

        sandbox.thing(name, json!({})).await;
        assert_eq!(inventory_entry(&sandbox.ready(THING, name).await, "data")["uid"], uid_of(&data));
    }
    let reasons: Vec<Value> = sandbox.list(EVENT).await.into_iter().map(|mut event| event["reason"].take()).collect();
    assert!(reasons.contains(&json!("Adopted")) && !reasons.contains(&json!("Repaired")), "{reasons:?}");
}

#[tokio::test]
async fn a_composition_that_composes_itself_stops_and_can_be_deleted() {
    let sandbox = Sandbox::with_things().await;
    let composition = "
resources:
- {name: inner, template: {apiVersion: test.example.org/v1, kind: Thing, spec: {compositionRef: {name: $NAMESPACE}}}}
";
    sandbox.compose(composition).await;
    sandbox.thing("a", json!({})).await;
    sandbox.reports(THING, "a", "NestedTooDeeply").await;
    assert_eq!(sandbox.list(THING).await.len(), 9);
    sandbox.delete(THING, "a").await;
    sandbox.gone(THING, "a").await;
    assert!(sandbox.list(THING).await.is_empty());
}
