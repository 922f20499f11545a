//! Revisions, pruning, environments and functions that fail.

use serde_json::{Value, json};

use super::*;
use crate::support::SECRET;

pub(super) fn pipeline(resources: &[Value], last_step: Option<Value>) -> Value {
    let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources});
    let first = json!({"step": "patch", "functionRef": {"name": "function-patch-and-transform"}, "input": input});
    json!({"mode": "Pipeline", "pipeline": Vec::from_iter([first].into_iter().chain(last_step))})
}

/// Restates CompositionRevisionSelection.
#[tokio::test]
async fn a_pinned_claim_stays_on_its_revision_while_others_follow() {
    let sandbox = stores().await;
    let with_note = |note: &str| json!({"resources": [part("disk", json!({"note": note}))]});
    apply_composition(&sandbox, with_note("one")).await;
    for name in ["follows", "pinned"] {
        apply_store(&sandbox, name, own_composition(&sandbox)).await;
    }
    let first = holds(&sandbox, STORE, "pinned", "Ready").await["spec"]["compositionRevisionRef"].clone();
    apply_composition(&sandbox, with_note("two")).await;
    until_part(&sandbox, "pinned", "disk", "follows", |disk| disk["spec"]["forProvider"]["note"] == "two").await;
    holds(&sandbox, STORE, "pinned", "Ready").await;
    sandbox.until(STORE, "pinned", "shows it", |claim| claim["spec"]["compositionRevisionRef"] != first).await;

    let pin = json!({"spec": {"compositionUpdatePolicy": "Manual", "compositionRevisionRef": first}});
    sandbox.patch(STORE, "pinned", pin).await;
    until_part(&sandbox, "pinned", "disk", "goes back", |disk| disk["spec"]["forProvider"]["note"] == "one").await;
    apply_composition(&sandbox, with_note("three")).await;
    until_part(&sandbox, "follows", "disk", "follows", |disk| disk["spec"]["forProvider"]["note"] == "three").await;
    assert_eq!(composite_of(&sandbox, "pinned").await["spec"]["compositionRevisionRef"], first);

    // Earlier content finds its earlier revision, which becomes the latest.
    apply_composition(&sandbox, with_note("one")).await;
    sandbox.until(STORE, "follows", "goes back", |claim| claim["spec"]["compositionRevisionRef"] == first).await;
    let revisions = sandbox.select(REVISION, &format!("crossplane.io/composition-name={}", sandbox.namespace)).await;
    let mut numbers: Vec<i64> = revisions.iter().map(|one| one["spec"]["revision"].as_i64().unwrap()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, [2, 3, 4]);
}

#[tokio::test]
async fn no_data_lost_a_dead_or_fatal_function_deletes_nothing() {
    let sandbox = stores().await;
    let both = [part("disk", json!({})), part("cache", json!({}))];
    apply_composition(&sandbox, pipeline(&both, None)).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    let before = below(&sandbox, PART, "db").await;
    assert_eq!(before.len(), 2);

    let dead = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let annotations = json!({"corbel.dev/address": dead.local_addr().unwrap().to_string()});
    tokio::spawn(async move { while dead.accept().await.is_ok() {} });
    let metadata = json!({"name": sandbox.namespace, "annotations": annotations});
    sandbox.apply_value(json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": metadata})).await;
    let step = json!({"step": "dead", "functionRef": {"name": sandbox.namespace}});
    apply_composition(&sandbox, pipeline(&both[..1], Some(step))).await;
    sandbox.reports(STORE, "db", &format!("step \"dead\": function \"{}\"", sandbox.namespace)).await;
    assert_eq!(below(&sandbox, PART, "db").await, before);

    let configs = json!({"environmentConfigs": [{"type": "Reference", "ref": {"name": sandbox.namespace}}]});
    let input = json!({"apiVersion": "environmentconfigs.fn.crossplane.io/v1beta1", "kind": "Input", "spec": configs});
    let step = json!({"step": "fatal", "functionRef": {"name": "function-environment-configs"}, "input": input});
    apply_composition(&sandbox, pipeline(&both[..1], Some(step))).await;
    sandbox.reports(STORE, "db", "step \"fatal\"").await;
    assert_eq!(below(&sandbox, PART, "db").await, before);

    sandbox
        .apply(
            "{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: $NAMESPACE}}",
        )
        .await;
    until_part(&sandbox, "db", "cache", "is pruned", Value::is_null).await;
    holds(&sandbox, STORE, "db", "Synced").await;
    assert_eq!(composite_of(&sandbox, "db").await["spec"]["resourceRefs"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn no_data_lost_a_dropped_resource_waits_for_the_others_and_a_stateful_one_for_approval() {
    let sandbox = stores().await;
    let mut data = part("data", json!({}));
    data["base"]["metadata"] = json!({"annotations": {"corbel.dev/stateful": "true"}});
    apply_composition(&sandbox, json!({"resources": [data, part("cache", json!({}))]})).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    holds(&sandbox, STORE, "db", "Ready").await;

    apply_composition(&sandbox, json!({"resources": [data, part("new", json!({"size": "not a number"}))]})).await;
    sandbox.reports(STORE, "db", "must be of type integer").await;
    assert!(part_of(&sandbox, "db", "cache").await.is_object());

    apply_composition(&sandbox, json!({"resources": [part("new", json!({}))]})).await;
    sandbox.reports(STORE, "db", "holds data").await;
    until_part(&sandbox, "db", "cache", "is pruned", Value::is_null).await;
    let held = part_of(&sandbox, "db", "data").await;
    assert!(held.is_object() && held["metadata"]["ownerReferences"].is_null(), "{held}");
    let approval = json!({"corbel.dev/approve-deletion": held["metadata"]["uid"]});
    sandbox.patch(STORE, "db", json!({"metadata": {"annotations": approval}})).await;
    sandbox.gone(PART, name_of(&held)).await;
    holds(&sandbox, STORE, "db", "Synced").await;
}

#[tokio::test]
async fn status_is_true_a_providers_trouble_and_an_environment_reach_the_claim() {
    let sandbox = stores().await;
    let config =
        "{apiVersion: apiextensions.crossplane.io/v1alpha1, kind: EnvironmentConfig, metadata: {name: $NAMESPACE}";
    sandbox.apply(&format!("{config}, data: {{region: north}}}}")).await;
    // The server drops the unknown field, as it does under Crossplane.
    let mut disk = part("disk", json!({"unknown": 1}));
    disk["readinessChecks"] = json!([]);
    disk["patches"] = json!([{"type": "FromEnvironmentFieldPath", "fromFieldPath": "region", "toFieldPath": "spec.forProvider.region"}]);
    let environment = json!({"environmentConfigs": [{"ref": {"name": sandbox.namespace}}]});
    apply_composition(&sandbox, json!({"environment": environment, "resources": [disk]})).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    sandbox.reports(STORE, "db", "Unready resources: disk").await;
    let disk = part_of(&sandbox, "db", "disk").await;
    assert_eq!(disk["spec"]["forProvider"], json!({"region": "north"}));

    let refused =
        json!([{"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "quota exceeded"}]);
    sandbox.patch_status(PART, name_of(&disk), json!({"conditions": refused})).await;
    sandbox.reports(STORE, "db", "disk: quota exceeded").await;
    sandbox.patch_status(PART, name_of(&disk), json!({"conditions": [{"type": "Ready", "status": "True"}]})).await;
    assert!(is_true(&holds(&sandbox, STORE, "db", "Ready").await, "Synced"));
    assert!(sandbox.get(SECRET, "db").await.is_null(), "the composite has no Secret to pass on");
    sandbox.apply(&format!("{config}, data: {{region: south}}}}")).await;
    until_part(&sandbox, "db", "disk", "moves", |disk| disk["spec"]["forProvider"]["region"] == "south").await;
}

#[tokio::test]
async fn a_composition_that_composes_itself_comes_to_an_end() {
    let sandbox = stores().await;
    let base = json!({"apiVersion": XSTORE.0, "kind": XSTORE.1, "spec": {"size": 1, "compositionRef": {"name": sandbox.namespace}}});
    apply_composition(&sandbox, json!({"resources": [{"name": "again", "base": base}]})).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    let is_stopped = |all: &Vec<Value>| json!(all).to_string().contains("nested more than 8 deep");
    let all = sandbox.eventually("it stops", async || below(&sandbox, XSTORE, "db").await, is_stopped).await;
    assert_eq!(all.len(), 9);
}

const TEMPLATE: &str = r#"
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: ExtraResources
requirements:
  settings: {apiVersion: v1, kind: ConfigMap, matchLabels: {settings-of: "{{ .observed.composite.resource.spec.claimRef.namespace }}"}}
---
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: ClaimConditions
conditions:
- {type: Settled, status: "True", reason: Found, target: CompositeAndClaim, message: "{{ len (getExtraResources . "settings" | default list) }} found"}
- {type: Internal, status: "False", reason: Hidden, target: Composite}
---
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: CompositeConnectionDetails
data:
  password: {{ dig "observed" "composite" "connectionDetails" "password" (randAlphaNum 16 | b64enc) . }}
"#;

/// Restates CompositionFunctions.
#[tokio::test]
async fn a_template_reads_the_cluster_sets_conditions_and_keeps_the_password_that_it_has_made() {
    let sandbox = stores().await;
    sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {settings-of: $NAMESPACE}}}").await;
    let (version, inline) = ("gotemplating.fn.crossplane.io/v1beta1", json!({"template": TEMPLATE}));
    let input = json!({"apiVersion": version, "kind": "GoTemplate", "source": "Inline", "inline": inline});
    let step = json!({"step": "render", "functionRef": {"name": "function-go-templating"}, "input": input});
    let spec = json!({"mode": "Pipeline", "pipeline": [step], "writeConnectionSecretsToNamespace": "default"});
    apply_composition(&sandbox, spec).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    let claim = holds(&sandbox, STORE, "db", "Ready").await;
    assert_eq!(
        (&condition(&claim, "Settled")["message"], condition(&claim, "Internal")),
        (&json!("1 found"), &Value::Null)
    );
    assert_eq!(condition(&composite_of(&sandbox, "db").await, "Internal")["status"], "False");
    let secret = sandbox.secret("db").await;
    assert_eq!(secret["password"].len(), 16);
    sandbox.patch(STORE, "db", json!({"spec": {"size": 2}})).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    assert_eq!(sandbox.secret("db").await, secret);
}

#[tokio::test]
async fn status_is_true_the_trouble_below_a_nested_composite_comes_before_a_sibling_that_waits_for_it() {
    let sandbox = stores().await;
    let (mut disk, mut app) = (part("disk", json!({})), part("app", json!({})));
    disk["readinessChecks"] = json!([]);
    app["patches"] = json!([{"fromFieldPath": "status.size", "toFieldPath": "spec.forProvider.size", "policy": {"fromFieldPath": "Required"}}]);
    let name = json!({"name": format!("{}-inner", sandbox.namespace)});
    let spec = json!({"compositeTypeRef": {"apiVersion": XSTORE.0, "kind": XSTORE.1}, "resources": [disk]});
    sandbox
        .apply_value(json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": name, "spec": spec}))
        .await;
    let inner = json!({"apiVersion": XSTORE.0, "kind": XSTORE.1, "spec": {"size": 1, "compositionRef": name}});
    apply_composition(&sandbox, json!({"resources": [app, {"name": "inner", "base": inner}]})).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    let disk = until_part(&sandbox, "db", "disk", "exists", Value::is_object).await;
    let refused =
        json!([{"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "quota exceeded"}]);
    sandbox.patch_status(PART, name_of(&disk), json!({"conditions": refused})).await;
    sandbox.reports(STORE, "db", "(inner: Unready resources: disk (disk: quota exceeded))").await;
}

/// Restates PropagateFieldsRemovalToComposed, and PropagateFieldsRemovalToXRAfterUpgrade.
#[tokio::test]
async fn a_field_that_is_no_longer_rendered_is_removed_whoever_wrote_it_first() {
    let sandbox = stores().await;
    let noted = |mut disk: Value| {
        disk["patches"] = json!([{"fromFieldPath": "spec.note", "toFieldPath": "spec.forProvider.note"}]);
        disk
    };
    apply_composition(&sandbox, json!({"resources": [noted(part("disk", json!({"region": "north"})))]})).await;
    let mut spec = own_composition(&sandbox);
    spec["note"] = "first".into();
    apply_store(&sandbox, "db", spec).await;
    holds(&sandbox, STORE, "db", "Ready").await;

    // Crossplane 1 wrote composites without applying, under its own name.
    let composite = composite_of(&sandbox, "db").await;
    let fields = json!({"f:spec": {"f:note": {}, "f:size": {}, "f:claimRef": {}}});
    let entry = json!({"manager": "crossplane", "operation": "Update", "apiVersion": XSTORE.0, "fieldsType": "FieldsV1", "fieldsV1": fields});
    sandbox.patch(XSTORE, name_of(&composite), json!({"metadata": {"managedFields": [entry]}})).await;
    // Corbel inherits the fields that a claim has when it first sees them so, and the two watches have no order.
    let is_inherited = |composite: &Value| {
        let mut entries = composite["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.all(|entry| entry["manager"] != "crossplane" || entry["fieldsV1"]["f:spec"]["f:note"].is_null())
    };
    sandbox.eventually("the note is inherited", async || composite_of(&sandbox, "db").await, is_inherited).await;

    apply_composition(&sandbox, pipeline(&[noted(part("disk", json!({"size": 1})))], None)).await;
    sandbox.patch(STORE, "db", json!({"spec": {"note": null}})).await;
    until_part(&sandbox, "db", "disk", "has only what is rendered", |disk| {
        disk["spec"]["forProvider"] == json!({"size": 1})
    })
    .await;
    assert!(composite_of(&sandbox, "db").await["spec"]["note"].is_null());
}
