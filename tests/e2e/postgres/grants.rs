//! `Grant`.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::postgres::{GRANT, query};

#[tokio::test]
async fn a_grant_covers_present_and_future_objects_and_takes_back_only_its_own() {
    let sandbox = Sandbox::shared().await;
    let owner = sandbox.database().await;
    let reader = sandbox.user("reader", &owner.database).await;
    let setup = "CREATE TABLE a AS SELECT 1; CREATE TABLE b AS SELECT 2; CREATE SEQUENCE s;
        CREATE FUNCTION f(int) RETURNS int RETURN $1; REVOKE ALL ON FUNCTION f FROM PUBLIC";
    query(&owner, setup).await.unwrap();
    let grant = async |name, rules| {
        sandbox.manage(GRANT, name, json!({"role": reader.username, "database": owner.database, "rules": rules})).await;
    };
    let is_denied = async |sql| query(&reader, sql).await.is_err_and(|error| error.contains("permission denied"));
    let connect = json!({"objects": "Database", "privileges": ["CONNECT"]});
    assert!(is_denied("SELECT 1").await);

    let wide = json!([
        connect,
        {"objects": "Tables", "schema": "public", "privileges": ["SELECT"], "createdBy": owner.username},
        {"objects": "Sequences", "schema": "public", "privileges": ["ALL"]},
        {"objects": "Functions", "schema": "public", "privileges": ["EXECUTE"], "names": ["f"]},
    ]);
    grant("wide", wide).await;
    let narrow = json!({"objects": "Tables", "schema": "public", "privileges": ["SELECT"], "names": ["a", "late"]});
    grant("narrow", json!([connect, narrow])).await;
    sandbox.ready(GRANT, "wide").await;
    sandbox.reports(GRANT, "narrow", r#"waiting for "late""#).await;
    let later =
        format!(r#"CREATE TABLE c AS SELECT 3; CREATE TABLE late (); GRANT SELECT ON b TO "{}""#, reader.username);
    query(&owner, &later).await.unwrap();
    assert_eq!(query(&reader, "TABLE a; TABLE c; SELECT nextval('s'), f(5)").await.unwrap(), "1\n3\n1|5");
    assert!(is_denied("DELETE FROM a").await);
    sandbox.ready(GRANT, "narrow").await;

    grant("wide", json!([connect])).await;
    sandbox.ready(GRANT, "wide").await;
    query(&owner, "CREATE TABLE d ()").await.unwrap();
    for sql in ["TABLE c", "TABLE d", "SELECT nextval('s')", "SELECT f(5)"] {
        assert!(is_denied(sql).await, "{sql}");
    }
    sandbox.delete_and_wait(GRANT, "wide").await;
    assert_eq!(query(&reader, "TABLE a; TABLE b").await.unwrap(), "1\n2");
    sandbox.delete_and_wait(GRANT, "narrow").await;
    assert!(is_denied("SELECT 1").await);
}

#[tokio::test]
async fn status_is_true_when_the_admin_cannot_grant() {
    let sandbox = Sandbox::shared().await;
    let owner = sandbox.database().await;
    sandbox.as_superuser(&owner.database, "CREATE TABLE theirs (); GRANT SELECT ON theirs TO PUBLIC").await;
    let spec = |rule| json!({"forProvider": {"role": owner.username, "database": owner.database, "rules": [rule]}});
    sandbox
        .apply_spec(GRANT, "g", spec(json!({"objects": "Tables", "schema": "public", "privileges": ["INSERT"]})))
        .await;
    sandbox.reports(GRANT, "g", "cannot grant on TABLE public.theirs").await;

    // With a privilege of its own on the table, the admin's REVOKE gets a warning and no error.
    let carrier = sandbox.get(GRANT, "g").await["status"]["atProvider"]["carrier"].to_string();
    sandbox.as_superuser(&owner.database, &format!("GRANT DELETE ON theirs TO {carrier}")).await;
    sandbox.apply_spec(GRANT, "g", spec(json!({"objects": "Database", "privileges": ["CONNECT"]}))).await;
    sandbox.reports(GRANT, "g", "no right to change DELETE on TABLE public.theirs").await;

    for (rule, message) in [
        (json!({"objects": "Tables", "privileges": ["SELECT"]}), "names a schema"),
        (json!({"objects": "Database", "privileges": ["SELECT"]}), "does not apply"),
        (json!({"objects": "Schema", "schema": "s", "names": ["t"], "privileges": ["ALL"]}), "go with Tables"),
    ] {
        let refusal = sandbox.try_apply_spec(GRANT, "wrong", spec(rule)).await.unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
}
