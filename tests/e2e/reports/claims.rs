//! Reports about composing, which need no cloud.

use futures::{StreamExt, TryStreamExt};
use kube::api::{WatchEvent, WatchParams};
use serde_json::{Value, json};

use crate::support::*;

/// crossplane-contrib/function-patch-and-transform#70
#[tokio::test]
async fn no_data_lost_a_template_that_needs_an_absent_value_leaves_the_child_as_it_is() {
    let sandbox = Sandbox::with_things().await;
    let with = |size: &str| {
        "
lookups: {sizes: {apiVersion: v1, kind: ConfigMap, name: sizes}}
resources: [{name: data, template: {apiVersion: test.example.org/v1, kind: Part, spec: {size: 'SIZE'}}}]"
            .replace("SIZE", size)
    };
    sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: sizes}, data: {old: small}}").await;
    let revision = sandbox.compose(&with("{{lookups.sizes.data.old}}")).await;
    sandbox.thing("a", json!({})).await;
    sandbox.ready(THING, "a").await;
    let parts = sandbox.list(PART).await;

    // The claim's schema shows that this can be absent, so no claim gets the edit.
    sandbox.apply_value(sandbox.composition(&with("{{claim.spec.note}}"))).await;
    let refused = sandbox.reports(COMPOSITION, &sandbox.namespace, "`claim.spec.note` can be absent").await;
    assert_eq!(refused["status"]["revision"], revision);

    sandbox.compose(&with("{{lookups.sizes.data.new}}")).await;
    assert!(!is_ready(&sandbox.reports(THING, "a", "lookups.sizes.data.new").await));
    assert_eq!(sandbox.list(PART).await, parts);
}

/// crossplane/crossplane#7335
#[tokio::test]
async fn status_is_true_a_rejected_label_stays_the_cause_while_its_dependent_waits() {
    let sandbox = Sandbox::with_things().await;
    let composition = r#"
resources:
- {name: first, template: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {team: "{{claim.spec.text}}"}}}}
- {name: second, template: {apiVersion: v1, kind: ConfigMap, data: {of: "{{resources.first.metadata.uid}}"}}}
"#;
    sandbox.compose(composition).await;
    for generation in 1..=3 {
        sandbox.thing("a", json!({"text": "not a label", "count": generation})).await;
        let is_seen = |claim: &Value| claim["status"]["observedGeneration"] == generation;
        let is_tried = |claim: &Value| is_seen(claim) && (generation > 1 || condition(claim, "Stalled").is_object());
        let claim = sandbox.until(THING, "a", "is tried", is_tried).await;
        let cause = condition(&claim, "Ready")["message"].as_str().unwrap();
        assert!(cause.starts_with("first: ") && cause.contains("metadata.labels"), "{}", claim["status"]);
        assert_eq!(inventory_entry(&claim, "second")["state"], "Waiting");
    }
}

/// crossplane/crossplane#7703. Claims have no resync, so a lost event would leave this one unready for good.
#[tokio::test]
async fn quiet_at_rest_a_childs_burst_costs_its_claim_no_write_and_its_last_event_counts() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose("resources: [{name: busy, template: {apiVersion: test.example.org/v1, kind: Part}}]").await;
    sandbox.thing("a", json!({})).await;
    let part = sandbox.child_of(THING, "a", "busy").await;
    let status = |step: u32, ready: &str| json!({"step": step, "conditions": [{"type": "Ready", "status": ready, "message": "warming up"}]});
    sandbox.patch_status(PART, name_of(&part), status(0, "False")).await;
    let before = sandbox.reports(THING, "a", "warming up").await;
    let since = before["metadata"]["resourceVersion"].as_str().unwrap();
    let writes = sandbox.api(THING).await.watch(&WatchParams::default().disable_bookmarks(), since).await.unwrap();

    for step in 1..200 {
        sandbox.patch_status(PART, name_of(&part), status(step, "False")).await;
    }
    sandbox.patch_status(PART, name_of(&part), status(200, "True")).await;
    sandbox.ready(THING, "a").await;
    let Some(WatchEvent::Modified(first)) = writes.boxed().try_next().await.unwrap() else {
        panic!("the watch failed")
    };
    assert!(is_ready(&json!(first)), "the claim was written during the burst: {}", first.data);
}
