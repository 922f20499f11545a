//! Revisions: following, pinning, going back and pruning.

use serde_json::{Value, json};

use super::settings;
use crate::support::*;

const REVISION: Kind = ("corbel.dev/v1alpha1", "CompositionRevision");

async fn text_of(sandbox: &Sandbox, claim: &str) -> Value {
    sandbox.child_of(THING, claim, "settings").await["data"]["text"].take()
}

#[tokio::test]
async fn claims_follow_or_pin_and_going_back_recreates_nothing() {
    let sandbox = Sandbox::with_things().await;
    let first = sandbox.compose(&settings("{text: one}")).await;
    sandbox.thing("follows", json!({})).await;
    sandbox.thing("manual", json!({"compositionUpdatePolicy": "Manual"})).await;
    let child = sandbox.child_of(THING, "follows", "settings").await;
    sandbox.ready_on("manual", &first).await;

    let second = sandbox.compose(&settings("{text: two}")).await;
    sandbox.ready_on("follows", &second).await;
    sandbox.thing("manual", json!({"compositionUpdatePolicy": "Manual", "count": 2})).await;
    sandbox.ready_on("manual", &first).await;
    assert_eq!([text_of(&sandbox, "follows").await, text_of(&sandbox, "manual").await], ["two", "one"]);
    sandbox
        .thing("manual", json!({"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": second}}))
        .await;
    sandbox.ready_on("manual", &second).await;

    assert_eq!(sandbox.compose(&settings("{text: one}")).await, first);
    let claim = sandbox.ready_on("follows", &first).await;
    assert_eq!(inventory_entry(&claim, "settings")["uid"], uid_of(&child));
    assert_eq!([text_of(&sandbox, "follows").await, text_of(&sandbox, "manual").await], ["one", "two"]);

    let refusal = sandbox.try_patch(REVISION, &first, json!({"spec": {"revision": 9}})).await.unwrap_err();
    assert!(refusal.contains("immutable"), "{refusal}");
}

#[tokio::test]
async fn an_invalid_composition_says_why_and_its_claims_stay_on_the_last_valid_one() {
    let sandbox = Sandbox::with_things().await;
    let valid = sandbox.compose(&settings(r#"{text: "{{claim.spec.text}}"}"#)).await;
    sandbox.apply_value(sandbox.composition(&settings(r#"{text: "{{claim.spec.txet}}"}"#))).await;
    sandbox.reports(COMPOSITION, &sandbox.namespace, "did you mean `text`").await;
    sandbox.thing("a", json!({})).await;
    sandbox.ready_on("a", &valid).await;
}

#[tokio::test]
async fn the_latest_revision_comes_back_when_it_is_deleted() {
    let sandbox = Sandbox::with_things().await;
    let latest = sandbox.compose(&settings("{text: one}")).await;
    let deleted = sandbox.get(REVISION, &latest).await;
    sandbox.delete(REVISION, &latest).await;
    let is_new = |revision: &Value| revision["metadata"]["uid"].as_str().is_some_and(|uid| uid != uid_of(&deleted));
    assert_eq!(sandbox.until(REVISION, &latest, "is made again", is_new).await["spec"], deleted["spec"]);
}

#[tokio::test]
async fn unused_revisions_are_pruned_beyond_the_limit_and_used_ones_never() {
    let sandbox = Sandbox::with_things().await;
    let version = async |n: u32| {
        sandbox.compose(&format!("revisionHistoryLimit: 1\n{}", settings(&format!("{{text: v{n}}}")))).await
    };
    let pinned = version(1).await;
    sandbox.thing("manual", json!({"compositionUpdatePolicy": "Manual"})).await;
    sandbox.ready_on("manual", &pinned).await;
    for n in 2..=6 {
        version(n).await;
    }
    let numbers = async || {
        let revisions = sandbox.select(REVISION, &format!("corbel.dev/composition={}", sandbox.namespace)).await;
        let mut numbers: Vec<i64> =
            revisions.iter().filter_map(|revision| revision["spec"]["revision"].as_i64()).collect();
        numbers.sort_unstable();
        numbers
    };
    // The pinned one, one unused, the one that `rollout undo` would go back to, and the latest.
    sandbox.eventually("old revisions are pruned", numbers, |numbers| numbers == &[1, 4, 5, 6]).await;
}
