//! Create, update, observe only, a replacement that is held, and delete: through Kubernetes objects alone.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use super::cases::{Case, Cases, parameters};
use super::oracle::Workspace;
use super::{EXTERNAL_NAME, PARAMETER, ROLE, TRUST, importing};
use crate::support::{BARE, Options, SECRET, Sandbox, Scope, condition};

async fn pass(sandbox: &Sandbox, is_chosen: impl Fn(&str) -> bool) -> usize {
    let cases = Cases::prepare(sandbox, is_chosen).await.named(&sandbox.namespace);
    let providers: BTreeSet<&str> = cases.iter().map(Case::provider).collect();
    let create = async |case: &Case| {
        sandbox.manage(case.kind(), "it", parameters(&case.config)).await;
        let status = &sandbox.ready(case.kind(), "it").await["status"];
        let (state, polled) = (sandbox.state(case.kind(), "it").await, sandbox.ready_again(case.kind(), "it").await);
        assert_eq!(polled["status"]["atProvider"], status["atProvider"], "the first poll of {}", case.type_name);
        assert_eq!(sandbox.state(case.kind(), "it").await, state, "the first poll of {}", case.type_name);
        assert_eq!(status["guarantee"], case.guarantee, "{}", case.type_name);
        assert_eq!(status["atProvider"]["id"], status["externalName"]);
    };
    let oracles = join_all(providers.into_iter().map(|provider| Workspace::new(sandbox, provider)));
    let (oracles, _) = tokio::join!(oracles, join_all(cases.iter().map(create)));
    join_all(oracles.iter().map(|oracle| oracle.assert_empty_plan(sandbox, &cases, "it"))).await;

    let cases: Vec<Case> = cases.iter().map(Case::updated).collect();
    join_all(cases.iter().map(|case| change(sandbox, case))).await;
    join_all(oracles.iter().map(|oracle| oracle.assert_empty_plan(sandbox, &cases, "it"))).await;

    let delete = async |case: &Case| {
        sandbox.delete_and_wait(case.kind(), "it").await;
        sandbox.ask_for_a_look(case.kind(), "observer").await;
        sandbox.reports(case.kind(), "observer", "NotFound").await;
        sandbox.delete_and_wait(case.kind(), "observer").await;
    };
    join_all(cases.iter().map(delete)).await;
    let left =
        async || sandbox.list(SECRET).await.iter().map(|it| it["metadata"]["name"].to_string()).collect::<Vec<_>>();
    sandbox.eventually("their states are gone", left, |left| left.iter().all(|it| it.contains("foundation"))).await;
    cases.len()
}

async fn change(sandbox: &Sandbox, case: &Case) {
    let (kind, id) = (case.kind(), sandbox.external_name(case.kind(), "it").await);
    sandbox.manage(kind, "it", parameters(&case.config)).await;
    let updated = sandbox.ready(kind, "it").await;

    let mut replaced = case.config.clone();
    let (field, value) = case.replace.as_object().unwrap().iter().next().unwrap();
    replaced[field] = value.clone();
    sandbox.manage(kind, "it", parameters(&replaced)).await;
    let held = sandbox.reports(kind, "it", "ReplacementHeld").await;
    let field = parameters(&case.replace).as_object().unwrap().keys().next().unwrap().clone();
    assert!(condition(&held, "Stalled")["message"].as_str().unwrap().contains(&field), "{held:#}");
    sandbox.manage(kind, "it", parameters(&case.config)).await;
    assert_eq!(sandbox.external_name(kind, "it").await, id);

    let spec = json!({"managementPolicies": ["Observe"], "forProvider": {}});
    sandbox.apply_value(importing(kind, "observer", &id, spec)).await;
    let observed = sandbox.ready(kind, "observer").await;
    assert_eq!(observed["status"]["atProvider"]["id"], updated["status"]["atProvider"]["id"]);
}

#[tokio::test]
async fn a_sample_of_kinds_passes_the_life_cycle_and_opentofu_agrees() {
    let sample = ["aws_iam_role", "aws_iam_role_policy_attachment", "aws_security_group", "kubernetes_config_map_v1"];
    assert_eq!(pass(&Sandbox::shared_with_providers().await, |name| sample.contains(&name)).await, sample.len());
}

#[tokio::test]
#[ignore = "a long suite: it takes minutes, and installs Google's provider"]
async fn every_case_passes_the_life_cycle_and_opentofu_agrees() {
    let providers = ["aws", "google", "kubernetes"].map(str::to_owned).into();
    let sandbox = Sandbox::private(Options { aws: true, controllers: true, providers, ..BARE }).await;
    assert_eq!(pass(&sandbox.with_providers_configured().await, |_| true).await, 19);
}

#[tokio::test]
async fn drift_is_repaired_and_only_what_holds_no_data_is_made_again() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (aws, name) = (sandbox.aws(), format!("/{}", sandbox.namespace));
    sandbox.manage(ROLE, "web", json!({"assumeRolePolicy": TRUST, "maxSessionDuration": 3600})).await;
    sandbox.manage(PARAMETER, "note", json!({"name": name, "type": "String", "insecureValue": "kept"})).await;
    let (role, _) = (sandbox.external_name(ROLE, "web").await, sandbox.ready(PARAMETER, "note").await);
    assert!(role.starts_with("web-"), "{role}");
    let count = async |action: &str| {
        aws.writes(Scope::id(&role)).await.unwrap().iter().filter(|it| it.action == action).count()
    };

    aws.iam("UpdateRole", &[("RoleName", &role), ("MaxSessionDuration", "7200")]).await.unwrap();
    sandbox.ready_again(ROLE, "web").await;
    assert_eq!(aws.iam("GetRole", &[("RoleName", &role)]).await.unwrap()["Role"]["MaxSessionDuration"], "3600");

    aws.iam("DeleteRole", &[("RoleName", &role)]).await.unwrap();
    sandbox.ready_again(ROLE, "web").await;
    assert_eq!((sandbox.external_name(ROLE, "web").await, count("CreateRole").await), (role.clone(), 2));

    aws.ssm("DeleteParameter", json!({"Name": name})).await.unwrap();
    sandbox.ask_for_a_look(PARAMETER, "note").await;
    sandbox.reports(PARAMETER, "note", "Vanished").await;
    sandbox.delete_and_wait(PARAMETER, "note").await;
}

#[tokio::test]
async fn no_data_lost_a_replacement_waits_for_an_approval_of_that_very_change() {
    let sandbox = Sandbox::shared_with_providers().await;
    let (aws, name) = (sandbox.aws(), |end: &str| format!("/{}/{end}", sandbox.namespace));
    let exists = async |end: &str| aws.ssm("GetParameter", json!({"Name": name(end)})).await.is_ok();
    let approve =
        async || sandbox.corbel(&["approve", "--replacement", "-n", &sandbox.namespace, "ssmparameter", "note"]).await;
    let hold = async |end: &str| {
        sandbox.edit_parameters(PARAMETER, "note", json!({"name": name(end)})).await;
        sandbox
            .until(PARAMETER, "note", "is held", |it| {
                it["status"]["differences"][0]["desired"] == name(end) && condition(it, "Stalled").is_object()
            })
            .await
    };
    sandbox.manage(PARAMETER, "note", json!({"name": name("first"), "type": "String", "insecureValue": "text"})).await;
    sandbox.ready(PARAMETER, "note").await;
    assert!(approve().await.stderr.contains("waits for no replacement"));

    let held = hold("second").await;
    assert!(condition(&held, "Stalled")["message"].as_str().unwrap().contains("loses its data"), "{held:#}");
    let earlier = json!({"corbel.dev/approve-replacement": held["status"]["replacement"]});
    hold("third").await;
    assert_ne!(hold("second").await["status"]["replacement"], held["status"]["replacement"]);
    hold("third").await;
    sandbox
        .patch(PARAMETER, "note", json!({"metadata": {"annotations": earlier}, "spec": {"managementPolicies": ["*"]}}))
        .await;
    sandbox
        .until(PARAMETER, "note", "is judged", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
        .await;
    assert!(exists("first").await);

    // Nor is anything deleted while the new name is taken.
    aws.ssm("PutParameter", json!({"Name": name("third"), "Type": "String", "Value": "theirs"})).await.unwrap();
    assert!(approve().await.success().contains("will be deleted and created anew"));
    sandbox.reports(PARAMETER, "note", "has the name that the new one needs").await;
    assert!(exists("first").await);
    aws.ssm("DeleteParameter", json!({"Name": name("third")})).await.unwrap();
    sandbox.ask_for_a_look(PARAMETER, "note").await;
    let replaced = sandbox.ready(PARAMETER, "note").await;
    assert_eq!(replaced["metadata"]["annotations"][EXTERNAL_NAME], name("third"));
    assert!(replaced["metadata"]["annotations"]["corbel.dev/approve-replacement"].is_null());
    assert_eq!([exists("first").await, exists("second").await, exists("third").await], [false, false, true]);
}

#[tokio::test]
async fn the_providers_refusal_names_the_field_and_creates_nothing() {
    let sandbox = Sandbox::shared_with_providers().await;
    let vpc = (super::AWS, "Vpc");
    sandbox.manage(vpc, "net", json!({"cidrBlock": "nope"})).await;
    let refused = sandbox.reports(vpc, "net", "InvalidSpec").await;
    assert!(condition(&refused, "Stalled")["message"].as_str().unwrap().starts_with("cidrBlock: "), "{refused:#}");
    assert!(sandbox.corbel(&["status", "-n", &sandbox.namespace]).await.stdout.contains("cidrBlock: "));
    sandbox.delete_and_wait(vpc, "net").await;
}

#[tokio::test]
async fn a_dynamic_value_goes_to_a_provider_and_comes_back() {
    let sandbox = Sandbox::shared_with_providers().await;
    let kind = ("kubernetes.tofu.corbel.dev/v1alpha1", "Manifest");
    let metadata = json!({"name": "inner", "namespace": sandbox.namespace});
    let manifest =
        |data| json!({"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}});
    for data in [json!({"some_key": "one"}), json!({"some_key": "two", "other": "3"})] {
        sandbox.manage(kind, "outer", manifest(data.clone())).await;
        assert_eq!(sandbox.ready(kind, "outer").await["status"]["atProvider"]["object"]["data"], data);
        assert_eq!(sandbox.get(crate::support::CONFIG_MAP, "inner").await["data"], data);
    }
    sandbox.delete_and_wait(kind, "outer").await;
    sandbox.gone(crate::support::CONFIG_MAP, "inner").await;
}

#[tokio::test]
async fn deletion_finishes_once_the_spec_lifts_a_protection() {
    let (sandbox, table) = (Sandbox::shared_with_providers().await, (super::AWS, "DynamodbTable"));
    let keyed = json!({"hashKey": "k", "attribute": [{"name": "k", "type": "S"}], "billingMode": "PAY_PER_REQUEST"});
    let mut parameters = json!({"name": sandbox.namespace, "deletionProtectionEnabled": true});
    json_patch::merge(&mut parameters, &keyed);
    sandbox.manage(table, "it", parameters).await;
    sandbox.ready(table, "it").await;
    sandbox.delete(table, "it").await;
    sandbox.reports(table, "it", "ProviderFailed").await;
    sandbox.edit_parameters(table, "it", json!({"deletionProtectionEnabled": false})).await;
    sandbox.gone(table, "it").await;
}

#[tokio::test]
async fn no_data_lost_a_deletion_follows_the_spec_and_not_what_an_import_makes_up() {
    let (sandbox, secret) = (Sandbox::shared_with_providers().await, (super::AWS, "SecretsmanagerSecret"));
    sandbox.manage(secret, "it", json!({"recoveryWindowInDays": 7})).await;
    let arn = sandbox.external_name(secret, "it").await;
    // The pause lets the deletion come before any update.
    sandbox.pause(secret, "it").await;
    sandbox.patch(SECRET, &sandbox.state_secret(secret, "it").await, json!({"data": {"state": null}})).await;
    sandbox.delete(secret, "it").await;
    sandbox.resume(secret, "it").await;
    sandbox.gone(secret, "it").await;
    let writes = sandbox.aws().writes(Scope::id(&arn)).await.unwrap();
    assert_eq!(writes.iter().find(|call| call.action == "DeleteSecret").unwrap().param("RecoveryWindowInDays"), "7");
}
