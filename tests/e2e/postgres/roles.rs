//! `Role`: attributes, passwords and removal.

use corbel_sandbox::Login;
use serde_json::json;

use crate::support::postgres::{GRANT, ROLE, login_of, query};
use crate::support::{SECRET, Sandbox};

async fn changed(sandbox: &Sandbox, name: &str, old: &Login) -> Login {
    let is_new = |secret: &_| login_of(secret).password != old.password;
    login_of(&sandbox.eventually("the Secret has another password", async || sandbox.secret(name).await, is_new).await)
}

async fn rotate(sandbox: &Sandbox, name: &str, request: &str, old: &Login) -> Login {
    sandbox.patch(ROLE, name, json!({"metadata": {"annotations": {"corbel.dev/rotate-password": request}}})).await;
    changed(sandbox, name, old).await
}

async fn is_locked_out(login: &Login) -> bool {
    query(login, "SELECT 1").await.is_err_and(|error| error.starts_with("FATAL"))
}

#[tokio::test]
async fn scenario_14_only_changed_attributes_are_sent() {
    let sandbox = Sandbox::shared().await;
    sandbox.log_statements().await;
    let name = sandbox.user("app", "postgres").await.username;
    let after_creation = sandbox.statements(&name).len();
    assert!(after_creation > 0);
    sandbox.edit_parameters(ROLE, "app", json!({"login": true, "createRole": false, "createDatabase": false})).await;
    sandbox.ready(ROLE, "app").await;
    sandbox.edit_parameters(ROLE, "app", json!({"connectionLimit": 3})).await;
    sandbox.ready(ROLE, "app").await;
    let sent = sandbox.statements(&name).split_off(after_creation);
    assert!(sent.len() == 1 && sent[0].ends_with(&format!(r#"ALTER ROLE "{name}" CONNECTION LIMIT 3"#)), "{sent:?}");
}

#[tokio::test]
async fn the_previous_login_works_until_the_next_rotation_and_no_statement_has_a_password() {
    let sandbox = Sandbox::shared().await;
    sandbox.log_statements().await;
    let first = sandbox.database().await;
    let second = rotate(&sandbox, "owner", "a", &first).await;
    assert_eq!(second.username, format!("{}_alt", first.username));
    query(&second, "CREATE TABLE t AS SELECT 7").await.unwrap();
    assert_eq!(query(&first, "ALTER TABLE t ADD more int; TABLE t").await.unwrap(), "7|");

    let third = rotate(&sandbox, "owner", "b", &second).await;
    assert_eq!(third.username, first.username);
    assert!(is_locked_out(&first).await && !is_locked_out(&second).await && !is_locked_out(&third).await);
    let fourth = rotate(&sandbox, "owner", "c", &third).await;
    assert!(is_locked_out(&second).await && !is_locked_out(&third).await && !is_locked_out(&fourth).await);

    sandbox.as_superuser("postgres", &format!(r#"DROP ROLE "{}""#, fourth.username)).await;
    sandbox.ready_again(ROLE, "owner").await;
    let mended = login_of(&sandbox.secret("owner").await);
    assert_eq!(query(&mended, "TABLE t").await.unwrap(), "7|");
    let last = rotate(&sandbox, "owner", "d", &mended).await;
    sandbox.edit_parameters(ROLE, "owner", json!({"login": false})).await;
    sandbox.ready(ROLE, "owner").await;
    assert!(is_locked_out(&mended).await && is_locked_out(&last).await);
    sandbox.edit_parameters(ROLE, "owner", json!({"login": null})).await;
    sandbox.reports(ROLE, "owner", "NOLOGIN").await;

    assert!(sandbox.statements(&first.username).iter().any(|line| line.contains("PASSWORD 'SCRAM-SHA-256$")));
    for login in [first, second, third, fourth, last] {
        assert!(sandbox.statements(&login.password).is_empty() && !sandbox.log().contains(&login.password));
    }
}

#[tokio::test]
async fn a_given_password_is_followed_in_place_and_a_schedule_rotates() {
    let sandbox = Sandbox::shared().await;
    let generated = sandbox.user("app", "postgres").await;
    let data = json!({"value": r#"it's \ "mine" é@:/"#});
    let given = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}, "stringData": data});
    sandbox.apply_value(given).await;
    sandbox.edit_parameters(ROLE, "app", json!({"password": {"secretRef": {"name": "given", "key": "value"}}})).await;
    let first = changed(&sandbox, "app", &generated).await;
    let uri = &sandbox.secret("app").await["uri"];
    assert_eq!(sandbox.psql(uri, "SELECT session_user").await.success().trim(), generated.username);
    sandbox.patch(SECRET, "given", json!({"stringData": {"value": "another"}})).await;
    let second = changed(&sandbox, "app", &first).await;
    assert!(is_locked_out(&first).await && !is_locked_out(&second).await);

    sandbox.edit_parameters(ROLE, "app", json!({"password": {"secretRef": null, "rotateEvery": "2s"}})).await;
    changed(&sandbox, "app", &changed(&sandbox, "app", &second).await).await;
    sandbox.delete_and_wait(ROLE, "app").await;
}

#[tokio::test]
async fn no_data_lost_a_deleted_role_leaves_its_tables_to_the_databases_owner() {
    let sandbox = Sandbox::shared().await;
    let owner = sandbox.database().await;
    let writer = sandbox.user("writer", &owner.database).await;
    let rules = json!([
        {"objects": "Database", "privileges": ["CONNECT"]},
        {"objects": "Schema", "schema": "public", "privileges": ["ALL"]},
    ]);
    sandbox.manage(GRANT, "g", json!({"role": writer.username, "database": owner.database, "rules": rules})).await;
    sandbox.ready(GRANT, "g").await;
    let session = writer.connect().await.unwrap();
    session.batch_execute("CREATE TABLE t AS SELECT 7").await.unwrap();

    sandbox.delete_and_wait(ROLE, "writer").await;
    assert!(session.batch_execute("SELECT 1").await.is_err());
    let facts = query(&owner, "TABLE t; SELECT tableowner FROM pg_tables WHERE tablename = 't'").await.unwrap();
    assert_eq!(facts, format!("7\n{}", owner.username));
    sandbox.delete_and_wait(GRANT, "g").await;
}

#[tokio::test]
async fn only_what_is_ours_a_membership_ends_only_if_the_spec_made_it() {
    let sandbox = Sandbox::shared().await;
    let user = sandbox.user("app", "postgres").await;
    sandbox.manage(ROLE, "group", json!({"login": false})).await;
    let group = sandbox.external_name(ROLE, "group").await;
    sandbox.as_superuser("postgres", &format!(r#"GRANT pg_monitor TO "{}""#, user.username)).await;
    let sql = format!("SELECT pg_has_role('{group}', 'USAGE'), pg_has_role('pg_monitor', 'USAGE')");
    for (groups, expected) in [(json!([group]), "t|t"), (json!(null), "f|t")] {
        sandbox.edit_parameters(ROLE, "app", json!({"memberOf": groups})).await;
        sandbox.ready(ROLE, "app").await;
        assert_eq!(query(&user, &sql).await.unwrap(), expected);
    }
}
