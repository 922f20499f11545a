//! Children that do not stay as they were written. The lengths of the pauses are tested on a paused clock, in `pace.rs`.

use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::{
    legacy::{self, STORE},
    support::*,
};

/// Undoes each repair of `child`, as another controller would, until `claim` says `text`.
async fn fight(sandbox: &Sandbox, child: &Value, patch: Value, claim: Kind<'_>, text: &str) {
    let api = sandbox.api((child["apiVersion"].as_str().unwrap(), child["kind"].as_str().unwrap())).await;
    let rival = PatchParams { field_manager: Some("rival".to_owned()), ..PatchParams::default() };
    let round = async || {
        api.patch(name_of(child), &rival, &Patch::Merge(&patch)).await.unwrap();
        sandbox.get(claim, "a").await
    };
    let says = |claim: &Value| condition(claim, "Synced")["message"].as_str().is_some_and(|it| it.contains(text));
    sandbox.eventually(&format!("the claim reports {text:?}"), round, says).await;
}

#[tokio::test]
async fn a_fight_over_a_field_is_reported_and_holds_up_no_other_repair_or_edit() {
    let sandbox = Sandbox::with_things().await;
    let composition = r#"
resources:
- {name: contested, template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{claim.spec.text}}"}}}
- {name: other, template: {apiVersion: v1, kind: ConfigMap, data: {text: fixed}}}
"#;
    sandbox.compose(composition).await;
    sandbox.thing("a", json!({})).await;
    let (contested, other) =
        (sandbox.child_of(THING, "a", "contested").await, sandbox.child_of(THING, "a", "other").await);
    let has = async |child: &Value, text: &str| {
        sandbox.until(CONFIG_MAP, name_of(child), "is repaired", |map| map["data"]["text"] == text).await;
    };
    let theirs = json!({"data": {"text": "theirs"}});
    let report = r#"contested: "rival" keeps changing data.text of ConfigMap"#;
    fight(&sandbox, &contested, theirs.clone(), THING, report).await;

    sandbox.patch(CONFIG_MAP, name_of(&other), theirs).await;
    has(&other, "fixed").await;
    // The rival has given up.
    has(&contested, "hello").await;
    sandbox.ready(THING, "a").await;
    let events = sandbox.list(EVENT).await;
    assert!(events.iter().any(|event| event["reason"] == "Contested" && event["type"] == "Warning"), "{events:?}");
    sandbox.thing("a", json!({"text": "new"})).await;
    has(&contested, "new").await;
}

#[tokio::test]
async fn a_fight_over_a_field_is_reported_in_legacy_mode() {
    let sandbox = legacy::stores().await;
    legacy::apply_composition(&sandbox, json!({"resources": [legacy::part("disk", json!({"size": 1}))]})).await;
    legacy::apply_store(&sandbox, "a", legacy::own_composition(&sandbox)).await;
    let disk = legacy::until_part(&sandbox, "a", "disk", "exists", Value::is_object).await;
    let theirs = json!({"spec": {"forProvider": {"size": 2}}});
    fight(&sandbox, &disk, theirs, STORE, r#"disk: "rival" keeps changing spec.forProvider.size of Part"#).await;
    legacy::until_part(&sandbox, "a", "disk", "is repaired", |disk| disk["spec"]["forProvider"]["size"] == 1).await;
    legacy::holds(&sandbox, STORE, "a", "Synced").await;
}

#[tokio::test]
async fn a_secret_that_is_new_in_every_pass_is_reported_until_its_template_is_mended() {
    let sandbox = legacy::stores().await;
    let compose = async |password: &str| {
        let head = "apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1\nkind: CompositeConnectionDetails";
        let template = format!("{head}\ndata:\n  password: {{{{ {password} | b64enc }}}}");
        let version = "gotemplating.fn.crossplane.io/v1beta1";
        let input =
            json!({"apiVersion": version, "kind": "GoTemplate", "source": "Inline", "inline": {"template": template}});
        let step = json!({"step": "render", "functionRef": {"name": "function-go-templating"}, "input": input});
        let spec = json!({"mode": "Pipeline", "pipeline": [step], "writeConnectionSecretsToNamespace": "default"});
        legacy::apply_composition(&sandbox, spec).await;
    };
    compose("randAlphaNum 16").await;
    legacy::apply_store(&sandbox, "a", legacy::own_composition(&sandbox)).await;
    sandbox.reports(STORE, "a", "keeps changing, so it is written less often").await;

    compose(r#""fixed""#).await;
    sandbox.eventually("it settles", async || sandbox.secret("a").await, |secret| secret["password"] == "fixed").await;
    legacy::holds(&sandbox, STORE, "a", "Synced").await;
}
