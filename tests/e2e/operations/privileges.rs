//! Narrow rights, admission policies, and which Secrets are kept.

use serde_json::json;

use super::{SETTINGS, stage::Stage};
use crate::support::*;

const RIGHTS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: composer}
rules: [{apiGroups: [''], resources: [configmaps], verbs: [create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: composer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: composer}
subjects: [{kind: ServiceAccount, name: composer, namespace: $NAMESPACE}]
";

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NAMESPACE}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
  validations: [{expression: "object.data.text != 'rude'", message: mind your language}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NAMESPACE}
spec:
  policyName: $NAMESPACE
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}}
"#;

#[tokio::test]
async fn children_are_written_as_the_namespaces_service_account_and_a_missing_right_is_named() {
    let stage = Stage::take().await;
    let _replica = stage.start("core", "--controllers core --impersonate composer").await;
    stage.install_things().await;
    stage.compose(SETTINGS).await;
    stage.thing("a", json!({})).await;
    let refused = stage.reports(THING, "a", "Forbidden").await;
    let user = format!("system:serviceaccount:{}:composer", stage.namespace);
    let wanted = format!("User \"{user}\" cannot patch resource \"configmaps\"");
    assert!(condition(&refused, "Stalled")["message"].as_str().unwrap().contains(&wanted), "{refused}");
    assert!(stage.list(CONFIG_MAP).await.is_empty());

    stage.apply(RIGHTS).await;
    stage.ready(THING, "a").await;

    // Deleting a namespace takes its rights away first, and must finish all the same.
    stage.delete_and_wait(("rbac.authorization.k8s.io/v1", "RoleBinding"), "composer").await;
    let mut edits = 0..;
    let edited = async || stage.thing("a", json!({"text": format!("edit {:?}", edits.next())})).await;
    stage.eventually("edits are refused", edited, |claim| condition(claim, "Stalled")["reason"] == "Forbidden").await;
    stage.delete_and_wait(THING, "a").await;
    assert!(stage.list(CONFIG_MAP).await.is_empty());
}

#[tokio::test]
async fn a_kind_that_corbel_itself_may_not_read_is_named_until_the_right_is_given() {
    let stage = Stage::take().await;
    let role = |resources: &str| {
        format!(
            "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: $NAMESPACE}}
rules:
- {{apiGroups: [corbel.dev, test.example.org, apiextensions.k8s.io, events.k8s.io], resources: ['*'], verbs: ['*']}}
- {{apiGroups: [''], resources: [{resources}], verbs: ['*']}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: $NAMESPACE}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NAMESPACE}}
subjects: [{{kind: User, name: $NAMESPACE}}]"
        )
    };
    stage.apply(&role("namespaces")).await;
    let can_i = ["auth", "can-i", "list", "claimdefinitions.corbel.dev", "--as", &stage.namespace, "--quiet"];
    stage.eventually("the role is bound", async || stage.kubectl(&can_i).await.code, |code| *code == Some(0)).await;
    let _replica = stage.start_as(&stage.namespace, "--controllers core").await;
    stage.install_things().await;
    stage.compose(&SETTINGS.replace("ConfigMap, data: {text: \"{{claim.spec.text}}\"}", "ServiceAccount")).await;
    stage.thing("a", json!({})).await;
    let refused = stage.reports(THING, "a", "cannot list resource \"serviceaccounts\"").await;
    assert_eq!(condition(&refused, "Stalled")["reason"], "Forbidden");
    stage.apply(&role("namespaces, serviceaccounts")).await;
    stage.ready(THING, "a").await;
}

#[tokio::test]
async fn an_admission_policys_refusal_shows_on_the_claim_until_the_policy_goes() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(SETTINGS).await;
    sandbox.apply(POLICY).await;
    let probe = async || {
        sandbox.try_apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: probe}, data: {text: rude}}").await
    };
    sandbox.eventually("the policy is in force", probe, Result::is_err).await.unwrap_err();

    sandbox.thing("new", json!({"text": "rude"})).await;
    sandbox.thing("edited", json!({})).await;
    sandbox.ready(THING, "edited").await;
    sandbox.thing("edited", json!({"text": "rude"})).await;
    for claim in ["new", "edited"] {
        let refused = sandbox.reports(THING, claim, "mind your language").await;
        let said = condition(&refused, "Stalled")["message"].as_str().unwrap();
        assert!(said.starts_with("settings: ") && said.contains("ValidatingAdmissionPolicy"), "{said}");
    }
    sandbox.delete(("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"), &sandbox.namespace).await;
    for claim in ["new", "edited"] {
        sandbox.ready(THING, claim).await;
    }
}

#[tokio::test]
async fn only_the_secrets_that_corbel_uses_are_kept() {
    const CACHED: &str = "corbel_cached_objects{kind=\"Secret\"}";
    let stage = Stage::take().await;
    let put = async |name: &str, value: &str| {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"k": value}});
        stage.apply_value(secret).await;
    };
    let strangers = async |batch: &str| {
        for number in 0..10 {
            put(&format!("{batch}-{number}"), "unrelated").await;
        }
    };
    strangers("before").await;
    put("input", "first").await;
    let replica = stage.start("core", "--controllers core").await;
    stage.install_things().await;
    let composition = r#"
lookups: {input: {apiVersion: v1, kind: Secret, name: input}}
resources: [{name: copy, template: {apiVersion: v1, kind: Secret, data: {k: "{{lookups.input.data.k}}"}}}]
"#;
    stage.compose(composition).await;
    stage.thing("a", json!({})).await;
    let copy = stage.child_of(THING, "a", "copy").await;

    // A watch is in order, so once the edit has arrived, so have the strangers.
    strangers("after").await;
    put("input", "second").await;
    stage.until(SECRET, name_of(&copy), "follows", |now| now["data"] != copy["data"]).await;
    replica.shows(CACHED, |count| count == 2.0).await;
    stage.delete_and_wait(THING, "a").await;
    replica.shows(CACHED, |count| count == 0.0).await;
}
