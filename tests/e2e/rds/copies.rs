//! Snapshots, restores and replicas, with real rows.

use serde_json::json;

use super::account::*;
use crate::support::is_ready;

const ROWS: &str = "CREATE TABLE notes AS SELECT generate_series(1, 3) AS id";
const COUNT: &str = "SELECT count(*) FROM notes";

#[tokio::test]
async fn a_restore_to_a_point_in_time_has_the_rows_and_the_settings_of_its_own_spec() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", postgres(json!({"tags": {"of": "source"}}))).await;
    account.sql("db", ROWS).await.success();
    let from = |time: &str| json!({"pointInTime": {"sourceIdentifier": account.id("db"), "time": time}});
    account.submit(INSTANCE, "early", json!({"restoreFrom": from("2001-01-01T00:00:00Z")})).await;
    account.reports(INSTANCE, "early", "earliest and the latest restorable time").await;

    let latest = json!({"pointInTime": {"sourceIdentifier": account.id("db")}});
    let spec = json!({"restoreFrom": latest, "allocatedStorage": 21, "maxAllocatedStorage": 100});
    let copy = account.create(INSTANCE, "copy", spec).await;
    assert_eq!(account.sql("copy", COUNT).await.success(), "3\n");
    assert!(copy["status"]["pending"].is_null(), "{copy}");
    let live = account.available("copy").await;
    let fields = ["AllocatedStorage", "MaxAllocatedStorage", "PubliclyAccessible"];
    assert_eq!(fields.map(|field| text(&live[field])), ["22", "100", "false"]);
    let tags = live["TagList"].to_string();
    assert!(tags.contains("/DBInstance/copy") && !tags.contains("source"), "{tags}");
}

#[tokio::test]
async fn a_replica_follows_its_source_and_once_promoted_is_a_database_of_its_own() {
    let account = Account::shared().await;
    account.submit(INSTANCE, "replica", json!({"replicaOf": account.id("db")})).await;
    account.create(INSTANCE, "db", postgres(json!({}))).await;
    let replica = account.ready(INSTANCE, "replica").await;
    assert!(at_provider(&replica)["finalSnapshotIdentifier"].is_null());
    account.sql("db", ROWS).await.success();
    let (login, address) = (account.secret("db").await, account.secret("replica").await);
    assert!(!address.contains_key("password"));
    let uri = login["uri"].replace(&format!(":{}/", login["port"]), &format!(":{}/", address["port"]));
    account.eventually("the rows arrive", async || account.psql(&uri, COUNT).await.stdout, |rows| rows == "3\n").await;

    account.console("PromoteReadReplica DBInstanceIdentifier=@replica").await;
    account.available("replica").await;
    let promoted = account.change(INSTANCE, "replica", json!({"replicaOf": null})).await;
    assert!(at_provider(&promoted)["finalSnapshotIdentifier"].is_string());
    account.sql("replica", "INSERT INTO notes VALUES (4)").await.success();
}

#[tokio::test]
async fn a_replica_of_a_source_without_backups_says_so_and_comes_once_there_are_some() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({"backupRetentionPeriod": 0, "applyImmediately": true}))).await;
    account.submit(INSTANCE, "replica", json!({"replicaOf": account.id("db")})).await;
    account.reports(INSTANCE, "replica", "backups are not enabled").await;
    account.change(INSTANCE, "db", json!({"backupRetentionPeriod": 1})).await;
    account.ready(INSTANCE, "replica").await;
}

#[tokio::test]
async fn a_snapshot_is_taken_once_and_is_deleted_only_when_it_is_complete() {
    let account = Account::shared().await;
    account.aws.pause(&account.id("slow")).await.unwrap();
    account.submit(SNAPSHOT, "backup", json!({"dbInstanceIdentifier": account.id("db")})).await;
    account.create(INSTANCE, "db", mysql(json!({"tags": {"team": "a"}}))).await;
    account.ready(SNAPSHOT, "backup").await;
    assert!(is_ready(&account.passes(SNAPSHOT, "backup", 1).await));

    account.submit(SNAPSHOT, "slow", json!({"dbInstanceIdentifier": account.id("db")})).await;
    account.reports(SNAPSHOT, "slow", "slow is creating").await;
    account.delete(SNAPSHOT, "slow").await;
    account.reports(SNAPSHOT, "slow", "is deleted after that").await;
    account.aws.release(&account.id("slow")).await.unwrap();
    account.gone(SNAPSHOT, "slow").await;
    assert_eq!(account.actions("slow").await, ["CreateDBSnapshot", "DeleteDBSnapshot"]);

    // Another snapshot would hold other data.
    account.aws.vanish(&account.id("backup")).await.unwrap();
    account.nudge(SNAPSHOT, "backup").await;
    account.reports(SNAPSHOT, "backup", "Vanished").await;
    assert_eq!(account.actions("backup").await, ["CreateDBSnapshot"]);
}

#[tokio::test]
async fn an_unencrypted_copy_must_be_asked_for() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({"storageEncrypted": false}))).await;
    account
        .submit(INSTANCE, "copy", json!({"restoreFrom": {"pointInTime": {"sourceIdentifier": account.id("db")}}}))
        .await;
    account.reports(INSTANCE, "copy", "SourceNotEncrypted").await;
    account.change(INSTANCE, "copy", json!({"storageEncrypted": false})).await;
}
