//! Drift, loss and import.

use serde_json::json;

use super::account::*;
use crate::support::{EVENT, SECRET, is_ready};

#[tokio::test]
async fn drift_is_reported_and_repaired_but_what_aws_may_move_is_followed() {
    let account = Account::shared().await;
    let spec = json!({"engineVersion": "8.0", "backupRetentionPeriod": 7, "tags": {"team": "a"}});
    let db = account.create(INSTANCE, "db", mysql(spec)).await;
    let (id, old_host) = (account.id("db"), account.secret("db").await["host"].clone());
    account.set_tag(&db, "billing", "theirs").await;
    account.aws.upgrade_minor(&id, "8.0.43").await.unwrap();
    account.aws.move_endpoint(&id).await.unwrap();
    account.available("db").await;
    assert!(is_ready(&account.passes(INSTANCE, "db", 1).await));
    assert_ne!(account.secret("db").await["host"], old_host);
    assert!(account.list(EVENT).await.iter().all(|event| event["reason"] != "Drift"));

    account.console("ModifyDBInstance DBInstanceIdentifier=@db BackupRetentionPeriod=1").await;
    account.set_tag(&db, "team", "b").await;
    account.nudge(INSTANCE, "db").await;
    let event = account.event("db", "Drift").await;
    assert!(event.contains(r#"backupRetentionPeriod is "1", not "7""#) && event.contains("tags.team"), "{event}");
    account.called("db", "ModifyDBInstance").await;
    account.passes(INSTANCE, "db", 1).await;
    assert_eq!(
        account.changes("db").await,
        [
            "AddTagsToResource Tags.Tag.1.Key=team Tags.Tag.1.Value=a",
            "ModifyDBInstance ApplyImmediately=false BackupRetentionPeriod=7"
        ]
    );
}

#[tokio::test]
async fn no_data_lost_a_vanished_database_is_reported_and_taken_back_when_restored_by_hand() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", postgres(json!({}))).await;
    account.console("CreateDBSnapshot DBInstanceIdentifier=@db DBSnapshotIdentifier=@backup").await;
    account.available("db").await;
    let first = account.secret("db").await["password"].clone();
    account.annotate(INSTANCE, "db", "corbel.dev/rotate-password", "after the backup").await;
    account.password_after("db", &first).await;

    account.aws.vanish(&account.id("db")).await.unwrap();
    account.nudge(INSTANCE, "db").await;
    assert!(!is_ready(&account.reports(INSTANCE, "db", "It is not created again empty").await));
    account.event("db", "Vanished").await;
    // A restore of the cluster loses the status.
    account.patch_status(INSTANCE, "db", json!({"externalName": null, "atProvider": null})).await;
    account.passes(INSTANCE, "db", 1).await;
    assert_eq!(account.actions("db").await.iter().filter(|action| *action == "CreateDBInstance").count(), 1);

    account.console("RestoreDBInstanceFromDBSnapshot DBInstanceIdentifier=@db DBSnapshotIdentifier=@backup").await;
    account.shows(INSTANCE, "db", is_ready).await;
    account.sql("db", "SELECT 1").await.success();
}

#[tokio::test]
async fn a_vanished_group_holds_no_data_and_comes_back() {
    let account = Account::shared().await;
    account.subnet_group("subnets").await;
    account.aws.vanish(&account.id("subnets")).await.unwrap();
    account.nudge(SUBNET_GROUP, "subnets").await;
    assert!(account.event("subnets", "Drift").await.contains("is created again"));
    let read = async || account.aws.subnet_group(&account.id("subnets")).await.unwrap();
    account.eventually("the group is back", read, |group| !group.is_null()).await;
}

#[tokio::test]
async fn an_import_shows_the_differences_and_taking_over_changes_nothing_unasked() {
    let account = Account::shared().await;
    account.unmarked_instance("db", "Engine=postgres BackupRetentionPeriod=1 PubliclyAccessible=true").await;
    let guess = json!({"engine": "postgres", "instanceClass": "db.m7g.large", "masterUsername": "wrong"});
    account.submit_as(INSTANCE, "db", &account.id("db"), guess, json!({"managementPolicies": ["Observe"]})).await;
    assert_eq!(
        account.ready(INSTANCE, "db").await["status"]["differences"],
        json!([
            {"field": "masterUsername", "observed": "master", "desired": "wrong"},
            {"field": "instanceClass", "observed": "db.t3.micro", "desired": "db.m7g.large"},
        ])
    );
    let agreed =
        account.change(INSTANCE, "db", json!({"instanceClass": "db.t3.micro", "masterUsername": "master"})).await;
    assert!(agreed["status"]["differences"].is_null());
    account.patch(INSTANCE, "db", json!({"spec": {"managementPolicies": null}})).await;
    account.reports(INSTANCE, "db", "set allowAdoption").await;
    assert_eq!(account.actions("db").await.len(), 0);

    let before = account.available("db").await;
    account.patch(INSTANCE, "db", json!({"spec": account.cluster_config(json!({"allowAdoption": true})).await})).await;
    account.ready(INSTANCE, "db").await;
    account.passes(INSTANCE, "db", 1).await;
    assert_eq!(account.actions("db").await, ["AddTagsToResource"]);
    let settings = |live| merged(live, json!({"TagList": null, "LatestRestorableTime": null}));
    assert_eq!(settings(account.available("db").await), settings(before));
    let address = account.secret("db").await;
    assert!(!address.contains_key("password"));
    let theirs = format!("postgresql://master:their-password@{}:{}/postgres", address["host"], address["port"]);
    account.psql(&theirs, "SELECT 1").await.success();

    account.change(INSTANCE, "db", json!({"password": {"resetAdopted": true}})).await;
    account.sql("db", "SELECT 1").await.success();
    // Its final snapshot needs the mark that lets this namespace restore it.
    account.delete(INSTANCE, "db").await;
    account.gone(INSTANCE, "db").await;
    let deletion = account.called("db", "DeleteDBInstance").await;
    let snapshot = account.aws.snapshot(deletion.param("FinalDBSnapshotIdentifier")).await.unwrap();
    assert!(snapshot["TagList"].to_string().contains("/DBInstance/db"), "{snapshot}");
}

#[tokio::test]
async fn only_what_is_ours_deleting_an_observer_leaves_the_database() {
    let account = Account::shared().await;
    let observe = json!({"managementPolicies": ["Observe"]});
    account.submit_as(INSTANCE, "db", &account.id("db"), json!({}), observe).await;
    account.reports(INSTANCE, "db", "do not allow Create").await;
    account.unmarked_instance("db", "Engine=mysql").await;
    account.shows(INSTANCE, "db", is_ready).await;
    account.delete(INSTANCE, "db").await;
    account.gone(INSTANCE, "db").await;
    account.gone(SECRET, "db").await;
    assert_eq!(account.actions("db").await.len(), 0);
}
