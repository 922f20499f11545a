//! Bugs that other RDS controllers have had. Each test names its public report.

use serde_json::{Map, Value, json};

use super::account::*;
use crate::support::{Fault, condition, is_ready};

const NONE: [&str; 0] = [];

/// aws-controllers-k8s/community#1773
#[tokio::test]
async fn a_pending_class_is_asked_for_once() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({}))).await;
    let edited = account.change(INSTANCE, "db", json!({"instanceClass": "db.m5.large"})).await;
    assert_eq!(at_provider(&edited)["instanceClass"], "db.t3.micro");
    assert_eq!(
        edited["status"]["pending"],
        json!([{"field": "instanceClass", "value": "db.m5.large", "until": "the maintenance window"}])
    );
    account.passes(INSTANCE, "db", 2).await;

    account.aws.run_maintenance(&account.id("db")).await.unwrap();
    account.available("db").await;
    let done = account.shows(INSTANCE, "db", |db| at_provider(db)["instanceClass"] == "db.m5.large").await;
    assert_eq!((&done["spec"], &done["status"]["pending"]), (&edited["spec"], &Value::Null));
    assert_eq!(account.changes("db").await, ["ModifyDBInstance ApplyImmediately=false DBInstanceClass=db.m5.large"]);
}

/// crossplane-contrib/provider-aws#2255
#[tokio::test]
async fn autoscaled_storage_is_no_drift() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({"allocatedStorage": 20, "maxAllocatedStorage": 100}))).await;
    account.aws.autoscale(&account.id("db"), 50).await.unwrap();
    account.shows(INSTANCE, "db", |db| at_provider(db)["allocatedStorage"] == 50).await;
    account.change(INSTANCE, "db", json!({"backupRetentionPeriod": 14})).await;
    assert_eq!(account.changes("db").await, ["ModifyDBInstance ApplyImmediately=false BackupRetentionPeriod=14"]);
    assert_eq!(account.available("db").await["AllocatedStorage"], "50");
}

/// crossplane-contrib/provider-aws#2034
#[tokio::test]
async fn gp3_grows_past_its_threshold_and_settles() {
    let account = Account::shared().await;
    let small = account.create(INSTANCE, "db", mysql(json!({"allocatedStorage": 200, "applyImmediately": true}))).await;
    assert_eq!(at_provider(&small)["iops"], 3000);
    assert_eq!(account.called("db", "CreateDBInstance").await.param("Iops"), "");
    let large = account.change(INSTANCE, "db", json!({"allocatedStorage": 2000})).await;
    assert_eq!(
        (&at_provider(&large)["allocatedStorage"], &at_provider(&large)["iops"]),
        (&json!(2000), &json!(12_000))
    );
    account.available("db").await;
    assert!(account.passes(INSTANCE, "db", 2).await["spec"]["forProvider"]["iops"].is_null());
    assert_eq!(
        account.changes("db").await,
        ["ModifyDBInstance AllocatedStorage=2000 ApplyImmediately=true Iops=12000 StorageThroughput=500"]
    );
}

/// crossplane-contrib/provider-upjet-aws#1901
#[tokio::test]
async fn an_automatic_minor_upgrade_causes_no_write() {
    let account = Account::shared().await;
    let engine = json!({"engine": "aurora-postgresql", "engineVersion": "15.12"});
    account.submit(CLUSTER, "cluster", engine.clone()).await;
    let member = json!({"dbClusterIdentifier": account.id("cluster"), "instanceClass": "db.t4g.medium"});
    account.create(INSTANCE, "member", merged(engine, member)).await;
    account.ready(CLUSTER, "cluster").await;

    account.aws.upgrade_minor(&account.id("member"), "15.14").await.unwrap();
    for (kind, name) in [(CLUSTER, "cluster"), (INSTANCE, "member")] {
        assert!(is_ready(&account.shows(kind, name, |object| at_provider(object)["engineVersion"] == "15.14").await));
        account.passes(kind, name, 2).await;
    }
    assert_eq!(account.actions("cluster").await, ["CreateDBCluster", "CreateDBInstance"]);
    assert_eq!(account.changes("member").await, NONE);
}

/// crossplane-contrib/provider-aws#480
#[tokio::test]
async fn a_window_in_mixed_case_causes_no_write() {
    let account = Account::shared().await;
    let windows = json!({"preferredMaintenanceWindow": "Sat:08:00-Sat:09:00", "preferredBackupWindow": "03:00-04:00"});
    account.create(INSTANCE, "db", mysql(windows)).await;
    assert_eq!(account.available("db").await["PreferredMaintenanceWindow"], "sat:08:00-sat:09:00");
    assert!(is_ready(&account.passes(INSTANCE, "db", 10).await));
    assert_eq!(account.changes("db").await, NONE);
}

/// crossplane-contrib/provider-aws#1795
#[tokio::test]
async fn a_key_given_by_id_is_in_sync_and_cannot_change() {
    let account = Account::shared().await;
    let key = "0f0e0d0c-0b0a-4908-8706-050403020100";
    account.create(INSTANCE, "db", mysql(json!({"kmsKeyId": key}))).await;
    assert!(text(&account.available("db").await["KmsKeyId"]).starts_with("arn:aws:kms:"));
    assert!(is_ready(&account.passes(INSTANCE, "db", 2).await));
    let refusal = account.try_edit(INSTANCE, "db", json!({"kmsKeyId": key.replace('0', "1")})).await.unwrap_err();
    assert!(refusal.contains("kmsKeyId") && refusal.contains("cannot be changed"), "{refusal}");
    assert_eq!(account.changes("db").await, NONE);
}

/// aws-controllers-k8s/community#1147
#[tokio::test]
async fn a_modify_holds_only_what_changed() {
    let account = Account::shared().await;
    account.subnet_group("subnets").await;
    let groups = account.aws.network().await.unwrap().security_group_ids;
    let network = json!({"dbSubnetGroupName": account.id("subnets"), "vpcSecurityGroupIds": groups, "multiAZ": false});
    account.create(INSTANCE, "db", mysql(network)).await;
    account.change(INSTANCE, "db", json!({"autoMinorVersionUpgrade": false})).await;
    assert_eq!(account.changes("db").await, ["ModifyDBInstance ApplyImmediately=false AutoMinorVersionUpgrade=false"]);
}

/// aws-controllers-k8s/community#1107
#[tokio::test]
async fn an_edit_of_a_busy_cluster_is_made_when_it_is_available() {
    let account = Account::shared().await;
    account.submit(CLUSTER, "cluster", json!({"engine": "aurora-mysql"})).await;
    account.reports(CLUSTER, "cluster", "waiting for an available writer").await;
    // The status lags behind the console's change, so the first modify is refused.
    let busy = Fault::error("InvalidDBClusterStateFault", "The cluster is not available.");
    account.aws.inject(account.scope("cluster"), "ModifyDBCluster", busy, u32::MAX).await.unwrap();
    account.edit(CLUSTER, "cluster", json!({"backupRetentionPeriod": 14})).await;
    account.reports(CLUSTER, "cluster", "InvalidDBClusterStateFault").await;
    account.aws.hold(&account.id("cluster"), "modifying").await.unwrap();
    let waiting = account.reports(CLUSTER, "cluster", "is modifying").await;
    assert!(condition(&waiting, "Stalled").is_null());

    account.aws.clear_faults(account.scope("cluster")).await.unwrap();
    account.aws.release(&account.id("cluster")).await.unwrap();
    account.reports(CLUSTER, "cluster", "waiting for an available writer").await;
    assert_eq!(account.aws.cluster(&account.id("cluster")).await.unwrap()["BackupRetentionPeriod"], "14");
}

/// crossplane-contrib/provider-aws#1542. `processes` has the same with a crash in between.
#[tokio::test]
async fn a_restored_instance_gets_its_password_before_it_is_ready() {
    let account = Account::shared().await;
    account.create(INSTANCE, "old", postgres(json!({}))).await;
    account.create(SNAPSHOT, "backup", json!({"dbInstanceIdentifier": account.id("old")})).await;
    let refusal = Fault::error("AccessDenied", "Not just now.");
    account.aws.inject(account.scope("new"), "ModifyDBInstance", refusal, u32::MAX).await.unwrap();
    account.submit(INSTANCE, "new", json!({"restoreFrom": {"snapshotIdentifier": account.id("backup")}})).await;
    assert!(!is_ready(&account.reports(INSTANCE, "new", "Not just now").await));
    assert!(account.get(crate::support::SECRET, "new").await.is_null());

    account.aws.clear_faults(account.scope("new")).await.unwrap();
    account.shows(INSTANCE, "new", is_ready).await;
    assert_eq!(account.sql("new", "SELECT 1").await.success(), "1\n");
    assert_ne!(account.secret("new").await["password"], account.secret("old").await["password"]);
    let accepted = account.writes("new").await.into_iter().filter(|call| call.error.is_none());
    assert_eq!(
        accepted.map(|call| call.action).collect::<Vec<_>>(),
        ["RestoreDBInstanceFromDBSnapshot", "ModifyDBInstance", "AddTagsToResource"]
    );
}

/// hashicorp/terraform-provider-aws#12050
#[tokio::test]
async fn only_what_is_ours_a_second_object_of_one_name_changes_and_deletes_nothing() {
    let (first, second) = (Account::shared().await, Account::shared().await);
    let subnets = json!({"subnetIds": first.aws.network().await.unwrap().subnet_ids});
    let resources = [
        (INSTANCE, "db", mysql(json!({}))),
        (INSTANCE, "replica", json!({"replicaOf": first.id("db")})),
        (CLUSTER, "cluster", json!({"engine": "aurora-mysql"})),
        (SUBNET_GROUP, "subnets", subnets),
    ];
    for (kind, name, parameters) in &resources {
        // An owner that never learns of its create knows the resource by its tag.
        first.aws.inject(first.scope(name), "Create*", Fault::LoseReply, 1).await.unwrap();
        first.submit(*kind, name, parameters.clone()).await;
    }
    first.ready(INSTANCE, "replica").await;
    for (kind, name, parameters) in resources {
        let own = first.exists(kind, name).await;
        first.until(kind, name, "knows its resource", |own| own["status"]["externalName"] == first.id(name)).await;
        let before = first.actions(name).await;
        second.submit_as(kind, name, &first.id(name), merged(parameters, json!({"tags": {"a": "b"}})), json!({})).await;
        let refused = second.reports(kind, name, "OwnershipConflict").await;
        assert!(at_provider(&refused).is_null(), "{refused}");
        second.delete(kind, name).await;
        second.gone(kind, name).await;
        assert_eq!(first.actions(name).await, before, "{own}");
        assert!(before.iter().all(|action| action.starts_with("Create")), "{before:?}");
    }
    assert_eq!(first.actions("replica").await, ["CreateDBInstanceReadReplica"]);
}

/// terraform-aws-modules/terraform-aws-rds#445
#[tokio::test]
async fn no_data_lost_a_taken_snapshot_name_never_costs_the_snapshot() {
    let account = Account::shared().await;
    let mut snapshots = Vec::new();
    for _ in 0..2 {
        let db = account.create(INSTANCE, "db", mysql(json!({}))).await;
        snapshots.push(text(&at_provider(&db)["finalSnapshotIdentifier"]).to_owned());
        account.delete(INSTANCE, "db").await;
        account.gone(INSTANCE, "db").await;
    }
    assert_ne!(snapshots[0], snapshots[1]);
    let earlier = account.aws.snapshot(&snapshots[0]).await.unwrap();
    assert_eq!(earlier["Status"], "available");

    account.create(INSTANCE, "db", mysql(json!({"finalSnapshotIdentifier": snapshots[0]}))).await;
    account.delete(INSTANCE, "db").await;
    account.reports(INSTANCE, "db", "choose another finalSnapshotIdentifier").await;
    account.edit(INSTANCE, "db", json!({"finalSnapshotIdentifier": account.id("last")})).await;
    account.gone(INSTANCE, "db").await;
    assert_eq!(account.aws.snapshot(&snapshots[0]).await.unwrap(), earlier);
    assert_eq!(account.aws.snapshot(&account.id("last")).await.unwrap()["Status"], "available");
    assert!(account.writes("db").await.iter().all(|call| call.param("SkipFinalSnapshot").is_empty()));
}

/// aws-controllers-k8s/community#2436
#[tokio::test]
async fn deletion_finishes_once_protection_is_lifted_in_the_spec() {
    let account = Account::shared().await;
    let db = account.create(INSTANCE, "db", mysql(json!({"deletionProtection": true}))).await;
    account.delete(INSTANCE, "db").await;
    account.reports(INSTANCE, "db", "set deletionProtection to false").await;
    // Leaving the field out does not ask for anything.
    account.edit(INSTANCE, "db", json!({"deletionProtection": null})).await;
    account.passes(INSTANCE, "db", 1).await;
    assert_eq!(account.changes("db").await, NONE);

    account.edit(INSTANCE, "db", json!({"deletionProtection": false})).await;
    account.gone(INSTANCE, "db").await;
    let snapshot = text(&at_provider(&db)["finalSnapshotIdentifier"]);
    assert_eq!(
        account.changes("db").await,
        [
            "ModifyDBInstance DeletionProtection=false".to_owned(),
            format!("DeleteDBInstance DeleteAutomatedBackups=false FinalDBSnapshotIdentifier={snapshot}"),
        ]
    );
    assert_eq!(account.aws.snapshot(snapshot).await.unwrap()["Status"], "available");
}

/// hashicorp/terraform-provider-aws#24035
#[tokio::test]
async fn parameters_go_in_batches_that_keep_related_ones_together() {
    let account = Account::shared().await;
    // In the order of names, thirty lie between the two that belong together.
    let mut parameters: Map<_, _> = (0..30).map(|number| (format!("cm_{number:02}"), json!("1"))).collect();
    parameters.insert("character_set_server".into(), "utf8mb4".into());
    parameters.insert("collation_server".into(), "utf8mb4_bin".into());
    // The first batch arrives without an answer, which ends that pass half way.
    account.aws.inject(account.scope("group"), "Modify*", Fault::LoseReply, 1).await.unwrap();
    let group = json!({"family": "aurora-mysql8.0", "parameters": parameters});
    account.create(CLUSTER_PARAMETER_GROUP, "group", group).await;

    let names = |call: &crate::support::Call| -> Vec<String> {
        call.params.iter().filter(|(key, _)| key.ends_with(".ParameterName")).map(|(_, name)| name.clone()).collect()
    };
    let batches: Vec<_> = account.writes("group").await.iter().skip(1).map(names).collect();
    assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [20, 12]);
    assert!(["character_set_server", "collation_server"].iter().all(|name| batches[0].contains(&(*name).to_owned())));
    let stored = account.console("DescribeDBClusterParameters DBClusterParameterGroupName=@group Source=user").await;
    assert_eq!(stored["Parameters"].as_array().unwrap().len(), 32);
}
