//! The catalog's `PostgreSQLInstance` on RDS, from the claim to the cloud and back.

use serde_json::{Value, json};

use crate::support::*;

const DB_INSTANCE: Kind = ("aws.corbel.dev/v1alpha1", "DBInstance");

const CLAIM: &str = "
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: payments-db}
spec:
  parameters: {size: small, region: us-east-1}
  writeConnectionSecretToRef: {name: payments-db-connection}
";
const NAME: &str = "payments-db";
const CONNECTION: &str = "payments-db-connection";

/// A Ready claim's names in the cloud.
struct Database {
    instance: String,
    subnet_group: String,
    final_snapshot: String,
}

async fn provision(sandbox: &Sandbox, claim: &str) -> Database {
    sandbox.apply(claim).await;
    let claim = sandbox.ready(POSTGRESQL_INSTANCE, NAME).await;
    let subnets = sandbox.child_of(POSTGRESQL_INSTANCE, NAME, "subnets").await;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    Database {
        instance: text(&claim["status"]["identifier"]),
        subnet_group: text(&subnets["status"]["atProvider"]["name"]),
        final_snapshot: text(&claim["status"]["finalSnapshot"]),
    }
}

async fn query(sandbox: &Sandbox, sql: &str) -> String {
    sandbox.psql(&sandbox.secret(CONNECTION).await["uri"], sql).await.success()
}

async fn writes(sandbox: &Sandbox, id: &str) -> Vec<String> {
    sandbox.aws().writes(Scope::id(id)).await.unwrap().into_iter().map(|call| call.action).collect()
}

#[tokio::test]
async fn a_new_size_modifies_the_instance_and_status_is_true_about_it() {
    let sandbox = Sandbox::shared().await;
    let (database, aws) = (provision(&sandbox, CLAIM).await, sandbox.aws());
    let secret = sandbox.secret(CONNECTION).await;
    assert_eq!(
        secret.keys().collect::<Vec<_>>(),
        ["ca.crt", "database", "host", "password", "port", "uri", "username"]
    );
    let instance = aws.instance(&database.instance).await.unwrap();
    assert_eq!([&instance["StorageEncrypted"], &instance["PubliclyAccessible"]], ["true", "false"]);

    let resize = |size: &str, now: bool| json!({"spec": {"parameters": {"size": size, "applyImmediately": now}}});
    sandbox.patch(POSTGRESQL_INSTANCE, NAME, resize("medium", false)).await;
    assert_eq!(sandbox.ready(POSTGRESQL_INSTANCE, NAME).await["status"]["pending"][0]["value"], "db.m7g.large");
    let instance = aws.instance(&database.instance).await.unwrap();
    assert_eq!(instance["PendingModifiedValues"]["DBInstanceClass"], "db.m7g.large");

    let refusal = Fault::error("InvalidParameterCombination", "that class is not offered here");
    aws.inject(Scope::id(&database.instance), "ModifyDBInstance", refusal, 1000).await.unwrap();
    sandbox.patch(POSTGRESQL_INSTANCE, NAME, resize("large", true)).await;
    let claim = sandbox.reports(POSTGRESQL_INSTANCE, NAME, "that class is not offered here").await;
    assert_eq!(condition(&claim, "Stalled")["status"], "True");

    aws.clear_faults(Scope::id(&database.instance)).await.unwrap();
    sandbox.patch(POSTGRESQL_INSTANCE, NAME, resize("medium", true)).await;
    assert_eq!(sandbox.ready(POSTGRESQL_INSTANCE, NAME).await["status"]["pending"], Value::Null);
    assert_eq!(aws.instance(&database.instance).await.unwrap()["DBInstanceClass"], "db.m7g.large");
}

#[tokio::test]
async fn exactly_once_a_deleted_child_or_secret_comes_back_with_the_same_password() {
    let sandbox = Sandbox::shared().await;
    let database = provision(&sandbox, CLAIM).await;
    let secret = sandbox.secret(CONNECTION).await;
    let instance = sandbox.child_of(POSTGRESQL_INSTANCE, NAME, "instance").await;
    let instance_secret = instance["spec"]["writeConnectionSecretToRef"]["name"].as_str().unwrap();

    for (kind, name) in [(SECRET, CONNECTION), (SECRET, instance_secret), (DB_INSTANCE, name_of(&instance))] {
        let old = sandbox.exists(kind, name).await;
        sandbox.delete(kind, name).await;
        sandbox.until(kind, name, "is back", |new| !new.is_null() && uid_of(new) != uid_of(&old)).await;
        sandbox.ready(DB_INSTANCE, name_of(&instance)).await;
        sandbox.ready(POSTGRESQL_INSTANCE, NAME).await;
        assert_eq!(sandbox.secret(CONNECTION).await, secret, "after deleting {name}");
    }
    assert_eq!(query(&sandbox, "SELECT 1").await, "1\n");
    assert_eq!(writes(&sandbox, &database.instance).await, ["CreateDBInstance"]);
}

async fn assert_deprovisioned(sandbox: &Sandbox, database: &Database) {
    sandbox.gone(POSTGRESQL_INSTANCE, NAME).await;
    let aws = sandbox.aws();
    assert!(aws.instance(&database.instance).await.unwrap().is_null());
    assert!(aws.subnet_group(&database.subnet_group).await.unwrap().is_null());
    assert_eq!(aws.snapshot(&database.final_snapshot).await.unwrap()["DBInstanceIdentifier"], database.instance);
    // AWS refuses to delete a group in use, so a call that came too early would show as a second one.
    assert_eq!(
        writes(sandbox, &database.subnet_group).await,
        ["CreateDBSubnetGroup", "CreateDBInstance", "DeleteDBSubnetGroup"]
    );
    assert_eq!(writes(sandbox, &database.instance).await, ["CreateDBInstance", "DeleteDBInstance"]);
    sandbox.eventually("no Secret is left", async || sandbox.list(SECRET).await.len(), |left| *left == 0).await;
}

#[tokio::test]
async fn deletion_finishes_in_the_background() {
    let sandbox = Sandbox::shared().await;
    let database = provision(&sandbox, CLAIM).await;
    sandbox.delete(POSTGRESQL_INSTANCE, NAME).await;
    assert_deprovisioned(&sandbox, &database).await;
}

#[tokio::test]
async fn deletion_finishes_in_the_foreground() {
    let sandbox = Sandbox::shared().await;
    let database = provision(&sandbox, CLAIM).await;
    sandbox.delete_with(POSTGRESQL_INSTANCE, NAME, PropagationPolicy::Foreground).await;
    assert_deprovisioned(&sandbox, &database).await;
}

#[tokio::test]
async fn deletion_finishes_with_the_namespace() {
    let sandbox = Sandbox::shared().await;
    let database = provision(&sandbox, CLAIM).await;
    sandbox.delete(NAMESPACE, &sandbox.namespace).await;
    assert_deprovisioned(&sandbox, &database).await;
    sandbox.gone(NAMESPACE, &sandbox.namespace).await;
}

#[tokio::test]
async fn no_data_lost_an_orphaned_database_is_found_again_even_after_its_namespace_went() {
    let sandbox = Sandbox::shared().await;
    let claim = format!("{CLAIM}  deletionPolicy: Orphan\n");
    let database = provision(&sandbox, &claim).await;
    query(&sandbox, "CREATE TABLE kept AS SELECT 42 AS answer").await;
    let secret = sandbox.secret(CONNECTION).await;

    sandbox.delete(POSTGRESQL_INSTANCE, NAME).await;
    sandbox.gone(POSTGRESQL_INSTANCE, NAME).await;
    assert_eq!(provision(&sandbox, &claim).await.instance, database.instance);
    assert_eq!(sandbox.secret(CONNECTION).await, secret);

    sandbox.delete(NAMESPACE, &sandbox.namespace).await;
    sandbox.gone(NAMESPACE, &sandbox.namespace).await;
    sandbox.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}").await;
    assert_eq!(provision(&sandbox, &claim).await.instance, database.instance);
    assert_eq!(query(&sandbox, "SELECT answer FROM kept").await, "42\n");
    let writes = writes(&sandbox, &database.instance).await;
    assert_eq!(writes.iter().filter(|action| action.starts_with("Create") || action.starts_with("Delete")).count(), 1);
}

#[tokio::test]
async fn only_what_is_ours_a_foreign_secret_of_the_wanted_name_stays_untouched() {
    let sandbox = Sandbox::shared().await;
    let foreign =
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: {CONNECTION}}}, stringData: {{password: theirs}}}}");
    let foreign = sandbox.apply(&foreign).await;
    sandbox.apply(CLAIM).await;
    sandbox.reports(POSTGRESQL_INSTANCE, NAME, "exists and does not belong to this claim").await;
    sandbox.delete(POSTGRESQL_INSTANCE, NAME).await;
    sandbox.gone(POSTGRESQL_INSTANCE, NAME).await;
    assert_eq!(sandbox.get(SECRET, CONNECTION).await, foreign);
}

#[tokio::test]
async fn quiet_at_rest_a_restart_writes_nothing_to_kubernetes_or_the_cloud() {
    let mut sandbox = Sandbox::private(Options { audit: true, ..Options::default() }).await;
    let database = provision(&sandbox, CLAIM).await;
    let on_shared_server = CLAIM.replace(NAME, "reports-db") + "  compositionRef: {name: postgresql-shared}\n";
    sandbox.apply(&on_shared_server).await;
    sandbox.ready(POSTGRESQL_INSTANCE, "reports-db").await;
    sandbox.stop_controllers().await;

    let aws = sandbox.aws();
    let (requests, calls) = (sandbox.requests(), aws.calls(Scope::All).await.unwrap().len());
    sandbox.start_controllers(&["--poll-interval", "1s"]);
    let new_calls = async || aws.calls(Scope::All).await.unwrap().split_off(calls);
    let polls = async || new_calls().await.iter().filter(|call| call.action == "DescribeDBInstances").count();
    sandbox.eventually(&format!("{} has been polled a few times", database.instance), polls, |polls| *polls >= 4).await;
    sandbox.stop_controllers().await;

    assert_eq!(sandbox.requests().since(&requests).writes().without(&["leases"]), Requests::default());
    let cloud_writes: Vec<String> =
        new_calls().await.into_iter().filter(Call::is_write).map(|call| call.action).collect();
    assert_eq!(cloud_writes, Vec::<String>::new());
}
