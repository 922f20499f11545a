//! `postgresql-shared`, and the demo.

use corbel_sandbox::Login;
use serde_json::json;

use crate::support::postgres::{login_of, query};
use crate::support::{NAMESPACE, POSTGRESQL_INSTANCE as CLAIM, SECRET, Sandbox};

const ON_SHARED_SERVER: &str = "
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: db}
spec:
  parameters: {size: small, region: us-east-1}
  compositionSelector: {matchLabels: {provider: shared}}
  writeConnectionSecretToRef: {name: db}
";

async fn claim(sandbox: &Sandbox) -> Login {
    sandbox.apply(ON_SHARED_SERVER).await;
    sandbox.ready(CLAIM, "db").await;
    login_of(&sandbox.secret("db").await)
}

async fn remains(sandbox: &Sandbox, Login { username, database, .. }: &Login) -> String {
    let roles = format!("SELECT count(*) FROM pg_roles WHERE starts_with(rolname, '{username}')");
    let databases = format!("SELECT count(*) FROM pg_database WHERE datname = '{database}'");
    sandbox.as_superuser("postgres", &format!("SELECT ({roles}), ({databases})")).await
}

#[tokio::test]
async fn the_demo_logs_in_with_both_claims_and_can_be_run_again() {
    let sandbox = Sandbox::shared().await;
    for _ in 0..2 {
        let output = sandbox.corbel(&["demo", "--dir", sandbox.info.dir.path().to_str().unwrap()]).await.success();
        let payments = sandbox.within("payments").await;
        for name in ["payments-db-connection", "reports-db-connection"] {
            let secret = payments.secret(name).await;
            let answer = format!("logged in as {} to the database {}", secret["username"], secret["database"]);
            assert!(output.contains(&answer) && !output.contains(&secret["password"]), "{output}");
        }
        assert!(output.contains("dev down"), "{output}");
    }
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_on_a_shared_server_and_deletion_finishes() {
    let sandbox = Sandbox::shared().await;
    let neighbour = sandbox.neighbour().await;
    let (ours, theirs) = tokio::join!(claim(&sandbox), claim(&neighbour));
    let secret = sandbox.secret("db").await;
    assert_eq!(Vec::from_iter(secret.keys()), ["ca.crt", "database", "host", "password", "port", "uri", "username"]);
    assert_eq!(sandbox.psql(&secret["uri"], "CREATE TABLE t AS SELECT 7; TABLE t").await.success(), "7\n");
    let refusal = query(&Login { database: ours.database.clone(), ..theirs.clone() }, "TABLE t").await.unwrap_err();
    assert!(refusal.contains("permission denied for database"), "{refusal}");

    sandbox.patch(CLAIM, "db", json!({"spec": {"parameters": {"rotation": {"request": "now"}}}})).await;
    let is_rotated = |new: &_| login_of(new).password != ours.password;
    let rotated = login_of(&sandbox.eventually("it is rotated", async || sandbox.secret("db").await, is_rotated).await);
    for login in [&ours, &rotated] {
        assert_eq!(query(login, "TABLE t").await.unwrap(), "7");
    }

    let _open_session = rotated.connect().await.unwrap();
    assert_eq!(remains(&sandbox, &ours).await, "2|1");
    sandbox.delete_and_wait(CLAIM, "db").await;
    sandbox.end_retentions().await;
    sandbox.eventually("it has expired", async || sandbox.records().await, Vec::is_empty).await;
    assert_eq!(remains(&sandbox, &ours).await, "0|0");
    assert_eq!(sandbox.list(SECRET).await, [] as [serde_json::Value; 0]);
    assert_eq!(query(&theirs, "SELECT 1").await.unwrap(), "1");
    neighbour.delete_and_wait(NAMESPACE, &neighbour.namespace).await;
    neighbour.end_retentions().await;
    sandbox
        .eventually("the namespace's database is gone", async || remains(&sandbox, &theirs).await, |n| n == "0|0")
        .await;
}

#[tokio::test]
async fn no_data_lost_an_orphaned_database_is_found_again_with_its_password() {
    let sandbox = Sandbox::shared().await;
    let login = claim(&sandbox).await;
    query(&login, "CREATE TABLE t AS SELECT 7").await.unwrap();
    sandbox.patch(CLAIM, "db", json!({"spec": {"deletionPolicy": "Orphan"}})).await;
    sandbox.delete_and_wait(CLAIM, "db").await;
    assert_eq!(query(&login, "TABLE t").await.unwrap(), "7");
    let again = claim(&sandbox).await;
    assert_eq!((&again.password, query(&again, "TABLE t").await.unwrap().as_str()), (&login.password, "7"));
}

#[tokio::test]
async fn status_is_true_about_what_a_shared_server_cannot_do_and_protection_can_be_lifted() {
    let sandbox = Sandbox::shared().await;
    let login = claim(&sandbox).await;
    let set = async |parameters| sandbox.patch(CLAIM, "db", json!({"spec": {"parameters": parameters}})).await;
    set(json!({"highAvailability": true})).await;
    sandbox.reports(CLAIM, "db", "cannot promise highAvailability").await;
    set(json!({"highAvailability": false, "deletionProtection": true})).await;
    sandbox.ready(CLAIM, "db").await;

    sandbox.delete(CLAIM, "db").await;
    sandbox.reports(CLAIM, "db", "has deletion protection").await;
    assert_eq!(query(&login, "SELECT 1").await.unwrap(), "1");
    set(json!({"deletionProtection": false})).await;
    sandbox.gone(CLAIM, "db").await;
    sandbox.end_retentions().await;
    sandbox.eventually("it has expired", async || remains(&sandbox, &login).await, |left| left == "0|0").await;
}

#[tokio::test]
async fn a_tenant_cannot_open_more_sessions_by_naming_another_database() {
    let sandbox = Sandbox::shared().await;
    let login = Login { database: "postgres".to_owned(), ..claim(&sandbox).await };
    let mut sessions = Vec::new();
    for _ in 0..20 {
        sessions.push(login.connect().await.unwrap());
    }
    assert!(query(&login, "SELECT 1").await.unwrap_err().contains("too many connections for role"));
}
