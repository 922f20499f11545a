//! Compositions that compose themselves by way of others, and with fan-out.

use serde_json::{Value, json};

use crate::{
    legacy::{self, STORE},
    support::*,
};

/// Waits until `count` claims of a kind say `text`, and returns how many there are in all.
async fn stopped(sandbox: &Sandbox, kind: Kind<'_>, count: usize, text: &str) -> usize {
    let says = |claim: &&Value| claim["status"]["conditions"].to_string().contains(text);
    let all_say = |claims: &Vec<Value>| claims.iter().filter(says).count() >= count;
    sandbox
        .eventually(&format!("{count} claims report {text:?}"), async || sandbox.list(kind).await, all_say)
        .await
        .len()
}

fn nesting(count: usize, composition: &str) -> String {
    let template = json!({"apiVersion": THING.0, "kind": THING.1, "spec": {"compositionRef": {"name": composition}}});
    json!({"resources": [{"name": "inner", "forEach": Vec::from_iter(0..count), "template": template}]}).to_string()
}

#[tokio::test]
async fn a_cycle_of_compositions_with_fan_out_stops_and_can_be_deleted() {
    let sandbox = Sandbox::with_things().await;
    let (first, second) = (&sandbox.namespace, &format!("{}-second", sandbox.namespace));
    let mut back = sandbox.composition(&nesting(2, first));
    back["metadata"]["name"] = json!(second);
    sandbox.apply_value(back).await;
    sandbox.compose(&nesting(3, second)).await;
    sandbox.thing("a", json!({})).await;

    let report = format!("Composition {first} composes itself through {second}");
    assert_eq!(stopped(&sandbox, THING, 1 + 3 + 6, &report).await, 1 + 3 + 6);
    assert_eq!(condition(&sandbox.get(THING, "a").await, "Stalled")["reason"], "ComposesItself");
    sandbox.delete(THING, "a").await;
    sandbox.gone(THING, "a").await;
    assert!(sandbox.list(THING).await.is_empty());
}

fn claim_of(sandbox: &Sandbox, kind: Kind<'_>, mut spec: Value) -> Value {
    spec["compositionRef"] = json!({"name": sandbox.namespace});
    json!({"apiVersion": kind.0, "kind": kind.1, "spec": spec})
}

/// A resource of a legacy Composition, in the namespace of the composite's claim.
fn resource(name: &str, base: &Value) -> Value {
    let patch = json!({"fromFieldPath": "spec.claimRef.namespace", "toFieldPath": "metadata.namespace"});
    json!({"name": name, "base": base, "patches": [patch]})
}

#[tokio::test]
async fn a_legacy_composition_that_composes_its_own_claims_stops() {
    let sandbox = legacy::stores().await;
    let base = claim_of(&sandbox, STORE, json!({"size": 1}));
    let resources = Vec::from_iter((0..5).map(|number| resource(&format!("inner-{number}"), &base)));
    legacy::apply_composition(&sandbox, json!({"resources": resources})).await;
    legacy::apply_store(&sandbox, "a", legacy::own_composition(&sandbox)).await;
    assert_eq!(stopped(&sandbox, STORE, 1 + 5, "composes itself").await, 1 + 5);
}

#[tokio::test]
async fn a_cycle_through_both_modes_stops() {
    let sandbox = legacy::stores().await;
    sandbox.install_things().await;
    let (store, thing) = (claim_of(&sandbox, STORE, json!({"size": 1})), claim_of(&sandbox, THING, json!({})));
    sandbox.compose(&json!({"resources": [{"name": "store", "template": store}]}).to_string()).await;
    legacy::apply_composition(&sandbox, json!({"resources": [resource("thing", &thing)]})).await;
    sandbox.thing("a", json!({})).await;
    assert_eq!(stopped(&sandbox, THING, 5, "nested more than 8 deep").await, 5);
    assert_eq!(sandbox.list(STORE).await.len(), 4);
}
