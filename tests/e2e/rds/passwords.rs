//! Master passwords: generated, given and managed by AWS. Each is tried on the real server.

use serde_json::json;

use super::account::*;
use crate::support::{EVENT, SECRET, is_ready, name_of};

const ROTATE: &str = "corbel.dev/rotate-password";

#[tokio::test]
async fn a_generated_password_is_rotated_on_request_and_on_schedule() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", postgres(json!({}))).await;
    let first = account.secret("db").await;
    account.annotate(INSTANCE, "db", ROTATE, "1").await;
    let second = account.password_after("db", &first["password"]).await;
    account.sql("db", "SELECT 1").await.success();
    assert!(account.psql(&first["uri"], "SELECT 1").await.stderr.contains("password authentication failed"));
    account.passes(INSTANCE, "db", 1).await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance", "ModifyDBInstance", "AddTagsToResource"]);

    // The second of these is due only after a rest.
    account.edit(INSTANCE, "db", json!({"password": {"rotateEvery": "3s"}})).await;
    let third = account.password_after("db", &second).await;
    account.password_after("db", &third).await;
    account.change(INSTANCE, "db", json!({"password": null})).await;
    account.sql("db", "SELECT 1").await.success();

    let public = json!([account.get(INSTANCE, "db").await, account.list(EVENT).await, account.log()]).to_string();
    assert!([&first["password"], &second, &third].iter().all(|password| !public.contains(*password)));
}

#[tokio::test]
async fn a_given_password_is_followed_and_one_that_aws_would_refuse_changes_nothing() {
    let account = Account::shared().await;
    account.submit(INSTANCE, "db", postgres(json!({"password": {"secretRef": {"name": "given", "key": "it"}}}))).await;
    account.reports(INSTANCE, "db", "NoPassword").await;
    account.put_secret("given", json!({"it": "first:p?ss#%&"})).await;
    account.ready(INSTANCE, "db").await;
    account.sql("db", "SELECT 1").await.success();

    account.put_secret("given", json!({"it": "has a/slash"})).await;
    assert!(!account.reports(INSTANCE, "db", "InvalidPassword").await.to_string().contains("a/slash"));
    account.sql("db", "SELECT 1").await.success();
    account.put_secret("given", json!({"it": "second-password"})).await;
    assert_eq!(account.password_after("db", "first:p?ss#%&").await, "second-password");
    account.sql("db", "SELECT 1").await.success();
}

#[tokio::test]
async fn a_password_that_aws_manages_is_followed_and_can_be_taken_back() {
    let account = Account::shared().await;
    let db = account.create(INSTANCE, "db", postgres(json!({"manageMasterUserPassword": true}))).await;
    assert!(at_provider(&db)["masterUserSecretArn"].is_string());
    account.sql("db", "SELECT 1").await.success();
    let first = account.secret("db").await["password"].clone();
    account
        .console("ModifyDBInstance DBInstanceIdentifier=@db RotateMasterUserPassword=true ApplyImmediately=true")
        .await;
    account.available("db").await;
    account.nudge(INSTANCE, "db").await;
    account.password_after("db", &first).await;
    account.sql("db", "SELECT 1").await.success();

    for managed in [false, true, false] {
        account.change(INSTANCE, "db", json!({"manageMasterUserPassword": managed})).await;
        assert_eq!(account.available("db").await["MasterUserSecret"].is_object(), managed);
        account.sql("db", "SELECT 1").await.success();
    }
}

#[tokio::test]
async fn the_final_snapshot_of_a_managed_password_is_restored_with_a_new_one() {
    let account = Account::shared().await;
    let managed = json!({"manageMasterUserPassword": true});
    let db = account.create(INSTANCE, "db", postgres(managed.clone())).await;
    account.delete(INSTANCE, "db").await;
    account.gone(INSTANCE, "db").await;
    let from = json!({"restoreFrom": {"snapshotIdentifier": at_provider(&db)["finalSnapshotIdentifier"]}});
    account.create(INSTANCE, "copy", merged(managed, from)).await;
    account.sql("copy", "SELECT 1").await.success();
}

#[tokio::test]
async fn exactly_once_a_cluster_rebuilt_without_its_secrets_resets_the_password() {
    let account = Account::shared().await;
    account
        .submit_as(INSTANCE, "db", &account.id("db"), postgres(json!({})), json!({"deletionPolicy": "Orphan"}))
        .await;
    account.ready(INSTANCE, "db").await;
    let lost = account.secret("db").await["password"].clone();
    account.delete(INSTANCE, "db").await;
    account.gone(INSTANCE, "db").await;
    for secret in account.list(SECRET).await {
        account.delete(SECRET, name_of(&secret)).await;
    }
    assert!(is_ready(&account.create(INSTANCE, "db", postgres(json!({}))).await));
    assert_ne!(account.secret("db").await["password"], lost);
    account.sql("db", "SELECT 1").await.success();
}

#[tokio::test]
async fn a_uri_that_clients_have_without_options_gains_none_by_a_rotation() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", postgres(json!({}))).await;
    let first = account.secret("db").await;
    let plain = first["uri"].strip_suffix("?sslmode=require").unwrap();
    account.patch(SECRET, "db", json!({"stringData": {"uri": plain}})).await;
    account.annotate(INSTANCE, "db", "corbel.dev/rotate-password", "1").await;
    let password = account.password_after("db", &first["password"]).await;
    assert_eq!(account.secret("db").await["uri"], plain.replace(&first["password"], &password));
}
