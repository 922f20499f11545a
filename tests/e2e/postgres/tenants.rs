//! Two namespaces on one server, and names that look like SQL.

use serde_json::json;

use crate::support::Sandbox;
use crate::support::postgres::{DATABASE, EXTENSION, GRANT, ROLE, SCHEMA, login_of, query};

#[tokio::test]
async fn tenants_stay_in_their_namespace_whatever_a_spec_names() {
    let sandbox = Sandbox::shared().await;
    let neighbour = sandbox.neighbour().await;
    let (ours, theirs) = tokio::join!(sandbox.database(), neighbour.database());
    let admin = &sandbox.info.postgres_admin.as_ref().unwrap().username;
    let connect = json!([{"objects": "Database", "privileges": ["CONNECT"]}]);
    let future =
        json!([{"objects": "Tables", "schema": "public", "privileges": ["ALL"], "createdBy": theirs.username}]);
    let (foreign, reserved) = ("another namespace", "belongs to the server");
    let cases = [
        (ROLE, json!({"name": theirs.username}), foreign),
        (ROLE, json!({"login": false, "memberOf": [theirs.username]}), foreign),
        (ROLE, json!({"login": false, "memberOf": [admin]}), reserved),
        (ROLE, json!({"login": false, "memberOf": ["pg_read_all_data"]}), reserved),
        (ROLE, json!({"name": admin}), reserved),
        (ROLE, json!({"name": "é".repeat(32)}), "1 to 63 bytes"),
        (DATABASE, json!({"name": theirs.database, "owner": ours.username}), foreign),
        (DATABASE, json!({"owner": theirs.username}), foreign),
        (DATABASE, json!({"name": "template1", "owner": ours.username}), reserved),
        (SCHEMA, json!({"database": theirs.database}), foreign),
        (SCHEMA, json!({"database": ours.database, "owner": admin}), reserved),
        (EXTENSION, json!({"name": "citext", "database": theirs.database}), foreign),
        (GRANT, json!({"role": ours.username, "database": theirs.database, "rules": connect}), foreign),
        (GRANT, json!({"role": theirs.username, "database": ours.database, "rules": connect}), foreign),
        (GRANT, json!({"role": "public", "database": ours.database, "rules": connect}), "does not exist"),
        (GRANT, json!({"role": ours.username, "database": ours.database, "rules": future}), foreign),
    ];
    let (sandbox, cases) = (&sandbox, cases.into_iter().enumerate());
    futures::future::join_all(cases.map(|(number, (kind, spec, refusal))| async move {
        let name = format!("case-{number}");
        sandbox.manage(kind, &name, spec).await;
        sandbox.reports(kind, &name, refusal).await;
        sandbox.delete_and_wait(kind, &name).await;
    }))
    .await;
    assert_eq!(query(&theirs, "CREATE TABLE t AS SELECT 7; TABLE t").await.unwrap(), "7");
}

#[tokio::test]
async fn only_what_is_ours_a_databases_comment_does_not_outweigh_its_owner() {
    let sandbox = Sandbox::shared().await;
    let neighbour = sandbox.neighbour().await;
    let (ours, theirs) = tokio::join!(sandbox.user("owner", "postgres"), neighbour.database());
    let sql = "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = current_database()";
    let comment = query(&theirs, sql).await.unwrap().replace(&neighbour.namespace, &sandbox.namespace);
    query(&theirs, &format!(r#"COMMENT ON DATABASE "{}" IS '{comment}'"#, theirs.database)).await.unwrap();
    sandbox.manage(DATABASE, "db", json!({"name": theirs.database, "owner": ours.username})).await;
    sandbox.reports(DATABASE, "db", "OwnershipConflict").await;
}

#[tokio::test]
async fn names_stay_names_in_every_statement() {
    let sandbox = Sandbox::shared().await;
    let odd = |start: &str| format!(r#"{start}"; SELECT 1/0; --'\ $$ É?%{}"#, &sandbox.namespace[4..]);
    let (role, database, schema, table) = (odd("r"), odd("d"), odd("s"), odd("t"));
    let quoted = |name: &str| format!(r#""{}""#, name.replace('"', r#""""#));
    let spec =
        json!({"forProvider": {"name": role, "database": database}, "writeConnectionSecretToRef": {"name": "s"}});
    sandbox.apply_spec(ROLE, "x", spec).await;
    sandbox.ready(ROLE, "x").await;
    sandbox.patch(ROLE, "x", json!({"metadata": {"annotations": {"corbel.dev/rotate-password": "1"}}})).await;
    sandbox.manage(DATABASE, "x", json!({"name": database, "owner": role})).await;
    sandbox.ready(DATABASE, "x").await;
    sandbox
        .manage(SCHEMA, "x", json!({"name": schema, "database": database, "owner": role, "dropContents": true}))
        .await;
    sandbox.ready(SCHEMA, "x").await;
    sandbox.manage(EXTENSION, "x", json!({"name": "tcn", "database": database, "schema": schema})).await;

    let is_twins = |secret: &_| login_of(secret).username != role;
    let secret = sandbox.eventually("the twin has its turn", async || sandbox.secret("s").await, is_twins).await;
    let path = format!("{}.{}", quoted(&schema), quoted(&table));
    let sql = format!(
        "CREATE TABLE {path} (); CREATE FUNCTION {path}({path}) RETURNS int RETURN 1; \
         SELECT current_user, current_database()"
    );
    assert_eq!(sandbox.psql(&secret["uri"], &sql).await.success(), format!("{role}|{database}\n"));
    let rules = json!([
        {"objects": "Database", "privileges": ["ALL"]},
        {"objects": "Schema", "schema": schema, "privileges": ["ALL"]},
        {"objects": "Tables", "schema": schema, "names": [table], "privileges": ["ALL"]},
        {"objects": "Functions", "schema": schema, "createdBy": role, "privileges": ["ALL"]},
    ]);
    sandbox.manage(GRANT, "x", json!({"role": role, "database": database, "rules": rules})).await;
    sandbox.ready(GRANT, "x").await;
    sandbox.ready(EXTENSION, "x").await;
    for kind in [GRANT, EXTENSION, SCHEMA, DATABASE, ROLE] {
        sandbox.delete_and_wait(kind, "x").await;
    }
    let left = format!("SELECT count(*) FROM pg_roles WHERE rolname LIKE '%É?_{}%'", &sandbox.namespace[4..]);
    assert_eq!(sandbox.as_superuser("postgres", &left).await, "0");
}
