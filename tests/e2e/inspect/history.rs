//! `corbel history`, and the log lines of deletions.

use serde_json::{Value, json};

use super::assert_line;
use crate::support::{stores::Store, *};

const COMPOSED: &str = r#"
resources:
- {name: settings, template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{claim.spec.text}}"}}}
- {name: data, stateful: true, when: "{{claim.spec.enabled}}", readyWhen: true, template: {apiVersion: test.example.org/v1, kind: Part}}
"#;

/// Each entry as `EVENT WHAT <- CAUSE`.
async fn history(sandbox: &Sandbox, claim: &str) -> Vec<String> {
    let story = sandbox.corbel(&["history", claim, "-n", &sandbox.namespace, "-o", "json"]).await.json();
    let line = |entry: &Value| {
        let [event, what, cause] = ["event", "what", "cause"].map(|field| entry[field].as_str().unwrap());
        format!("{event} {what} <- {cause}")
    };
    story["history"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn each_change_is_told_with_its_cause_when_the_events_are_gone() {
    let sandbox = Sandbox::with_things().await;
    let first = sandbox.compose(COMPOSED).await;
    sandbox.thing("a", json!({})).await;
    sandbox.ready(THING, "a").await;
    let settings = sandbox.child_of(THING, "a", "settings").await;
    sandbox.delete(CONFIG_MAP, name_of(&settings)).await;
    let is_back =
        |claim: &Value| inventory_entry(claim, "settings")["uid"].as_str().is_some_and(|uid| uid != uid_of(&settings));
    sandbox.until(THING, "a", "has its settings again", is_back).await;

    let mut renamed = sandbox.composition(&COMPOSED.replace("name: settings", "name: options"));
    renamed["metadata"]["annotations"] = json!({"corbel.dev/commit": "main@sha1:c0ffee"});
    sandbox.apply_value(renamed).await;
    let is_renamed = |it: &Value| is_ready(it) && inventory_entry(it, "settings").is_null();
    let second = sandbox.until(THING, "a", "has moved", is_renamed).await["status"]["revision"].take();
    let second = second.as_str().unwrap();

    let data = sandbox.child_of(THING, "a", "data").await;
    sandbox
        .kubectl(&["patch", "thing", "a", "--type=merge", "--field-manager=ann", "-p", r#"{"spec":{"enabled":false}}"#])
        .await
        .success();
    sandbox.reports(THING, "a", "DeletionHeld").await;
    sandbox.team().await.corbel(&["approve", "thing", "a", "data"]).await.success();
    sandbox.until(THING, "a", "has no data", |it| is_ready(it) && inventory_entry(it, "data").is_null()).await;
    sandbox.kubectl(&["delete", "events", "--all"]).await.success();

    let (told, namespace) = (history(&sandbox, "thing/a").await, &sandbox.namespace);
    assert!(told[0].starts_with(&format!("Claimed {first} <- by ")), "{told:#?}");
    let mut told = told[1..].to_vec();
    // The pass that creates the one also deletes the other.
    told[3..5].sort();
    let wanted = [
        "Created settings, data <- the new claim".to_owned(),
        "Created settings, again <- its deletion by someone else".to_owned(),
        format!("Moved {first} -> {second} <- Composition {namespace}, commit main@sha1:c0ffee"),
        format!("Created options <- revision {second}"),
        format!("Deleted settings <- revision {second}"),
        "Edited generation 2: enabled (none) -> false <- by ann".to_owned(),
        "Held deleting data <- generation 2".to_owned(),
        format!("Approved deleting data <- by corbel-cli (system:serviceaccount:{namespace}:team)"),
        "Deleted data <- the approval".to_owned(),
    ];
    assert_eq!(told, wanted);
    for deleted in [&settings, &data] {
        assert_line(&sandbox.log(), &["INFO", "deleted", &format!("{namespace}/{}", name_of(deleted))]);
    }
    sandbox.corbel(&["rollout", "undo", namespace]).await.success();
    sandbox.ready_on("a", &first).await;
    assert_line(
        &history(&sandbox, "thing/a").await.join("\n"),
        &[&format!("Moved {second} -> {first} <- the rollback")],
    );
    let mut reverted = sandbox.composition(COMPOSED);
    reverted["metadata"]["annotations"] = json!({"corbel.dev/commit": "the revert"});
    sandbox.apply_value(reverted).await;
    let has_commit = |revision: &Value| revision["metadata"]["annotations"]["corbel.dev/commit"] == "the revert";
    sandbox.until((COMPOSITION.0, "CompositionRevision"), &first, "names the revert", has_commit).await;
    assert_line(&sandbox.corbel(&["history", "thing/b", "-n", namespace]).await.failure(), &["the choices are a"]);
}

#[tokio::test]
async fn a_rotation_is_told_and_a_deleted_claim_has_its_history_in_its_record() {
    let sandbox = Sandbox::shared().await;
    sandbox.apply_value(Store::SHARED.claim("db", "us-east-1")).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "db").await;
    sandbox
        .patch(POSTGRESQL_INSTANCE, "db", json!({"spec": {"parameters": {"rotation": {"request": "leak 7"}}}}))
        .await;
    let rotations =
        async || Vec::from_iter(history(&sandbox, "pg/db").await.into_iter().filter(|it| it.starts_with("Rotated")));
    let told = sandbox.eventually("the rotation is told", rotations, |told| !told.is_empty()).await;
    assert!(told.len() == 1 && told[0].ends_with(r#"<- the request "leak 7""#), "{told:?}");

    sandbox.ready(POSTGRESQL_INSTANCE, "db").await;
    sandbox.delete_and_wait(POSTGRESQL_INSTANCE, "db").await;
    let told = history(&sandbox, "pg/db").await.join("\n");
    assert_line(&told, &["Edited generation 2: parameters.rotation.request (none) -> leak 7"]);
    assert_line(&told, &["Deleted the claim"]);
    assert_line(&told, &["Released Database", "closed as", "RetainedClaim"]);
    assert_line(&sandbox.log(), &["INFO", "closing its resource", &sandbox.namespace]);
}
