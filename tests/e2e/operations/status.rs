//! `corbel status`.

use serde_json::{Value, json};

use super::DATA;
use crate::support::*;

const INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");

/// The findings in the test's namespace, each as `problem Kind: message`.
async fn findings(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let output = sandbox.corbel(&[&["status", "-o", "json", "-n", &sandbox.namespace], flags].concat()).await.success();
    let report: Value = serde_json::from_str(&output).unwrap();
    let line = |finding: &Value| {
        let [problem, kind, message] = ["problem", "kind", "message"].map(|field| finding[field].as_str().unwrap());
        format!("{problem} {kind}: {message}")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_lines(found: &[String], wanted: &[(&str, &str)]) {
    let fits = |(line, (start, part)): (&String, &(&str, &str))| line.starts_with(start) && line.contains(part);
    assert!(found.len() == wanted.len() && found.iter().zip(wanted).all(fits), "{found:#?}");
}

#[tokio::test]
async fn status_lists_the_claims_and_children_that_need_a_person() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(DATA).await;
    for name in ["fine", "held", "orphan", "paused", "stuck"] {
        sandbox.thing(name, json!({"deletionPolicy": if name == "orphan" { "Orphan" } else { "Delete" }})).await;
        sandbox.ready(THING, name).await;
    }
    assert_lines(&findings(&sandbox, &[]).await, &[]);

    let data = sandbox.child_of(THING, "held", "data").await;
    sandbox.thing("held", json!({"enabled": false})).await;
    sandbox.reports(THING, "held", "DeletionHeld").await;
    sandbox.delete_and_wait(THING, "orphan").await;
    sandbox.patch(THING, "paused", json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}})).await;
    sandbox.reports(THING, "paused", "ReconcilePaused").await;
    let blocked = sandbox.child_of(THING, "stuck", "data").await;
    sandbox.patch(PART, name_of(&blocked), json!({"metadata": {"finalizers": ["example.org/hold"]}})).await;
    sandbox.patch(THING, "stuck", json!({"spec": {"retainFor": "0s"}})).await;
    sandbox.delete(THING, "stuck").await;
    sandbox.reports(THING, "stuck", "Deleting").await;
    sandbox.thing("stalled", json!({"compositionRevisionRef": {"name": "absent"}})).await;
    sandbox.reports(THING, "stalled", "RevisionNotFound").await;
    let mut wanted = vec![
        ("stalled Thing", "RevisionNotFound"),
        ("held Thing: data", uid_of(&data)),
        ("paused Thing", "crossplane.io/paused"),
        ("released Part", "/orphan"),
    ];
    assert_lines(&findings(&sandbox, &[]).await, &wanted);

    // ConfigMaps are searched only while some composition, such as another test's, has a stateful one.
    sandbox.kubectl(&["delete", "configmaps", "--selector", "corbel.dev/claim-name=paused"]).await.success();
    // Someone takes the finalizer off by force, and the child stays behind.
    sandbox.patch(THING, "paused", json!({"metadata": {"finalizers": null}})).await;
    sandbox.delete_and_wait(THING, "paused").await;
    wanted.splice(2..3, [("deleting Thing", "finalizers: corbel.dev/claim"), ("leaked Part", "/paused is gone")]);
    assert_lines(&findings(&sandbox, &["--stuck-after", "1ms"]).await, &wanted);

    let table = sandbox.corbel(&["status"]).await.stdout;
    let row = table.lines().find(|line| line.contains(&format!("{}/held ", sandbox.namespace)));
    assert!(table.starts_with("PROBLEM ") && row.is_some_and(|row| row.starts_with("held ")), "{table}");
}

#[tokio::test]
async fn status_lists_pending_changes_and_databases_that_have_lost_their_object() {
    let sandbox = Sandbox::shared().await;
    let parameters = json!({"region": "us-east-1", "engine": "mysql", "instanceClass": "db.t3.micro"});
    for name in ["kept", "left"] {
        sandbox.apply_spec(INSTANCE, name, json!({"forProvider": parameters, "deletionPolicy": "Orphan"})).await;
    }
    let left = sandbox.external_name(INSTANCE, "left").await;
    sandbox.ready(INSTANCE, "kept").await;
    sandbox.edit_parameters(INSTANCE, "kept", json!({"instanceClass": "db.t3.small"})).await;
    sandbox.until(INSTANCE, "kept", "has a pending change", |object| object["status"]["pending"].is_array()).await;
    sandbox.delete_and_wait(INSTANCE, "left").await;

    let pending = ("pending DBInstance", "instanceClass becomes db.t3.small");
    assert_lines(&findings(&sandbox, &[]).await, &[pending]);
    let cloud = ["--cloud", "--provider-config", "default"];
    assert_lines(&findings(&sandbox, &cloud).await, &[pending, ("leaked DBInstance", "/DBInstance/left) is gone")]);
    let table = sandbox.corbel(&[&["status", "-n", &sandbox.namespace], &cloud[..]].concat()).await.success();
    assert!(table.contains(&left), "{table}");
    assert_lines(&findings(&sandbox, &[&cloud[..], &["--installation-id", "other"]].concat()).await, &[pending]);
}
