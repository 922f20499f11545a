//! What profiles, and their absence, make of other projects' kinds.

use corbel_api::keys::APPROVE_DELETION;
use serde_json::json;

use super::annotation;
use crate::support::*;

const PROFILE: Kind = ("corbel.dev/v1alpha1", "KindProfile");

/// Serves a kind with a free `spec` and `status`, and no controller.
async fn serve(sandbox: &Sandbox, group: &str, kind: &str) {
    let (plural, free) =
        (kind.to_lowercase() + "s", json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": free, "status": free}}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema});
    let names = json!({"kind": kind, "plural": plural});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    sandbox.apply_spec(CRD, &format!("{plural}.{group}"), spec).await;
    sandbox.established(&format!("{plural}.{group}")).await;
}

#[tokio::test]
async fn no_data_lost_a_managed_kind_that_nothing_describes_is_held_when_it_is_renamed() {
    const SERVER: &str = "
resources:
- name: server
  template: {apiVersion: foreign.example.org/v1, kind: Server, spec: {forProvider: {}}}
";
    let sandbox = Sandbox::shared().await;
    let test = async {
        let revision = sandbox.compose(SERVER).await;
        sandbox.thing("a", json!({})).await;
        sandbox.ready_on("a", &revision).await;
        let server = sandbox.child_of(THING, "a", "server").await;
        let database = server["status"]["atProvider"]["id"].as_str().unwrap();
        let revision = sandbox.compose(&SERVER.replace("name: server", "name: database")).await;
        sandbox.reports(THING, "a", "DeletionHeld").await;
        assert!(sandbox.list(FOREIGN_SERVER).await.len() == 1 && sandbox.has_database(database).await);

        sandbox.patch(THING, "a", annotation(APPROVE_DELETION, uid_of(&server))).await;
        sandbox.ready_on("a", &revision).await;
        sandbox.gone(FOREIGN_SERVER, name_of(&server)).await;
        assert!(!sandbox.has_database(database).await);
    };
    sandbox.with_stand_ins(test).await;
}

#[tokio::test]
async fn no_data_lost_the_key_of_a_live_store_is_held_and_retained_with_it() {
    const ENCRYPTED: &str = r#"
resources:
- name: key
  template: {apiVersion: test.example.org/v1, kind: Part}
- name: store
  stateful: true
  template: {apiVersion: test.example.org/v1, kind: Part, spec: {key: "{{resources.key.metadata.name}}"}}
"#;
    let sandbox = Sandbox::with_things().await;
    let revision = sandbox.compose(ENCRYPTED).await;
    sandbox.thing("a", json!({})).await;
    sandbox.ready_on("a", &revision).await;
    let key = sandbox.child_of(THING, "a", "key").await;

    sandbox.compose(&ENCRYPTED.replace("name: key", "name: cipher").replace(".key.", ".cipher.")).await;
    sandbox.reports(THING, "a", "is needed by a resource that holds data").await;
    assert_eq!(sandbox.child_of(THING, "a", "store").await["spec"]["key"], name_of(&key));
    sandbox.compose(ENCRYPTED).await;
    sandbox.ready_on("a", &revision).await;

    sandbox.delete_and_wait(THING, "a").await;
    assert_eq!(uid_of(&sandbox.get(PART, name_of(&key)).await), uid_of(&key));
}

#[tokio::test]
async fn status_is_true_an_ack_resource_is_ready_only_once_it_is_synced() {
    let sandbox = Sandbox::with_things().await;
    let version = format!("{}.services.k8s.aws/v1", sandbox.namespace);
    serve(&sandbox, version.trim_end_matches("/v1"), "Table").await;
    sandbox.compose(&format!("resources: [{{name: table, template: {{apiVersion: {version}, kind: Table}}}}]")).await;
    sandbox.thing("a", json!({})).await;
    sandbox.reports(THING, "a", "has not reported ACK.ResourceSynced yet").await;
    let table = sandbox.child_of(THING, "a", "table").await;
    assert_eq!(table["metadata"]["annotations"]["services.k8s.aws/deletion-policy"], "retain");

    let report = async |condition: &str| {
        let status = json!({"conditions": [{"type": condition, "status": "True", "message": "no such billing mode"}]});
        sandbox.patch_status((&version, "Table"), name_of(&table), status).await;
    };
    report("ACK.Terminal").await;
    let failed = sandbox.reports(THING, "a", "no such billing mode").await;
    assert_eq!(condition(&failed, "Stalled")["status"], "True");
    let trace = sandbox.corbel(&["trace", "things.test.example.org/a", "-n", &sandbox.namespace]).await;
    assert!(trace.stdout.contains("no such billing mode"), "{trace:?}");
    report("ACK.ResourceSynced").await;
    sandbox.ready(THING, "a").await;
}

#[tokio::test]
async fn a_teams_profile_takes_effect_on_claims_that_exist() {
    let sandbox = Sandbox::with_things().await;
    let group = format!("{}.example.org", sandbox.namespace);
    serve(&sandbox, &group, "Ledger").await;
    sandbox
        .compose(&format!("resources: [{{name: ledger, template: {{apiVersion: {group}/v1, kind: Ledger}}}}]"))
        .await;
    sandbox.thing("a", json!({})).await;
    sandbox.ready(THING, "a").await;

    let profile =
        json!({"group": group, "stateful": true, "readyWhen": [{"field": "status.phase", "values": ["Open"]}]});
    sandbox.apply_spec(PROFILE, &sandbox.namespace, profile).await;
    sandbox.reports(THING, "a", "has not reported status.phase yet").await;
    let (ledger, version) = (sandbox.child_of(THING, "a", "ledger").await, format!("{group}/v1"));
    sandbox.patch_status((&version, "Ledger"), name_of(&ledger), json!({"phase": "Open"})).await;
    sandbox.ready(THING, "a").await;

    sandbox.delete_and_wait(THING, "a").await;
    let status = sandbox.corbel(&["status", "-n", &sandbox.namespace]).await;
    assert!(status.stdout.contains(name_of(&ledger)), "{status:?}");
    sandbox.end_retentions().await;
    sandbox.gone((&version, "Ledger"), name_of(&ledger)).await;
}
