//! Creating, updating, repairing and pruning children.

use serde_json::{Value, json};

use super::settings;
use crate::support::*;

const TWO_LAYERS: &str = r#"
resources:
- name: network
  template: {apiVersion: test.example.org/v1, kind: Part, spec: {forProvider: {text: "{{claim.spec.text}}"}}}
- name: settings
  template: {apiVersion: v1, kind: ConfigMap, data: {address: "{{resources.network.status.address}}"}}
status: {echo: "{{resources.network.status.address}}"}
connectionDetails: {address: "{{resources.network.status.address}}"}
"#;

fn reported(generation: i64, kind: &str, status: &str, message: &str) -> Value {
    json!({"observedGeneration": generation, "conditions": [{"type": kind, "status": status, "message": message}]})
}

#[tokio::test]
async fn status_is_true_a_child_waits_for_what_it_refers_to_and_the_deepest_cause_shows() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(TWO_LAYERS).await;
    let new = sandbox.thing("a", json!({"writeConnectionSecretToRef": {"name": "out"}})).await;
    assert_eq!(new["status"], json!({"observedGeneration": -1}));
    let network = sandbox.child_of(THING, "a", "network").await;
    let network = name_of(&network);

    sandbox.patch_status(PART, network, json!({"address": "10.0.0.1"})).await;
    sandbox.patch_status(PART, network, reported(1, "Stalled", "True", "quota exceeded")).await;
    let claim = sandbox.reports(THING, "a", "network: quota exceeded").await;
    assert_eq!(condition(&claim, "Stalled")["status"], "True");
    assert_eq!(inventory_entry(&claim, "settings")["message"], "waiting for network to be Ready");
    assert!(sandbox.select(CONFIG_MAP, "corbel.dev/claim-name=a").await.is_empty());

    sandbox.patch_status(PART, network, reported(1, "Ready", "True", "")).await;
    assert_eq!(sandbox.ready(THING, "a").await["status"]["echo"], "10.0.0.1");
    assert_eq!(sandbox.get(SECRET, "out").await["data"]["address"], "MTAuMC4wLjE=");

    // The child's Ready is about its old spec now.
    sandbox.thing("a", json!({"text": "new", "writeConnectionSecretToRef": {"name": "out"}})).await;
    let claim = sandbox.until(THING, "a", "is seen", |claim| claim["status"]["observedGeneration"] == 2).await;
    assert_eq!(condition(&claim, "Ready")["status"], "False");

    // Readiness gates creation only.
    for last in 2..100 {
        sandbox.patch_status(PART, network, json!({"address": format!("10.0.0.{last}")})).await;
    }
    let settings = sandbox.child_of(THING, "a", "settings").await;
    sandbox.until(CONFIG_MAP, name_of(&settings), "follows", |map| map["data"]["address"] == "10.0.0.99").await;
    sandbox.patch_status(PART, network, reported(2, "Ready", "True", "")).await;
    sandbox.ready(THING, "a").await;
}

#[tokio::test]
async fn an_edited_or_deleted_child_is_repaired_and_other_managers_fields_stay() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(&settings(r#"{text: "{{claim.spec.text}}", note: "{{optional claim.spec.note}}"}"#)).await;
    sandbox.thing("a", json!({"note": "temporary"})).await;
    let first = sandbox.child_of(THING, "a", "settings").await;
    let name = name_of(&first);
    let has_data = async |data: Value| sandbox.until(CONFIG_MAP, name, "is right", |map| map["data"] == data).await;

    sandbox.patch(CONFIG_MAP, name, json!({"data": {"text": "edited", "theirs": "kept"}})).await;
    has_data(json!({"text": "hello", "note": "temporary", "theirs": "kept"})).await;
    sandbox.thing("a", json!({})).await;
    has_data(json!({"text": "hello", "theirs": "kept"})).await;
    sandbox.patch(CONFIG_MAP, name, json!({"metadata": {"labels": null}})).await;
    sandbox.until(CONFIG_MAP, name, "is marked again", |map| map["metadata"]["labels"].is_object()).await;

    sandbox.delete(CONFIG_MAP, name).await;
    assert_ne!(uid_of(&has_data(json!({"text": "hello"})).await), uid_of(&first));
}

#[tokio::test]
async fn items_come_and_go_by_key_and_a_lookup_is_watched() {
    let sandbox = Sandbox::with_things().await;
    let composition = r#"
lookups: {shared: {apiVersion: v1, kind: ConfigMap, name: shared}}
resources:
- name: item
  forEach: "{{claim.spec.items}}"
  key: "{{item}}"
  template:
    apiVersion: test.example.org/v1
    kind: Part
    metadata: {name: "{{item}}"}
    spec: {colour: "{{default lookups.shared.data.colour 'none'}}"}
"#;
    sandbox.compose(composition).await;
    sandbox.thing("a", json!({"items": ["one", "two"]})).await;
    sandbox.reports(THING, "a", "lookups.shared").await;
    for colour in ["red", "blue"] {
        let shared = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}, "data": {"colour": colour}});
        sandbox.apply_value(shared).await;
        sandbox.until(PART, "two", "follows", |part| part["spec"]["colour"] == colour).await;
    }
    let two = sandbox.get(PART, "two").await;
    sandbox.thing("a", json!({"items": ["two", "three"]})).await;
    sandbox.ready(THING, "a").await;
    assert_eq!(sandbox.list(PART).await.iter().map(name_of).collect::<Vec<_>>(), ["three", "two"]);
    assert_eq!(sandbox.get(PART, "two").await, two);
}

#[tokio::test]
async fn no_data_lost_a_pass_that_waits_writes_nothing_there_and_prunes_nothing() {
    let sandbox = Sandbox::with_things().await;
    let before = "
resources:
- {name: kept, template: {apiVersion: test.example.org/v1, kind: Part, spec: {size: 1}}}
- {name: dropped, template: {apiVersion: test.example.org/v1, kind: Part}}
";
    sandbox.compose(before).await;
    sandbox.thing("a", json!({})).await;
    sandbox.ready(THING, "a").await;
    let parts = sandbox.list(PART).await;

    let after = r#"
lookups: {missing: {apiVersion: corbel.dev/v1alpha1, kind: EnvironmentConfig, name: $NAMESPACE}}
resources:
- {name: kept, template: {apiVersion: test.example.org/v1, kind: Part, spec: {size: "{{lookups.missing.data.size}}"}}}
"#;
    sandbox.compose(after).await;
    assert!(!is_ready(&sandbox.reports(THING, "a", "waiting for lookups.missing").await));
    assert_eq!(sandbox.list(PART).await, parts);

    sandbox
        .apply(
            "{apiVersion: corbel.dev/v1alpha1, kind: EnvironmentConfig, metadata: {name: $NAMESPACE}, data: {size: 2}}",
        )
        .await;
    sandbox.ready(THING, "a").await;
    assert_eq!(sandbox.list(PART).await.iter().map(|part| &part["spec"]["size"]).collect::<Vec<_>>(), [2]);
}

#[tokio::test]
async fn a_rejected_child_is_the_reported_cause_until_it_is_mended() {
    let sandbox = Sandbox::with_things().await;
    let composition = r#"
resources:
- {name: first, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{claim.spec.text}}"}}}
- {name: second, dependsOn: [first], template: {apiVersion: v1, kind: ConfigMap}}
"#;
    sandbox.compose(composition).await;
    sandbox.thing("a", json!({"text": "Not A Name"})).await;
    let claim = sandbox.reports(THING, "a", "RFC 1123").await;
    assert_eq!(inventory_entry(&claim, "second")["state"], "Waiting");
    sandbox.thing("a", json!({"text": "legal"})).await;
    let claim = sandbox.ready(THING, "a").await;
    assert_eq!(claim["status"]["resources"].as_array().unwrap().len(), 2);
    assert_eq!(inventory_entry(&claim, "first")["name"], "legal");
}

#[tokio::test]
async fn exactly_once_a_renamed_resource_at_a_new_api_version_keeps_its_child() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose("resources: [{name: old, template: {apiVersion: test.example.org/v1, kind: Part}}]").await;
    sandbox.thing("a", json!({})).await;
    let part = sandbox.child_of(THING, "a", "old").await;
    let renamed =
        "resources: [{name: new, previousNames: [old], template: {apiVersion: test.example.org/v2, kind: Part}}]";
    let claim = sandbox.ready_on("a", &sandbox.compose(renamed).await).await;
    assert_eq!(inventory_entry(&claim, "new")["uid"], uid_of(&part));
    assert_eq!(sandbox.list(PART).await.len(), 1);
}

#[tokio::test]
async fn a_paused_claim_is_left_alone() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(&settings(r#"{text: "{{claim.spec.text}}"}"#)).await;
    sandbox.thing("a", json!({})).await;
    let child = sandbox.child_of(THING, "a", "settings").await;
    let pause = |value: Value| json!({"annotations": {"crossplane.io/paused": value}});
    sandbox.patch(THING, "a", json!({"metadata": pause(json!("true")), "spec": {"text": "new"}})).await;
    sandbox.reports(THING, "a", "ReconcilePaused").await;
    assert_eq!(sandbox.get(CONFIG_MAP, name_of(&child)).await, child);
    sandbox.patch(THING, "a", json!({"metadata": pause(Value::Null)})).await;
    sandbox.ready(THING, "a").await;
    assert_eq!(sandbox.get(CONFIG_MAP, name_of(&child)).await["data"]["text"], "new");
}

#[tokio::test]
async fn exactly_once_a_job_with_a_ttl_is_not_run_again_and_one_that_is_read_stays() {
    const JOB: Kind = ("batch/v1", "Job");
    let sandbox = Sandbox::with_things().await;
    let job = |name: &str| {
        let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "it", "image": name}]}});
        let spec = json!({"ttlSecondsAfterFinished": 0, "template": pod});
        json!({"name": name, "template": {"apiVersion": JOB.0, "kind": JOB.1, "metadata": {"name": name}, "spec": spec}})
    };
    let data = json!({"text": "{{claim.spec.text}}", "at": "{{resources.read.status.completionTime}}"});
    let after = json!({"name": "after", "dependsOn": ["load"], "template": {"apiVersion": "v1", "kind": "ConfigMap", "data": data}});
    sandbox.compose(&json!({"resources": [job("load"), job("read"), after]}).to_string()).await;
    sandbox.thing("a", json!({})).await;
    let ttl = async |name: &str| sandbox.exists(JOB, name).await["spec"]["ttlSecondsAfterFinished"].take();
    for name in ["load", "read"] {
        assert!(ttl(name).await.is_null(), "Kubernetes could remove it before Corbel has seen it complete");
        crate::catalog::end_migration(&sandbox, name, true).await;
    }
    sandbox.ready(THING, "a").await;
    assert_eq!([ttl("load").await, ttl("read").await], [json!(0), Value::Null]);

    sandbox.delete_and_wait(JOB, "load").await;
    sandbox.thing("a", json!({"text": "later"})).await;
    sandbox.ready(THING, "a").await;
    assert_eq!(sandbox.child_of(THING, "a", "after").await["data"]["text"], "later");
    assert!(sandbox.get(JOB, "load").await.is_null());
    sandbox.delete_and_wait(THING, "a").await;
}

#[tokio::test]
async fn a_volume_that_is_not_bound_holds_up_what_depends_on_it_unless_that_uses_it() {
    let sandbox = Sandbox::with_things().await;
    let composition = "
resources:
- name: volume
  template: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- {name: other, dependsOn: [volume], template: {apiVersion: v1, kind: ConfigMap}}
- {name: user, template: {apiVersion: test.example.org/v1, kind: Part, spec: {claimName: '{{resources.volume.metadata.name}}'}}}
";
    sandbox.compose(composition).await;
    sandbox.thing("a", json!({})).await;
    sandbox.child_of(THING, "a", "user").await;
    let claim = sandbox.reports(THING, "a", "volume: not bound yet").await;
    assert_eq!(inventory_entry(&claim, "other")["message"], "waiting for volume to be Ready");
}

#[tokio::test]
async fn a_template_sees_the_defaults_of_a_claim_that_it_nests_or_looks_up() {
    let (outer, inner) = (Sandbox::with_things().await, Sandbox::with_things().await);
    inner.compose("resources: []").await;
    let nested = json!({"apiVersion": THING.0, "kind": THING.1, "spec": {"compositionRef": {"name": inner.namespace}}});
    let composition = json!({
        "lookups": {"own": {"apiVersion": THING.0, "kind": THING.1, "name": "a"}},
        "resources": [{"name": "nested", "template": nested}],
        "status": {"echo": "{{claim.spec.text}} {{resources.nested.spec.text}} {{lookups.own.spec.text}}"},
    });
    outer.compose(&composition.to_string()).await;
    outer.thing("a", json!({})).await;
    let claim = outer.ready(THING, "a").await;
    assert_eq!((&claim["status"]["echo"], &claim["spec"]["text"]), (&json!("hello hello hello"), &Value::Null));
}
