//! Clusters and their members.

use serde_json::{Value, json};

use super::account::*;
use crate::support::is_ready;

fn member(account: &Account, engine: &str, cluster: &str) -> Value {
    json!({"engine": engine, "instanceClass": "db.t4g.medium", "dbClusterIdentifier": account.id(cluster)})
}

#[tokio::test]
async fn status_is_true_a_cluster_is_ready_only_with_a_writer_and_takes_every_change() {
    let account = Account::shared().await;
    account.create(CLUSTER_PARAMETER_GROUP, "group", json!({"family": "aurora-mysql8.0"})).await;
    let first =
        json!({"engine": "aurora-mysql", "engineVersion": "8.0", "availabilityZones": ["us-east-1b", "us-east-1a"]});
    account.submit(CLUSTER, "cluster", first).await;
    assert!(!is_ready(&account.reports(CLUSTER, "cluster", "waiting for an available writer").await));
    account.create(INSTANCE, "writer", member(&account, "aurora-mysql", "cluster")).await;
    assert_eq!(at_provider(&account.ready(CLUSTER, "cluster").await)["writer"], account.id("writer"));
    assert!(account.secret("cluster").await.contains_key("readerHost"));
    assert_eq!(account.actions("cluster").await, ["CreateDBCluster", "CreateDBInstance"]);

    let version = "8.0.mysql_aurora.3.09.0";
    let queued = account.change(CLUSTER, "cluster", json!({"engineVersion": version})).await;
    assert_eq!(queued["status"]["pending"][0]["value"], version);
    let second = json!({
        "applyImmediately": true, "port": 3307, "backupRetentionPeriod": 14, "preferredBackupWindow": "01:00-02:00",
        "preferredMaintenanceWindow": "Mon:05:00-Mon:06:00", "enableIAMDatabaseAuthentication": true,
        "enableCloudwatchLogsExports": ["error"], "dbClusterParameterGroupName": account.id("group"),
        "deletionProtection": true, "tags": {"team": "a"},
    });
    let changed = account.change(CLUSTER, "cluster", second).await;
    assert_eq!(
        (&at_provider(&changed)["engineVersion"], &at_provider(&changed)["port"]),
        (&json!(version), &json!(3307))
    );
    let resized = json!({"instanceClass": "db.r6g.large", "promotionTier": 3, "applyImmediately": true});
    assert_eq!(at_provider(&account.change(INSTANCE, "writer", resized).await)["instanceClass"], "db.r6g.large");

    let made = account.changes("cluster").await;
    assert!(made.iter().all(|call| !call.contains('!')), "{made:#?}");
    account.passes(CLUSTER, "cluster", 2).await;
    assert_eq!(account.changes("cluster").await, made);
}

#[tokio::test]
async fn no_data_lost_a_protected_cluster_keeps_its_writer_and_its_final_snapshot_can_be_restored() {
    let account = Account::shared().await;
    let engine = json!({"engine": "aurora-postgresql", "engineVersion": "16"});
    account.submit(CLUSTER, "old", merged(engine.clone(), json!({"deletionProtection": true}))).await;
    account.create(INSTANCE, "writer", member(&account, "aurora-postgresql", "old")).await;
    let old = account.ready(CLUSTER, "old").await;
    account.sql("old", "CREATE TABLE notes AS SELECT 'kept' AS note").await.success();

    // AWS protects the cluster alone.
    account.delete(INSTANCE, "writer").await;
    account.delete(CLUSTER, "old").await;
    account.reports(INSTANCE, "writer", "which has deletion protection").await;
    account.edit(CLUSTER, "old", json!({"deletionProtection": false})).await;
    account.gone(CLUSTER, "old").await;
    assert_eq!(account.changes("writer").await, ["DeleteDBInstance SkipFinalSnapshot=true"]);
    assert_eq!(account.called("old", "DeleteDBCluster").await.param("DeleteAutomatedBackups"), "false");

    let snapshot = json!({"snapshotIdentifier": at_provider(&old)["finalSnapshotIdentifier"]});
    let point = json!({"pointInTime": {"sourceIdentifier": account.id("restored")}});
    for (name, from) in [("restored", snapshot), ("rewound", point)] {
        account.submit(CLUSTER, name, merged(engine.clone(), json!({"restoreFrom": from}))).await;
        account.create(INSTANCE, &format!("{name}-writer"), member(&account, "aurora-postgresql", name)).await;
        account.ready(CLUSTER, name).await;
        assert_eq!(account.sql(name, "SELECT note FROM notes").await.success(), "kept\n");
    }
}

#[tokio::test]
async fn a_cluster_changes_its_password_and_its_major_version() {
    let account = Account::shared().await;
    let first = json!({"engine": "aurora-postgresql", "engineVersion": "16", "manageMasterUserPassword": true});
    account.submit(CLUSTER, "cluster", first).await;
    account.create(INSTANCE, "writer", member(&account, "aurora-postgresql", "cluster")).await;
    account.ready(CLUSTER, "cluster").await;
    account.sql("cluster", "SELECT 1").await.success();
    let managed = account.secret("cluster").await["password"].clone();

    account.submit(CLUSTER_PARAMETER_GROUP, "group", json!({"family": "aurora-postgresql17"})).await;
    let second = json!({
        "engineVersion": "17", "allowMajorVersionUpgrade": true, "dbClusterParameterGroupName": account.id("group"),
        "applyImmediately": true, "manageMasterUserPassword": false,
    });
    assert_eq!(at_provider(&account.change(CLUSTER, "cluster", second).await)["engineVersion"], "17.4");
    assert_ne!(account.secret("cluster").await["password"], managed);
    account.sql("cluster", "SELECT 1").await.success();
}
