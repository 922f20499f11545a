//! `Database`, `Schema` and `Extension`.

use corbel_api::naming;
use serde_json::json;

use crate::support::Sandbox;
use crate::support::postgres::{DATABASE, EXTENSION, ROLE, SCHEMA, query};

#[tokio::test]
async fn scenario_15_the_admin_joins_the_owner_although_it_is_a_member_already() {
    let sandbox = Sandbox::shared().await;
    let owner = sandbox.user("owner", &sandbox.namespace).await;
    let (admin, role) = (&sandbox.info.postgres_admin.as_ref().unwrap().username, &owner.username);
    let rights = format!(
        "SELECT rolsuper, pg_has_role(oid, '{role}', 'MEMBER'), pg_has_role(oid, '{role}', 'SET') \
         FROM pg_roles WHERE rolname = '{admin}'"
    );
    assert_eq!(sandbox.as_superuser("postgres", &rights).await, "f|t|f");
    sandbox.manage(DATABASE, "db", json!({"name": sandbox.namespace, "owner": role, "encoding": "LATIN1"})).await;
    sandbox.ready(DATABASE, "db").await;
    assert_eq!(sandbox.as_superuser("postgres", &rights).await, "f|t|t");
    assert_eq!(query(&owner, "CREATE TABLE t (); SHOW server_encoding").await.unwrap(), "LATIN1");

    let edit = sandbox.try_patch(DATABASE, "db", json!({"spec": {"forProvider": {"encoding": "UTF8"}}})).await;
    assert!(edit.unwrap_err().contains("cannot be changed"));
    let heir = sandbox.user("heir", &sandbox.namespace).await;
    sandbox.edit_parameters(DATABASE, "db", json!({"owner": heir.username})).await;
    sandbox.ready(DATABASE, "db").await;
    query(&heir, "CREATE TABLE u ()").await.unwrap();
}

#[tokio::test]
async fn no_data_lost_a_vanished_database_is_reported_and_not_created_again() {
    let sandbox = Sandbox::shared().await;
    let name = sandbox.database().await.database;
    sandbox.as_superuser("postgres", &format!(r#"ALTER DATABASE "{name}" RENAME TO "{name}-away""#)).await;
    sandbox.ask_for_a_look(DATABASE, "db").await;
    sandbox.reports(DATABASE, "db", "Vanished").await;
    // This fails if an empty one has the name.
    sandbox.as_superuser("postgres", &format!(r#"ALTER DATABASE "{name}-away" RENAME TO "{name}""#)).await;
    sandbox.ready_again(DATABASE, "db").await;
}

#[tokio::test]
async fn exactly_once_the_draft_that_a_crash_has_left_is_replaced() {
    let sandbox = Sandbox::shared().await;
    let owner = sandbox.user("owner", &sandbox.namespace).await.username;
    let mark = format!("{}/{}/Database/db", sandbox.info.installation_id, sandbox.namespace);
    let draft = naming::derive("corbel-draft", &[&mark], 63);
    sandbox
        .as_superuser("postgres", &format!(r#"CREATE DATABASE "{draft}" OWNER "{owner}" ALLOW_CONNECTIONS false"#))
        .await;
    sandbox.manage(DATABASE, "db", json!({"owner": owner})).await;
    let name = sandbox.external_name(DATABASE, "db").await;
    let owned = format!("SELECT datname FROM pg_database WHERE pg_get_userbyid(datdba) = '{owner}'");
    assert_eq!(sandbox.as_superuser("postgres", &owned).await, name);
}

#[tokio::test]
async fn no_data_lost_a_schema_or_extension_in_use_is_not_dropped_unasked() {
    let sandbox = Sandbox::shared().await;
    let database = &sandbox.namespace;
    // In the wrong order, as a GitOps tool may apply them.
    let citext = json!({"name": "citext", "database": database, "schema": "tools", "version": "1.4"});
    sandbox.manage(EXTENSION, "citext", citext).await;
    sandbox.manage(SCHEMA, "tools", json!({"name": "tools", "database": database})).await;
    sandbox.manage(SCHEMA, "data", json!({"name": "data", "database": database})).await;
    let owner = sandbox.database().await;
    sandbox.ready(SCHEMA, "data").await;
    sandbox.ready(EXTENSION, "citext").await;
    // The owner's settings for its database must not reach the admin's sessions.
    let sql = format!(
        r#"CREATE TABLE data.t AS SELECT 'a'::tools.citext AS word;
        ALTER DATABASE "{database}" SET default_transaction_read_only = on"#
    );
    query(&owner, &sql).await.unwrap();
    sandbox.edit_parameters(EXTENSION, "citext", json!({"version": "1.6"})).await;
    assert_eq!(sandbox.ready(EXTENSION, "citext").await["status"]["atProvider"]["version"], "1.6");

    sandbox.delete(EXTENSION, "citext").await;
    sandbox.delete(SCHEMA, "data").await;
    sandbox.reports(EXTENSION, "citext", "column word of table data.t depends on").await;
    sandbox.reports(SCHEMA, "data", "set dropContents").await;
    assert_eq!(query(&owner, "TABLE data.t").await.unwrap(), "a");
    sandbox.edit_parameters(SCHEMA, "data", json!({"dropContents": true})).await;
    sandbox.gone(SCHEMA, "data").await;
    sandbox.gone(EXTENSION, "citext").await;

    sandbox.delete(ROLE, "owner").await;
    sandbox.reports(ROLE, "owner", "owns the database").await;
    assert_eq!(query(&owner, "SELECT count(*) FROM pg_extension WHERE extname = 'citext'").await.unwrap(), "0");
    sandbox.delete(DATABASE, "db").await;
    sandbox.gone(ROLE, "owner").await;
    sandbox.delete_and_wait(SCHEMA, "tools").await;
}
