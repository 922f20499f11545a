//! Deleting instances and what they use.

use serde_json::json;

use super::account::*;
use crate::support::SECRET;

#[tokio::test]
async fn deletion_finishes_in_order_when_everything_is_deleted_at_once() {
    let account = Account::shared().await;
    account.submit(PARAMETER_GROUP, "group", json!({"family": "mysql8.0"})).await;
    account.subnet_group("subnets").await;
    let groups = json!({"dbSubnetGroupName": account.id("subnets"), "dbParameterGroupName": account.id("group")});
    let db = account.create(INSTANCE, "db", mysql(groups)).await;
    account.create(INSTANCE, "replica", json!({"replicaOf": account.id("db")})).await;
    for (kind, name) in [(SUBNET_GROUP, "subnets"), (PARAMETER_GROUP, "group"), (INSTANCE, "db")] {
        account.delete(kind, name).await;
    }
    // AWS would promote the replica.
    account.reports(INSTANCE, "db", "once its replicas are gone").await;
    account.reports(SUBNET_GROUP, "subnets", "still using it").await;
    account.delete(INSTANCE, "replica").await;
    account.gone(SUBNET_GROUP, "subnets").await;
    account.gone(PARAMETER_GROUP, "group").await;
    account.gone(INSTANCE, "db").await;

    assert_eq!(
        account.changes("replica").await,
        ["DeleteDBInstance DeleteAutomatedBackups=false SkipFinalSnapshot=true"]
    );
    let snapshot = text(&at_provider(&db)["finalSnapshotIdentifier"]);
    assert_eq!(account.aws.snapshot(snapshot).await.unwrap()["Status"], "available");
    assert!(account.aws.subnet_group(&account.id("subnets")).await.unwrap().is_null());
    assert!(account.aws.parameter_group(&account.id("group")).await.unwrap().is_null());
    assert_eq!(account.list(SECRET).await.len(), 0);
}

#[tokio::test]
async fn no_data_lost_an_instance_that_is_being_created_is_deleted_after_that_with_its_snapshot() {
    let account = Account::shared().await;
    account.aws.pause(&account.id("db")).await.unwrap();
    account.submit(INSTANCE, "db", mysql(json!({}))).await;
    account.reports(INSTANCE, "db", "is creating").await;
    account.delete(INSTANCE, "db").await;
    account.reports(INSTANCE, "db", "is deleted after that").await;
    account.aws.release(&account.id("db")).await.unwrap();
    account.gone(INSTANCE, "db").await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance", "DeleteDBInstance"]);
    assert_ne!(account.called("db", "DeleteDBInstance").await.param("FinalDBSnapshotIdentifier"), "");
}

#[tokio::test]
async fn no_data_lost_a_failed_instance_goes_without_a_snapshot_only_by_consent() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({}))).await;
    account.aws.hold(&account.id("db"), "failed").await.unwrap();
    account.delete(INSTANCE, "db").await;
    account.reports(INSTANCE, "db", "set skipFinalSnapshot").await;
    account.edit(INSTANCE, "db", json!({"skipFinalSnapshot": true})).await;
    let last = async || account.changes("db").await.pop();
    let accepted = "DeleteDBInstance DeleteAutomatedBackups=false SkipFinalSnapshot=true";
    account.eventually("the delete is accepted", last, |last| last.as_deref() == Some(accepted)).await;
    account.aws.release(&account.id("db")).await.unwrap();
    account.gone(INSTANCE, "db").await;
}

#[tokio::test]
async fn no_data_lost_a_full_volume_can_still_be_grown_for_its_final_snapshot() {
    let account = Account::shared().await;
    let db = account.create(INSTANCE, "db", mysql(json!({}))).await;
    account.aws.hold(&account.id("db"), "storage-full").await.unwrap();
    account.delete(INSTANCE, "db").await;
    account.reports(INSTANCE, "db", "raise allocatedStorage").await;
    account.edit(INSTANCE, "db", json!({"allocatedStorage": 40})).await;
    account.called("db", "ModifyDBInstance").await;
    account.aws.release(&account.id("db")).await.unwrap();
    account.gone(INSTANCE, "db").await;
    let snapshot = account.aws.snapshot(text(&at_provider(&db)["finalSnapshotIdentifier"])).await.unwrap();
    assert_eq!(snapshot["AllocatedStorage"], "40");
}

#[tokio::test]
async fn no_data_lost_an_orphaned_instance_is_found_again_with_its_password() {
    let account = Account::shared().await;
    account.submit_as(INSTANCE, "db", &account.id("db"), mysql(json!({})), json!({"deletionPolicy": "Orphan"})).await;
    account.ready(INSTANCE, "db").await;
    let secret = account.secret("db").await;
    account.delete(INSTANCE, "db").await;
    account.gone(INSTANCE, "db").await;
    account.create(INSTANCE, "db", mysql(json!({}))).await;
    assert_eq!(account.secret("db").await, secret);
    assert_eq!(account.actions("db").await, ["CreateDBInstance"]);
}
