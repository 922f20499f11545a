//! Changes that erase data or the way back to it.

use corbel_api::keys::APPROVE_ERASURE;
use serde_json::{Value, json};

use super::{all_reach, plan, reaches};
use crate::support::*;

const QUEUE: Kind = ("aws.corbel.dev/v1alpha1", "Queue");
const HOUR: u32 = 3600;

/// A composition of one queue, which is named as its claim and keeps messages for this many hours.
fn keeping(hours: &str) -> Value {
    let parameters = json!({"region": "us-east-1", "messageRetentionSeconds": format!("{{{{mul {hours} {HOUR}}}}}")});
    let metadata = json!({"name": "{{claim.metadata.name}}"});
    let template =
        json!({"apiVersion": QUEUE.0, "kind": QUEUE.1, "metadata": metadata, "spec": {"forProvider": parameters}});
    json!({"resources": [{"name": "queue", "template": template}]})
}

async fn hours(sandbox: &Sandbox, name: &str) -> u64 {
    sandbox.get(QUEUE, name).await["spec"]["forProvider"]["messageRetentionSeconds"].as_u64().unwrap() / u64::from(HOUR)
}

async fn gets(sandbox: &Sandbox, name: &str, wanted: u64) {
    let what = format!("{name} keeps messages for {wanted} hours");
    sandbox.eventually(&what, async || hours(sandbox, name).await, |hours| *hours == wanted).await;
}

/// Waits until the claim, as it is now, holds an erasure.
async fn holds(sandbox: &Sandbox, kind: Kind<'_>, name: &str) -> Value {
    let is_held = |claim: &Value| {
        condition(claim, "Stalled")["reason"] == "ErasureHeld"
            && claim["status"]["observedGeneration"] == claim["metadata"]["generation"]
    };
    sandbox.until(kind, name, "holds an erasure", is_held).await
}

#[tokio::test]
async fn no_data_lost_a_composition_erases_only_once_approved_in_one_command_or_in_git() {
    let sandbox = Sandbox::with_things().await;
    let first = sandbox.compose(&keeping("(mul claim.spec.count 4)").to_string()).await;
    for (name, count) in [("a", 10), ("b", 20), ("c", 30)] {
        sandbox.thing(name, json!({"count": count})).await;
    }
    all_reach(&sandbox, &first, is_ready).await;
    let all_hours = async || [hours(&sandbox, "a").await, hours(&sandbox, "b").await, hours(&sandbox, "c").await];

    let halved = keeping("(mul claim.spec.count 2)").to_string();
    for level in ["disruptive", "destructive"] {
        let planned = plan(&sandbox, &sandbox.composition(&halved), &["--fail-on", level]).await;
        assert!(planned.code == Some(1) && planned.stdout.contains("Claims by class: 3 erase."), "{planned:?}");
    }
    let second = sandbox.compose(&halved).await;
    assert_eq!(condition(&reaches(&sandbox, "AwaitingApproval").await, "Stalled")["reason"], "ErasureHeld");
    assert_eq!(all_hours().await, [40, 80, 120]);
    let listed = sandbox.corbel(&["approve", "-n", &sandbox.namespace]).await.success();
    assert!(listed.lines().count() == 2 && listed.contains("`queue` messageRetentionSeconds"), "{listed}");

    // Each claim gets another value, and only the first has been reached.
    assert_eq!(sandbox.corbel(&["approve", "--composition", &sandbox.namespace]).await.success().lines().count(), 3);
    all_reach(&sandbox, &second, is_ready).await;
    assert_eq!(all_hours().await, [20, 40, 60]);

    let mut in_git = sandbox.composition(&keeping("5").to_string());
    let printed = plan(&sandbox, &in_git, &[]).await.success();
    let ids = printed.split_once(&format!("{APPROVE_ERASURE}: ")).unwrap().1.trim().trim_matches('"');
    in_git["metadata"]["annotations"] = json!({APPROVE_ERASURE: ids});
    let printed = plan(&sandbox, &in_git, &[]).await.success();
    assert!(printed.contains("3 erase") && !printed.contains("approval"), "{printed}");
    sandbox.apply_value(in_git).await;
    reaches(&sandbox, "Complete").await;
    assert_eq!(all_hours().await, [5; 3]);
}

#[tokio::test]
async fn no_data_lost_a_claims_edit_erases_what_it_asks_for_and_not_what_a_lookup_has_brought() {
    let sandbox = Sandbox::with_things().await;
    let factor = async |factor: &str| {
        let data = json!({"factor": factor});
        sandbox
            .apply_value(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "env"}, "data": data}))
            .await
    };
    factor("4").await;
    let mut composition = keeping("(mul claim.spec.count (int lookups.env.data.factor))");
    composition["lookups"] = json!({"env": {"apiVersion": "v1", "kind": "ConfigMap", "name": "env"}});
    sandbox.compose(&composition.to_string()).await;
    sandbox.thing("a", json!({"count": 10})).await;
    sandbox.ready(THING, "a").await;
    let planned = plan(&sandbox, &sandbox.thing_manifest("a", json!({"count": 5})), &[]).await.success();
    assert!(planned.contains("1 erase") && !planned.contains("approval"), "{planned}");
    sandbox.thing("a", json!({"count": 5})).await;
    sandbox.ready(THING, "a").await;
    assert_eq!(hours(&sandbox, "a").await, 20);

    factor("1").await;
    holds(&sandbox, THING, "a").await;
    sandbox.thing("a", json!({"count": 5, "text": "unrelated"})).await;
    holds(&sandbox, THING, "a").await;
    assert_eq!(hours(&sandbox, "a").await, 20);
    factor("4").await;
    assert!(sandbox.ready(THING, "a").await["status"]["heldErasures"].is_null());

    factor("2").await;
    holds(&sandbox, THING, "a").await;
    sandbox
        .corbel(&["approve", "-n", &sandbox.namespace, "things.test.example.org", "a", "--erasures"])
        .await
        .success();
    gets(&sandbox, "a", 10).await;
}

#[tokio::test]
async fn no_data_lost_a_new_rule_for_a_claims_data_waits_unless_the_claim_is_new_or_has_asked() {
    let sandbox = Sandbox::with_things().await;
    let profile =
        json!({"group": "", "kind": "PodTemplate", "erasesWhen": {"template.spec.activeDeadlineSeconds": "Lowered"}});
    sandbox.apply_spec(("corbel.dev/v1alpha1", "KindProfile"), &sandbox.namespace, profile).await;
    let with_rule = |when: &str| {
        let pod = json!({"spec": {"activeDeadlineSeconds": 1, "containers": [{"name": "it", "image": "it"}]}});
        let template = json!({"apiVersion": "v1", "kind": "PodTemplate", "template": pod});
        let rule = json!({"name": "rule", "when": when, "dependsOn": ["data"], "template": template});
        json!({"resources": [{"name": "data", "stateful": true, "template": {"apiVersion": PART.0, "kind": PART.1}}, rule]}).to_string()
    };
    let first = sandbox.compose(&with_rule("{{gt claim.spec.count 1}}")).await;
    for (name, count) in [("new", 2), ("asks", 1), ("silent", 1)] {
        sandbox.thing(name, json!({"count": count})).await;
    }
    all_reach(&sandbox, &first, is_ready).await;
    sandbox.thing("asks", json!({"count": 2})).await;
    sandbox.child_of(THING, "asks", "rule").await;

    let for_all = with_rule("{{gt claim.spec.count 0}}");
    let planned = plan(&sandbox, &sandbox.composition(&for_all), &[]).await.success();
    assert!(planned.contains("Claims by class: 1 erase, 1 create."), "{planned}");
    sandbox.compose(&for_all).await;
    assert!(inventory_entry(&holds(&sandbox, THING, "silent").await, "rule")["uid"].is_null());
    sandbox.corbel(&["approve", "--composition", &sandbox.namespace]).await.success();
    sandbox.child_of(THING, "silent", "rule").await;
}

#[tokio::test]
async fn no_data_lost_a_deletion_keeps_the_retention_that_its_claim_had_accepted() {
    let sandbox = Sandbox::with_things().await;
    let (group, name) =
        (format!("{}.example.org", sandbox.namespace), format!("boxes.{}.example.org", sandbox.namespace));
    let (version, schema) = (format!("{group}/v1"), json!({"openAPIV3Schema": {"type": "object"}}));
    let versions = json!([{"name": "v1", "served": true, "referenceable": true, "schema": schema}]);
    let kind = (version.as_str(), "Box");
    sandbox
        .apply_spec(
            DEFINITION,
            &name,
            json!({"group": group, "names": {"kind": "Box", "plural": "boxes"}, "versions": versions}),
        )
        .await;
    sandbox.ready(DEFINITION, &name).await;
    let resources = json!([{"name": "data", "stateful": true, "template": {"apiVersion": PART.0, "kind": PART.1}}]);
    let spec = json!({"compositeTypeRef": {"apiVersion": kind.0, "kind": kind.1}, "resources": resources});
    sandbox.apply_spec(COMPOSITION, &sandbox.namespace, spec).await;
    sandbox.apply_spec(kind, "a", json!({})).await;
    sandbox.ready(kind, "a").await;

    let mut forgetful = sandbox.get(DEFINITION, &name).await;
    forgetful["spec"]["defaultRetainFor"] = json!("0s");
    assert!(plan(&sandbox, &forgetful, &[]).await.success().contains("1 claim: `the claim` spec.retainFor"));
    sandbox.patch(DEFINITION, &name, json!({"spec": {"defaultRetainFor": "0s"}})).await;
    assert_eq!(holds(&sandbox, kind, "a").await["status"]["heldErasures"][0]["to"], "0s");
    sandbox.delete_and_wait(kind, "a").await;
    let until: jiff::Timestamp = sandbox.records().await[0]["spec"]["until"].as_str().unwrap().parse().unwrap();
    assert!(until.duration_since(jiff::Timestamp::now()).as_hours() > 160, "{until}");
}

#[tokio::test]
async fn no_data_lost_a_nested_claim_erases_for_its_parents_edit_and_not_for_its_parents_composition() {
    let (outer, inner) = (Sandbox::with_things().await, Sandbox::with_things().await);
    inner.compose(&keeping("claim.spec.count").to_string()).await;
    let nesting = |factor: u32| {
        let count = format!("{{{{mul claim.spec.count {factor}}}}}");
        let spec = json!({"compositionRef": {"name": inner.namespace}, "count": count, "text": "{{claim.spec.text}}"});
        let template = json!({"apiVersion": THING.0, "kind": THING.1, "metadata": {"name": "in"}, "spec": spec});
        json!({"resources": [{"name": "nested", "template": template}]}).to_string()
    };
    outer.compose(&nesting(2)).await;
    for count in [10, 5] {
        outer.thing("a", json!({"count": count})).await;
        outer.ready(THING, "a").await;
        assert_eq!(hours(&outer, "in").await, 2 * count);
    }

    let planned = plan(&outer, &outer.composition(&nesting(1)), &[]).await.success();
    assert!(planned.contains(&format!("annotate Composition {}", inner.namespace)), "{planned}");
    outer.compose(&nesting(1)).await;
    holds(&outer, THING, "a").await;
    outer.thing("a", json!({"count": 5, "text": "unrelated"})).await;
    outer.until(THING, "in", "has the edit", |nested| nested["spec"]["text"] == "unrelated").await;
    holds(&outer, THING, "in").await;
    assert_eq!(hours(&outer, "in").await, 10);
    outer.corbel(&["approve", "--composition", &outer.namespace]).await.success();
    gets(&outer, "in", 5).await;
    reaches(&outer, "Complete").await;
}

#[tokio::test]
async fn no_data_lost_a_definitions_new_default_waits_for_approval_is_never_stored_and_is_undone_by_a_revert() {
    let sandbox = Sandbox::with_things().await;
    let group = format!("{}.example.org", sandbox.namespace);
    let (version, name) = (format!("{group}/v1"), format!("inboxes.{group}"));
    let kind = (version.as_str(), "Inbox");
    let definition = |hours: Value| {
        let schema =
            json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"hours": hours}}}});
        let versions =
            json!([{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}]);
        let spec = json!({"group": group, "names": {"kind": "Inbox", "plural": "inboxes"}, "versions": versions});
        json!({"apiVersion": DEFINITION.0, "kind": DEFINITION.1, "metadata": {"name": name}, "spec": spec})
    };
    let plain = definition(json!({"type": "integer"}));
    sandbox.apply_value(plain.clone()).await;
    sandbox.ready(DEFINITION, &name).await;
    let mut composition = sandbox.composition(&keeping("(default claim.spec.hours 96)").to_string());
    composition["spec"]["compositeTypeRef"] = json!({"apiVersion": kind.0, "kind": kind.1});
    sandbox.apply_value(composition).await;
    sandbox.apply_spec(kind, "a", json!({})).await;
    sandbox.ready(kind, "a").await;

    let with_default = definition(json!({"type": "integer", "default": 2}));
    assert!(plan(&sandbox, &with_default, &[]).await.success().contains("Erasing waits for approval"));
    sandbox.apply_value(with_default).await;
    holds(&sandbox, kind, "a").await;
    assert_eq!(hours(&sandbox, "a").await, 96);
    sandbox.corbel(&["approve", "--composition", &sandbox.namespace]).await.success();
    gets(&sandbox, "a", 2).await;
    sandbox.apply_spec(kind, "b", json!({})).await;
    sandbox.ready(kind, "b").await;
    sandbox.apply_value(plain).await;
    for name in ["a", "b"] {
        gets(&sandbox, name, 96).await;
        assert_eq!(sandbox.ready(kind, name).await["spec"], json!({}));
    }

    // The API server needs this default for the rule, and would store it.
    let ruled = json!({"type": "integer", "default": 100, "x-kubernetes-validations": [{"rule": "self >= oldSelf"}]});
    sandbox.apply_value(definition(ruled)).await;
    sandbox.reports(DEFINITION, &name, "the new default of `spec.hours` would be stored").await;
}
