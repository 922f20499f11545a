//! Reports about claims whose resources are in a cloud.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::postgres::{login_of, query};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

const INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");
const CONFIG: Kind = ("aws.corbel.dev/v1alpha1", "ProviderConfig");

/// MySQL, for which the sandbox starts no server. `text` is its version, `note` its monitoring interval and `items`
/// its tags.
const MYSQL: &str = r#"
resources:
- name: instance
  template:
    apiVersion: aws.corbel.dev/v1alpha1
    kind: DBInstance
    spec:
      forProvider:
        region: us-east-1
        engine: mysql
        engineVersion: "{{claim.spec.text}}"
        instanceClass: db.t3.micro
        allocatedStorage: 20
        maxAllocatedStorage: 100
        applyImmediately: true
        monitoringInterval: {$if: "{{present claim.spec.note}}", $then: "{{int claim.spec.note}}"}
        monitoringRoleArn: arn:aws:iam::123456789012:role/monitoring
        tags: {$each: "{{claim.spec.items}}", $key: "{{item}}", $do: set}
connectionDetails:
  host: "{{connections.instance.host}}"
  port: "{{connections.instance.port}}"
  password: "{{connections.instance.password}}"
"#;

fn mysql(version: &str) -> Value {
    json!({"text": version, "writeConnectionSecretToRef": {"name": "db"}})
}

/// The name of the instance's object, and its identifier.
async fn instance_of(sandbox: &Sandbox) -> (String, String) {
    let name = name_of(&sandbox.child_of(THING, "db", "instance").await).to_owned();
    let id = sandbox.external_name(INSTANCE, &name).await;
    (name, id)
}

async fn writes(sandbox: &Sandbox, id: &str) -> Vec<String> {
    sandbox.aws().writes(Scope::id(id)).await.unwrap().into_iter().map(|call| call.action).collect()
}

fn database(name: &str, provider: &str, secret: &str) -> Value {
    let spec = json!({
        "parameters": {"size": "small", "region": "us-east-1"},
        "compositionSelector": {"matchLabels": {"provider": provider}},
        "writeConnectionSecretToRef": {"name": secret},
    });
    json!({"apiVersion": CLAIM.0, "kind": CLAIM.1, "metadata": {"name": name}, "spec": spec})
}

/// crossplane/crossplane#4046
#[tokio::test]
async fn a_removed_field_leaves_the_child_and_a_removed_tag_the_cloud() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(MYSQL).await;
    sandbox.thing("db", json!({"text": "8.0", "note": "30", "items": ["kept", "dropped"]})).await;
    let (name, id) = instance_of(&sandbox).await;
    assert_eq!(sandbox.get(INSTANCE, &name).await["spec"]["forProvider"]["monitoringInterval"], 30);

    let edited = sandbox.thing("db", json!({"text": "8.0", "items": ["kept"]})).await;
    assert_eq!(sandbox.ready(THING, "db").await["spec"], edited["spec"]);
    let child = sandbox.get(INSTANCE, &name).await["spec"]["forProvider"].take();
    assert_eq!((&child["monitoringInterval"], &child["tags"]), (&Value::Null, &json!({"kept": "set"})));
    let tags = sandbox.aws().instance(&id).await.unwrap()["TagList"].take();
    let keys = tags.as_array().unwrap().iter().filter(|tag| tag["Value"] == "set").map(|tag| &tag["Key"]);
    assert_eq!(keys.collect::<Vec<_>>(), ["kept"]);
}

/// crossplane/crossplane#4803 and #5431
#[tokio::test]
async fn exactly_once_a_replaced_or_force_removed_claim_keeps_its_database() {
    let sandbox = Sandbox::shared().await;
    let manifest = database("db", "aws", "db");
    sandbox.apply_value(manifest.clone()).await;
    let id = sandbox.ready(CLAIM, "db").await["status"]["identifier"].take();
    query(&login_of(&sandbox.secret("db").await), "CREATE TABLE t AS SELECT 7").await.unwrap();

    for _ in 0..5 {
        let mut replacement = manifest.clone();
        replacement["metadata"]["resourceVersion"] =
            sandbox.get(CLAIM, "db").await["metadata"]["resourceVersion"].take();
        sandbox.replace(CLAIM, &replacement).await;
        sandbox.until(CLAIM, "db", "has its finalizer", |claim| claim["metadata"]["finalizers"].is_array()).await;
    }
    // Paused, so that the finalizer stays off.
    let strip = json!({"metadata": {"finalizers": null, "annotations": {"crossplane.io/paused": "true"}}});
    sandbox.patch(CLAIM, "db", strip).await;
    sandbox.delete_and_wait(CLAIM, "db").await;
    sandbox.apply_value(manifest).await;

    assert_eq!(sandbox.ready(CLAIM, "db").await["status"]["identifier"], id);
    assert_eq!(query(&login_of(&sandbox.secret("db").await), "TABLE t").await.unwrap(), "7");
    assert_eq!(sandbox.list(INSTANCE).await.len(), 1);
    assert_eq!(writes(&sandbox, id.as_str().unwrap()).await, ["CreateDBInstance"]);
}

/// crossplane/crossplane#4645
#[tokio::test]
async fn exactly_once_the_longest_names_get_databases_of_their_own() {
    let sandbox = &Sandbox::shared().await;
    let long = |length: usize, end: &str| "1".repeat(length - 1) + end;
    let claims = [
        (long(58, "a"), "shared"),
        (long(63, "a"), "shared"),
        (long(253, "a"), "shared"),
        (long(253, "b"), "shared"),
        (long(253, "c"), "aws"),
        (long(253, "d"), "aws"),
    ];
    let identifiers = join_all(claims.iter().map(|(name, provider)| async move {
        sandbox.apply_value(database(name, provider, name)).await;
        let claim = sandbox.ready(CLAIM, name).await;
        // A second claim on the same database could not make this table.
        query(&login_of(&sandbox.secret(name).await), "CREATE TABLE t ()").await.unwrap();
        claim["status"]["identifier"].to_string()
    }));
    assert_eq!(BTreeSet::from_iter(identifiers.await).len(), claims.len());
}

/// crossplane/crossplane#7801
#[tokio::test]
async fn deletion_finishes_when_the_credentials_are_deleted_first_and_says_so_if_they_are_forced_away() {
    let sandbox = Sandbox::shared().await;
    let keys = json!({"AWS_ACCESS_KEY_ID": "OWN", "AWS_SECRET_ACCESS_KEY": "x"});
    let parameters = json!({"region": "us-east-1", "engine": "mysql", "instanceClass": "db.t3.micro"});
    for name in ["deleted", "forced"] {
        let metadata = json!({"name": name});
        sandbox
            .apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys}))
            .await;
        sandbox.apply_spec(CONFIG, name, json!({"credentials": {"source": "Secret", "secretRef": metadata}})).await;
        let config = json!({"kind": CONFIG.1, "name": name});
        sandbox.apply_spec(INSTANCE, name, json!({"forProvider": parameters, "providerConfigRef": config})).await;
    }

    let id = sandbox.external_name(INSTANCE, "deleted").await;
    for kind in [SECRET, CONFIG, INSTANCE] {
        sandbox.delete(kind, "deleted").await;
    }
    for kind in [INSTANCE, CONFIG, SECRET] {
        sandbox.gone(kind, "deleted").await;
    }
    assert!(sandbox.aws().instance(&id).await.unwrap().is_null());

    let id = sandbox.external_name(INSTANCE, "forced").await;
    sandbox.delete(SECRET, "forced").await;
    sandbox.patch(SECRET, "forced", json!({"metadata": {"finalizers": null}})).await;
    sandbox.reports(INSTANCE, "forced", "NoCredentials").await;
    sandbox.delete(INSTANCE, "forced").await;
    let stuck = sandbox.reports(INSTANCE, "forced", "set spec.deletionPolicy to Orphan").await;
    assert!(stuck["status"].to_string().contains(&format!("Secret {}/forced", sandbox.namespace)), "{stuck}");
    sandbox.patch(INSTANCE, "forced", json!({"spec": {"deletionPolicy": "Orphan"}})).await;
    sandbox.gone(INSTANCE, "forced").await;
    assert_eq!(writes(&sandbox, &id).await, ["CreateDBInstance"]);
}

/// crossplane/crossplane#555
#[tokio::test]
async fn status_is_true_the_secret_is_whole_at_ready_and_follows_the_endpoint_with_its_password() {
    let sandbox = Sandbox::with_things().await;
    sandbox.compose(MYSQL).await;
    sandbox.thing("db", mysql("8.0")).await;
    sandbox.ready(THING, "db").await;
    let first = sandbox.cluster.secret(&sandbox.namespace, "db").await.unwrap().expect("a Secret at the first Ready");
    assert!(first.len() == 3 && first.values().all(|value| !value.is_empty()), "{:?}", first.keys());

    let (name, id) = instance_of(&sandbox).await;
    sandbox.aws().move_endpoint(&id).await.unwrap();
    sandbox.ask_for_a_look(INSTANCE, &name).await;
    let secret = async || sandbox.secret("db").await;
    let moved = sandbox.eventually("the Secret has another host", secret, |new| new["host"] != first["host"]).await;
    assert_eq!(sandbox.aws().instance(&id).await.unwrap()["Endpoint"]["Address"], moved["host"]);
    assert_eq!(moved["password"], first["password"]);
}

/// crossplane-contrib/provider-upjet-aws#1504
#[tokio::test]
async fn quiet_at_rest_aws_may_move_ahead_of_a_claim_and_a_higher_version_is_still_applied() {
    let sandbox = Sandbox::with_things().await;
    let aws = sandbox.aws();
    sandbox.compose(MYSQL).await;
    sandbox.thing("db", mysql("8.0.41")).await;
    let (name, id) = instance_of(&sandbox).await;
    let instance = async || aws.instance(&id).await.unwrap();
    let available =
        async || sandbox.eventually("it is available", instance, |it| it["DBInstanceStatus"] == "available").await;
    aws.upgrade_minor(&id, "8.0.42").await.unwrap();
    available().await;
    aws.autoscale(&id, 30).await.unwrap();
    available().await;
    sandbox.ask_for_a_look(INSTANCE, &name).await;
    let has_moved = |object: &Value| is_ready(object) && object["status"]["atProvider"]["allocatedStorage"] == 30;
    let moved = sandbox.until(INSTANCE, &name, "is Ready as AWS has left it", has_moved).await;
    assert_eq!(moved["status"]["atProvider"]["engineVersion"], "8.0.42");
    sandbox.ready(THING, "db").await;
    assert_eq!(writes(&sandbox, &id).await, ["CreateDBInstance"]);

    sandbox.thing("db", mysql("8.0.43")).await;
    sandbox.ready(THING, "db").await;
    let upgraded = instance().await;
    assert_eq!([&upgraded["EngineVersion"], &upgraded["AllocatedStorage"]], ["8.0.43", "30"]);
    assert_eq!(writes(&sandbox, &id).await, ["CreateDBInstance", "ModifyDBInstance"]);
}
