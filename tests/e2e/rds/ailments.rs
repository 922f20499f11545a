//! What can be wrong with a database that RDS calls available, and what RDS refuses besides.

use serde_json::json;

use super::account::*;
use crate::support::{Ailment, Fault, POSTGRESQL_INSTANCE as CLAIM, SECRET, condition, is_ready, name_of};

#[tokio::test]
async fn status_is_true_a_replica_that_has_stopped_is_not_ready_and_is_no_read_endpoint() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({"replicas": 1})).await;
    assert_eq!(account.ready(CLAIM, "db").await["status"]["readEndpoints"].as_array().unwrap().len(), 1);
    let replica = account.child_of(CLAIM, "db", "replicas").await;
    let id = text(&at_provider(&replica)["identifier"]);

    account.aws.afflict(id, Ailment::Replication("terminated".to_owned())).await.unwrap();
    account.nudge(INSTANCE, name_of(&replica)).await;
    let claim = account.reports(CLAIM, "db", "is not replicating (terminated)").await;
    assert_eq!((is_ready(&claim), &claim["status"]["readEndpoints"]), (false, &json!([])));

    account.aws.hold(id, "backing-up").await.unwrap();
    account.nudge(INSTANCE, name_of(&replica)).await;
    assert_eq!(account.reports(CLAIM, "db", "backing-up").await["status"]["readEndpoints"], json!([]));

    account.aws.release(id).await.unwrap();
    account.nudge(INSTANCE, name_of(&replica)).await;
    assert_eq!(account.ready(CLAIM, "db").await["status"]["readEndpoints"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn status_is_true_about_parameters_that_failed_to_apply() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({}))).await;
    account.aws.afflict(&account.id("db"), Ailment::ParametersFailed).await.unwrap();
    let db = account.shows(INSTANCE, "db", |db| !is_ready(db)).await;
    assert!(text(&condition(&db, "Stalled")["message"]).contains("failed to apply"), "{db}");
    account.delete_and_wait(INSTANCE, "db").await;
}

#[tokio::test]
async fn quiet_at_rest_a_list_that_rds_respells_is_written_once() {
    let account = Account::shared().await;
    let parameters = json!({"shared_preload_libraries": "auto_explain, pg_stat_statements"});
    account.create(PARAMETER_GROUP, "group", json!({"family": "postgres16", "parameters": parameters})).await;
    let stored = account.console("DescribeDBParameters DBParameterGroupName=@group Source=user").await;
    assert_eq!(stored["Parameters"][0]["ParameterValue"], "auto_explain,pg_stat_statements");
    assert!(is_ready(&account.passes(PARAMETER_GROUP, "group", 2).await));
    assert_eq!(account.actions("group").await, ["CreateDBParameterGroup", "ModifyDBParameterGroup"]);
}

#[tokio::test]
async fn a_restored_database_gets_its_secret_during_its_first_backup_if_rds_allows() {
    let account = Account::shared().await;
    account.create(INSTANCE, "old", postgres(json!({}))).await;
    account.create(SNAPSHOT, "snap", json!({"dbInstanceIdentifier": account.id("old")})).await;
    let busy = Fault::error("InvalidDBInstanceState", "Database instance is not in available state.");
    account.aws.inject(account.scope("db"), "ModifyDBInstance", busy, u32::MAX).await.unwrap();
    account.submit(INSTANCE, "db", postgres(json!({"restoreFrom": {"snapshotIdentifier": account.id("snap")}}))).await;
    account.called("db", "ModifyDBInstance").await;
    account.aws.hold(&account.id("db"), "backing-up").await.unwrap();
    let waiting = account.shows(INSTANCE, "db", |db| at_provider(db)["status"] == "backing-up").await;
    assert!(condition(&waiting, "Stalled").is_null() && account.get(SECRET, "db").await.is_null());

    account.aws.clear_faults(account.scope("db")).await.unwrap();
    assert_eq!(at_provider(&account.ready(INSTANCE, "db").await)["status"], "backing-up");
    assert_eq!(account.sql("db", "SELECT 1").await.success(), "1\n");
}

#[tokio::test]
async fn deletion_finishes_when_the_region_has_no_room_for_more_backups() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({})).await;
    let status = account.ready(CLAIM, "db").await["status"].take();
    account.aws.afflict(text(&status["identifier"]), Ailment::BackupQuota).await.unwrap();
    account.delete(CLAIM, "db").await;
    account.reports(CLAIM, "db", "set the claim's deleteBackups").await;
    account.edit_claim("db", json!({"deleteBackups": true})).await;
    account.gone(CLAIM, "db").await;
    assert_eq!(account.aws.snapshot(text(&status["finalSnapshot"])).await.unwrap()["Status"], "available");
}

#[tokio::test]
async fn refusals_that_a_person_can_mend_say_how() {
    let account = Account::shared().await;
    account.put_secret("long", json!({"password": "x".repeat(42)})).await;
    account
        .submit(INSTANCE, "long", mysql(json!({"password": {"secretRef": {"name": "long", "key": "password"}}})))
        .await;
    account.reports(INSTANCE, "long", "a master password has 8 to 41").await;

    account.create(INSTANCE, "managed", mysql(json!({"manageMasterUserPassword": true}))).await;
    account.submit(INSTANCE, "replica", json!({"replicaOf": account.id("managed")})).await;
    account.reports(INSTANCE, "replica", "master user password is managed").await;

    account.submit(PARAMETER_GROUP, "group", json!({"family": "mysql8.0"})).await;
    account.create(INSTANCE, "db", mysql(json!({"dbParameterGroupName": account.id("group")}))).await;
    let missing = Fault::error("DBParameterGroupNotFound", "DBParameterGroup not found: default.mysql8.0");
    account.aws.inject(account.scope("db"), "ModifyDBInstance", missing, u32::MAX).await.unwrap();
    account.edit(INSTANCE, "db", json!({"dbParameterGroupName": "default.mysql8.0"})).await;
    account.reports(INSTANCE, "db", "Name an empty group instead").await;
}
