//! Creating and changing an instance and its groups.

use serde_json::{Value, json};

use super::account::*;
use crate::support::{Fault, SECRET, condition, is_ready};

#[tokio::test]
async fn an_instance_starts_private_encrypted_and_backed_up_and_has_no_secret_before_its_endpoint() {
    let account = Account::shared().await;
    account.aws.pause(&account.id("db")).await.unwrap();
    // AWS stores the name in lower case.
    account
        .submit_as(INSTANCE, "db", &account.id("db").to_uppercase(), mysql(json!({"dbName": "shop"})), json!({}))
        .await;
    account.reports(INSTANCE, "db", "is creating").await;
    assert!(account.get(SECRET, "db").await.is_null());
    account.aws.release(&account.id("db")).await.unwrap();
    account.ready(INSTANCE, "db").await;

    let live = account.available("db").await;
    let fields =
        ["PubliclyAccessible", "StorageEncrypted", "BackupRetentionPeriod", "StorageType", "CopyTagsToSnapshot"];
    assert_eq!(fields.map(|field| text(&live[field])), ["false", "true", "7", "gp3", "true"]);
    let secret = account.secret("db").await;
    let (password, host) = (&secret["password"], text(&live["Endpoint"]["Address"]));
    assert_eq!(secret["uri"], format!("mysql://dbadmin:{password}@{host}:3306/shop"));
    assert!(password.len() == 30 && password.chars().all(|c| c.is_ascii_alphanumeric()));
}

#[tokio::test]
async fn every_setting_can_be_given_at_creation_and_changed_later_and_then_rests() {
    let account = Account::shared().await;
    let role = "arn:aws:iam::123456789012:role/rds-monitoring-role";
    let first = json!({
        "engineVersion": "8.0", "allocatedStorage": 400, "iops": 15_000, "storageThroughput": 600,
        "maxAllocatedStorage": 1000, "kmsKeyId": "alias/databases", "multiAZ": true, "port": 3307,
        "enableIAMDatabaseAuthentication": true, "backupRetentionPeriod": 3, "preferredBackupWindow": "03:00-04:00",
        "preferredMaintenanceWindow": "sun:05:00-sun:06:00", "enableCloudwatchLogsExports": ["slowquery", "error"],
        "monitoringInterval": 30, "monitoringRoleArn": role, "enablePerformanceInsights": true,
        "deletionProtection": true, "autoMinorVersionUpgrade": false, "publiclyAccessible": true,
        "tags": {"team": "a", "old": "x"}, "applyImmediately": true,
    });
    account.create(INSTANCE, "db", mysql(first)).await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance"]);

    let second = json!({
        "engineVersion": "8.0.42", "instanceClass": "db.m7g.large", "allocatedStorage": 410, "storageType": "io2",
        "iops": 20_000, "storageThroughput": null, "maxAllocatedStorage": 0, "multiAZ": false, "port": 3308,
        "enableIAMDatabaseAuthentication": false, "backupRetentionPeriod": 0, "preferredBackupWindow": "01:00-02:00",
        "preferredMaintenanceWindow": "mon:05:00-mon:06:00", "enableCloudwatchLogsExports": ["error", "audit"],
        "monitoringInterval": 0, "enablePerformanceInsights": false, "deletionProtection": false,
        "autoMinorVersionUpgrade": true, "publiclyAccessible": false, "tags": {"team": "b", "old": null},
    });
    let db = account.change(INSTANCE, "db", second).await;
    assert!(db["status"]["pending"].is_null() && db["status"]["differences"].is_null(), "{db}");
    let live = account.available("db").await;
    let expected = json!({
        "EngineVersion": "8.0.42", "DBInstanceClass": "db.m7g.large", "AllocatedStorage": "440", "StorageType": "io2",
        "Iops": "20000", "MaxAllocatedStorage": null, "MultiAZ": "false", "BackupRetentionPeriod": "0",
        "IAMDatabaseAuthenticationEnabled": "false", "EnabledCloudwatchLogsExports": ["audit", "error"],
        "MonitoringInterval": "0", "PerformanceInsightsEnabled": "false", "PubliclyAccessible": "false",
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&live[field], value, "{field}");
    }
    let tags: Vec<_> =
        live["TagList"].as_array().unwrap().iter().filter(|tag| !text(&tag["Key"]).contains('/')).collect();
    assert_eq!(json!(tags), json!([{"Key": "team", "Value": "b"}]));
    assert_eq!(account.secret("db").await["port"], "3308");

    let made = account.changes("db").await;
    assert!(made.iter().all(|call| !call.contains('!')), "{made:#?}");
    account.passes(INSTANCE, "db", 2).await;
    assert_eq!(account.changes("db").await, made);
}

#[tokio::test]
async fn a_major_upgrade_needs_consent_and_a_version_or_volume_never_goes_back() {
    let account = Account::shared().await;
    account.submit(PARAMETER_GROUP, "old", json!({"family": "mysql8.0"})).await;
    account.submit(PARAMETER_GROUP, "new", json!({"family": "mysql8.4"})).await;
    let first = json!({"engineVersion": "8.0", "dbParameterGroupName": account.id("old"), "allocatedStorage": 50});
    account.create(INSTANCE, "db", mysql(first)).await;
    account.edit(INSTANCE, "db", json!({"engineVersion": "8.4", "dbParameterGroupName": account.id("new")})).await;
    account.reports(INSTANCE, "db", "set allowMajorVersionUpgrade").await;
    let queued = account.change(INSTANCE, "db", json!({"allowMajorVersionUpgrade": true})).await;
    assert_eq!(queued["status"]["pending"][0]["value"], "8.4.4");

    let upgraded = account.change(INSTANCE, "db", json!({"applyImmediately": true})).await;
    assert_eq!(
        (&at_provider(&upgraded)["engineVersion"], &upgraded["status"]["pending"]),
        (&json!("8.4.4"), &Value::Null)
    );
    let made = account.changes("db").await;
    account.edit(INSTANCE, "db", json!({"engineVersion": "8.0"})).await;
    account.reports(INSTANCE, "db", "cannot go back to 8.0").await;
    let refusal = account.try_edit(INSTANCE, "db", json!({"allocatedStorage": 40})).await.unwrap_err();
    assert!(refusal.contains("cannot shrink"), "{refusal}");
    assert_eq!(account.changes("db").await, made);
}

#[tokio::test]
async fn a_harmless_edit_does_not_set_off_what_someone_else_has_queued() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({"applyImmediately": true}))).await;
    account.console("ModifyDBInstance DBInstanceIdentifier=@db EngineVersion=8.0.42").await;
    let db = account.change(INSTANCE, "db", json!({"multiAZ": true})).await;
    assert_eq!(account.changes("db").await, ["ModifyDBInstance ApplyImmediately=false MultiAZ=true"]);
    let pending: Vec<_> = db["status"]["pending"].as_array().unwrap().iter().map(|one| text(&one["field"])).collect();
    assert_eq!(pending, ["engineVersion", "multiAZ"]);
}

#[tokio::test]
async fn parameters_are_set_and_reset_and_a_reboot_waits_until_it_is_asked_for() {
    let account = Account::shared().await;
    // The last equals its default, which AWS does not list as the user's.
    let parameters = json!({"work_mem": "8192", "log_connections": "1", "enable_seqscan": "on"});
    account.create(PARAMETER_GROUP, "group", json!({"family": "postgres16", "parameters": parameters})).await;
    account.create(INSTANCE, "db", postgres(json!({"dbParameterGroupName": account.id("group")}))).await;
    account.change(PARAMETER_GROUP, "group", json!({"parameters": {"work_mem": null, "max_connections": "50"}})).await;
    account.passes(PARAMETER_GROUP, "group", 1).await;
    let changes = account.changes("group").await;
    let parameter = |fields: &str| fields.replace('#', "Parameters.Parameter.1.");
    assert_eq!(
        changes[changes.len() - 2..],
        [
            parameter("ResetDBParameterGroup #ApplyMethod=immediate #ParameterName=work_mem ResetAllParameters=false"),
            parameter(
                "ModifyDBParameterGroup #ApplyMethod=pending-reboot #ParameterName=max_connections #ParameterValue=50"
            ),
        ]
    );

    account.shows(INSTANCE, "db", |db| db["status"]["pending"][0]["until"] == "a reboot").await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance"]);
    assert!(account.change(INSTANCE, "db", json!({"applyImmediately": true})).await["status"]["pending"].is_null());
    assert_eq!(account.changes("db").await, ["RebootDBInstance"]);
}

#[tokio::test]
async fn status_is_true_in_every_state_and_a_full_volume_can_grow() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({}))).await;
    for (status, ready, stalled) in [
        ("backing-up", true, false),
        ("a-word-from-next-year", true, false),
        ("storage-optimization", true, false),
        ("rebooting", false, false),
        ("stopped", false, true),
        ("incompatible-parameters", false, true),
        ("inaccessible-encryption-credentials", false, true),
        ("storage-full", false, true),
    ] {
        account.aws.hold(&account.id("db"), status).await.unwrap();
        let db = account.shows(INSTANCE, "db", |db| at_provider(db)["status"] == status).await;
        assert_eq!((is_ready(&db), !condition(&db, "Stalled").is_null()), (ready, stalled), "{status}");
    }
    account.edit(INSTANCE, "db", json!({"allocatedStorage": 40, "multiAZ": true})).await;
    account.called("db", "ModifyDBInstance").await;
    assert_eq!(account.changes("db").await, ["ModifyDBInstance AllocatedStorage=40 ApplyImmediately=true"]);
}

#[tokio::test]
async fn exactly_once_through_throttling_and_stale_reads() {
    let account = Account::shared().await;
    account.aws.stale_reads(&account.id("db")).await.unwrap();
    account.aws.inject(account.scope("db"), "*", Fault::Throttle, 2).await.unwrap();
    account.submit(INSTANCE, "db", mysql(json!({}))).await;
    account.reports(INSTANCE, "db", "is being created").await;
    account.passes(INSTANCE, "db", 2).await;
    account.aws.release(&account.id("db")).await.unwrap();
    account.ready(INSTANCE, "db").await;

    account.aws.stale_reads(&account.id("db")).await.unwrap();
    account.edit(INSTANCE, "db", json!({"backupRetentionPeriod": 9})).await;
    account.called("db", "ModifyDBInstance").await;
    assert!(!is_ready(&account.passes(INSTANCE, "db", 2).await));
    account.aws.release(&account.id("db")).await.unwrap();
    account.ready(INSTANCE, "db").await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance", "ModifyDBInstance"]);

    // A read that fails says nothing about the database.
    account.aws.inject(account.scope("db"), "Describe*", Fault::Throttle, u32::MAX).await.unwrap();
    account.nudge(INSTANCE, "db").await;
    let throttled = async || {
        account
            .aws
            .calls(account.scope("db"))
            .await
            .unwrap()
            .iter()
            .filter(|c| c.error.as_deref() == Some("Throttling"))
            .count()
    };
    account.eventually("three more reads have failed", throttled, |count| *count >= 5).await;
    assert!(is_ready(&account.get(INSTANCE, "db").await));
    account.aws.clear_faults(account.scope("db")).await.unwrap();
}

#[tokio::test]
async fn a_refusal_shows_in_the_words_of_aws_and_is_not_hammered_or_final() {
    let account = Account::shared().await;
    account.create(INSTANCE, "db", mysql(json!({"applyImmediately": true}))).await;
    let cool_down = Fault::error("InvalidParameterCombination", "You can't modify storage again so soon.");
    account.aws.inject(account.scope("db"), "ModifyDBInstance", cool_down, 1).await.unwrap();
    account.edit(INSTANCE, "db", json!({"allocatedStorage": 40})).await;
    let stalled = account.reports(INSTANCE, "db", "again so soon").await;
    assert_eq!(condition(&stalled, "Stalled")["reason"], "InvalidParameterCombination");
    assert!(account.event("db", "InvalidParameterCombination").await.contains("again so soon"));
    assert_eq!(at_provider(&account.shows(INSTANCE, "db", is_ready).await)["allocatedStorage"], 40);
    assert_eq!(account.changes("db").await.len(), 2);
}

#[tokio::test]
async fn illegal_and_immutable_fields_are_refused_on_submit() {
    let account = Account::shared().await;
    for (parameters, why) in [
        (json!({"allocatedStorage": 100, "iops": 3000}), "fixed iops"),
        (json!({"allocatedStorage": 100, "maxAllocatedStorage": 105}), "10% above"),
        (json!({"multiAZ": true, "availabilityZone": "us-east-1a"}), "cannot choose its zone"),
        (json!({"password": {}, "manageMasterUserPassword": true}), "exclude each other"),
        (json!({"finalSnapshotIdentifier": "a", "skipFinalSnapshot": true}), "exclude each other"),
        (json!({"replicaOf": "a", "masterUsername": "b"}), "no login"),
        (json!({"engine": "aurora-mysql", "dbClusterIdentifier": "a", "port": 3306}), "belong to its cluster"),
        (json!({"restoreFrom": {"snapshotIdentifier": "arn:aws:rds:us-east-1:1:snapshot:a"}}), "snapshotIdentifier"),
        (json!({"tags": {"corbel.dev/owner": "x"}}), "reserved"),
        (json!({"tags": {"a": "x,y"}}), "tags.a"),
        (json!({"masterUsername": "1st"}), "masterUsername"),
        (json!({"region": "example.org/"}), "region"),
    ] {
        let refusal = account.try_apply_value(account.manifest(INSTANCE, "db", mysql(parameters))).await.unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }
    account.create(INSTANCE, "db", mysql(json!({"dbName": "a", "masterUsername": "a"}))).await;
    for edit in [json!({"dbName": "b"}), json!({"masterUsername": "b"}), json!({"engine": "postgres"})] {
        assert!(account.try_edit(INSTANCE, "db", edit).await.unwrap_err().contains("cannot be changed"));
    }
    // The API server cannot judge a field that was left out before.
    account.edit(INSTANCE, "db", json!({"storageEncrypted": false})).await;
    account.reports(INSTANCE, "db", "only a replacement could change that").await;
    account.change(INSTANCE, "db", json!({"storageEncrypted": true})).await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance"]);
}
