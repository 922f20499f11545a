//! The witness of every other test must itself be able to fail.

use std::panic::{AssertUnwindSafe, catch_unwind};

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::support::witness::kstatus::breach;
use crate::support::{BARE, COMPOSITION, Sandbox};

fn object(observed: Value, holding: &[&str]) -> Value {
    let conditions: Vec<_> = holding.iter().map(|kind| json!({"type": kind, "status": "True"})).collect();
    json!({"metadata": {"generation": 2}, "status": {"observedGeneration": observed, "conditions": conditions}})
}

#[test]
fn each_rule_can_be_broken() {
    let mut early = object(json!(2), &["Ready"]);
    early["status"]["resources"] = json!([{"state": "Progressing"}]);
    for (object, rule) in [
        (object(Value::Null, &["Ready"]), "without status.observedGeneration"),
        (object(json!(3), &["Ready"]), "yet to come"),
        (object(json!(1), &["Ready"]), "gone back"),
        (object(json!(2), &["Reconciling", "Stalled"]), "both"),
        (object(json!(2), &["Ready", "Reconciling"]), "too"),
        (object(json!(2), &["Stalled"]), "why"),
        (object(json!(2), &["Synced"]), "without being Ready"),
        (early, "before all its resources"),
    ] {
        assert!(breach(&object, Some(2)).is_some_and(|broken| broken.contains(rule)), "{object}");
    }
    assert_eq!(breach(&object(json!(2), &["Ready"]), Some(1)), None);
}

#[tokio::test]
async fn status_is_true_a_lie_fails_its_test_even_if_it_is_taken_back() {
    let sandbox = Sandbox::untouched(BARE).await;
    let spec = json!({"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "None"}});
    sandbox
        .apply_value(
            json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": {"name": "liar"}, "spec": spec}),
        )
        .await;
    sandbox.get(COMPOSITION, "liar").await;
    sandbox.witnessed().await;
    let as_corbel =
        PatchParams { field_manager: Some(corbel_api::keys::FIELD_MANAGER.into()), ..PatchParams::default() };
    for observed in [1, -1] {
        let patch = Patch::Merge(json!({"status": {"observedGeneration": observed}}));
        sandbox.api(COMPOSITION).await.patch_status("liar", &as_corbel, &patch).await.unwrap();
    }
    sandbox.get(COMPOSITION, "liar").await;
    let failure = catch_unwind(AssertUnwindSafe(|| drop(sandbox))).unwrap_err();
    assert!(failure.downcast_ref::<String>().unwrap().contains("passes for current without being Ready"));
}
