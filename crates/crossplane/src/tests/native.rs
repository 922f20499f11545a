//! The steps of one of Corbel's own compositions.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Draft, Revised};
use corbel_api::{Cause, ResourceId, TypeRef};

use super::*;
use crate::run_pipeline;

const PASSWORD: &str = "s3cret-\"pass";

fn own(name: &str, kind: &str, outcome: Outcome<Value>) -> corbel_compose::Resource {
    corbel_compose::Resource {
        id: ResourceId::single(name),
        type_ref: TypeRef::new("v1", kind),
        outcome,
        depends_on: BTreeSet::from(["other".to_owned()]),
        stateful: Some(true),
        ready_when: None,
        literal_namespace: true,
        uses_seed: false,
    }
}

/// A draft with a Secret, a resource that has a connection Secret, and one that waits.
fn revise(step: Value) -> Result<Revised, String> {
    let db =
        json!({"apiVersion": "v1", "kind": "Db", "metadata": {"namespace": "infra"}, "spec": {"host": "db.example"}});
    let login = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": PASSWORD}});
    let details =
        [("password", PASSWORD), ("host", "db.example")].map(|(key, value)| (key.to_owned(), value.to_owned()));
    let draft = Draft {
        steps: vec![serde_json::from_value(step).unwrap()],
        claim: json!({"apiVersion": "example.org/v1", "kind": "Thing", "metadata": {"name": "a", "namespace": "team"}})
            .into(),
        resources: vec![
            own("db", "Db", Outcome::Rendered(db.clone())),
            own("login", "Secret", Outcome::Rendered(login.clone())),
            own("app", "App", Outcome::Waiting(Cause::Value("resources.db.status".to_owned()))),
        ],
        status: yaml("kept: 1").as_object().unwrap().clone(),
        observed: [("db", db), ("login", login)].map(|(name, body)| (ResourceId::single(name), body.into())).into(),
        connections: BTreeMap::from([(ResourceId::single("db"), details.into())]),
    };
    answered(&[], |replies| run_pipeline(&draft, replies))
}

fn go_template(text: &str, connections: &[&str]) -> Value {
    let input = json!({"source": "Inline", "inline": {"template": text}});
    json!({"step": "template", "functionRef": {"name": "function-go-templating"}, "input": input, "connections": connections})
}

/// A template for the resource `added`, whose `data.value` is this expression.
fn adding(kind: &str, expression: &str) -> String {
    let metadata = "metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: added}}";
    format!("apiVersion: v1\nkind: {kind}\n{metadata}\ndata:\n  value: {{{{ {expression} | toJson }}}}")
}

#[test]
fn a_patched_resource_keeps_its_edges_its_secret_values_and_its_wait() {
    let label = json!([{"fromFieldPath": "spec.claimRef.name", "toFieldPath": "metadata.labels.claim"}]);
    let resources = ["login", "app"].map(|name| json!({"name": name, "patches": label}));
    let revised = revise(patch_and_transform(json!({"resources": resources}))).unwrap();
    let login = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"labels": {"claim": "a"}}, "stringData": {"password": PASSWORD},
    });
    assert_eq!(revised.resources[1], own("login", "Secret", Outcome::Rendered(login)));
    assert_eq!(
        revised.resources[2],
        own("app", "App", Outcome::Waiting(Cause::Value("resources.db.status".to_owned())))
    );
    assert_eq!(json!(revised.status), json!({"kept": 1}));
}

#[test]
fn tenants_stay_in_their_namespace_although_a_step_moves_a_resource_or_asks_for_objects() {
    let moving =
        json!([{"name": "db", "patches": [{"fromFieldPath": "metadata.name", "toFieldPath": "metadata.namespace"}]}]);
    assert!(!revise(patch_and_transform(json!({"resources": moving}))).unwrap().resources[0].literal_namespace);
    let asking = "apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1\nkind: ExtraResources\n\
                  requirements: {it: {apiVersion: v1, kind: Secret, matchName: admin, namespace: kube-system}}";
    assert!(revise(go_template(asking, &[])).err().unwrap().contains("outside the claim's"));
}

#[test]
fn a_step_sees_only_the_secret_values_that_it_lists() {
    let everything = revise(go_template(&adding("Secret", "toJson ."), &[])).unwrap();
    let Outcome::Rendered(added) = &everything.resources[3].outcome else { panic!() };
    let seen = added["data"]["value"].as_str().unwrap();
    assert!(seen.contains("db.example") && !seen.contains("s3cret") && !seen.contains("czNjcmV0"), "{seen}");

    let password = ".observed.resources.db.connectionDetails.password";
    let listed = revise(go_template(&adding("Secret", password), &["db"])).unwrap();
    assert!(matches!(&listed.resources[3].outcome, Outcome::Rendered(it) if it["data"]["value"] == "czNjcmV0LSJwYXNz"));
}

#[test]
fn secret_values_reach_no_other_resource_status_or_message() {
    let detail = |key: &str| format!(".observed.resources.db.connectionDetails.{key} | b64dec");
    let outcome =
        |key| revise(go_template(&adding("ConfigMap", &detail(key)), &["db"])).unwrap().resources[3].outcome.clone();
    assert_eq!(outcome("password"), Outcome::Failed("a step put a secret value outside a Secret's data".to_owned()));
    assert!(matches!(outcome("host"), Outcome::Rendered(_)), "a host that other objects show is no secret");

    let status =
        format!("apiVersion: example.org/v1\nkind: Thing\nstatus:\n  it: {{{{ {} | toJson }}}}", detail("password"));
    assert_eq!(
        revise(go_template(&status, &["db"])).err().unwrap(),
        "a step put a secret value into the claim's status"
    );
    let message = revise(go_template(&format!("{{{{ {} | fail }}}}", detail("password")), &["db"])).err().unwrap();
    assert!(message.contains("(hidden)") && !message.contains("s3cret"), "{message}");
}
