//! Major upgrades, and changes that RDS accepts and does not make.

use serde_json::{Value, json};

use super::account::*;
use crate::support::{Ailment, Fault, POSTGRESQL_INSTANCE as CLAIM, Scope, condition, is_ready};

const PRECHECK: &str = "Database instance is in a state that cannot be upgraded: PreUpgrade checks failed";

impl Account {
    async fn upgrades_sent(&self, id: &str) -> Vec<String> {
        let writes = self.aws.writes(Scope::id(id)).await.unwrap();
        let modifies = writes.iter().filter(|call| call.action.starts_with("Modify"));
        modifies.filter_map(|call| call.params.get("EngineVersion").cloned()).collect()
    }
}

fn has_attempt(object: &Value) -> bool {
    at_provider(object)["attempts"].is_array()
}

#[tokio::test]
async fn an_upgrade_that_rds_undoes_is_not_sent_again_and_the_claim_can_go_back() {
    let account = Account::shared().await;
    for (provider, kind, resource) in [("aws", INSTANCE, "instance"), ("aws-aurora", CLUSTER, "cluster")] {
        account.claim(provider, provider, json!({"applyImmediately": true})).await;
        let id = text(&account.ready(CLAIM, provider).await["status"]["identifier"]).to_owned();
        let child = account.child_of(CLAIM, provider, resource).await;
        let child = text(&child["metadata"]["name"]);
        account.aws.afflict(&id, Ailment::UndoesChanges(Some(PRECHECK.to_owned()))).await.unwrap();
        // An upgrade takes minutes, so it is always seen.
        account.aws.pause(&format!("{id}*")).await.unwrap();
        account.edit_claim(provider, json!({"version": "17"})).await;
        account.until(kind, child, "is being upgraded", has_attempt).await;
        account.aws.release(&format!("{id}*")).await.unwrap();
        let stalled = account.reports(CLAIM, provider, PRECHECK).await;
        assert_eq!(condition(&stalled, "Stalled")["reason"], "ChangeUndone");

        account.edit_claim(provider, json!({"backupRetentionDays": 9})).await;
        let describe =
            async || if kind == CLUSTER { account.aws.cluster(&id).await } else { account.aws.instance(&id).await };
        account
            .eventually(
                "other edits go on",
                async || describe().await.unwrap(),
                |it| it["BackupRetentionPeriod"] == "9",
            )
            .await;
        account.passes(kind, child, 2).await;
        assert_eq!(account.upgrades_sent(&id).await, ["17.4"]);

        account.edit_claim(provider, json!({"version": "16"})).await;
        account.ready(CLAIM, provider).await;
        account.aws.release(&id).await.unwrap();
        account.edit_claim(provider, json!({"version": "17"})).await;
        account.until(CLAIM, provider, "is upgraded", |it| is_ready(it) && it["status"]["version"] == "17.4").await;
        let back = json!({"spec": {"parameters": {"version": "16"}}});
        assert!(account.try_patch(CLAIM, provider, back).await.unwrap_err().contains("cannot be downgraded"));
    }
}

#[tokio::test]
async fn a_change_that_fails_in_the_window_stalls_and_one_that_a_person_cancels_is_queued_again() {
    let account = Account::shared().await;
    let id = account.id("db");
    account.create(INSTANCE, "db", mysql(json!({}))).await;
    assert!(has_attempt(&account.change(INSTANCE, "db", json!({"instanceClass": "db.m7g.large"})).await));
    account.console("ModifyDBInstance DBInstanceIdentifier=@db DBInstanceClass=db.t3.micro").await;
    account.nudge(INSTANCE, "db").await;
    account.eventually("it is asked again", async || account.changes("db").await, |all| all.len() == 2).await;
    account.until(INSTANCE, "db", "is queued", |db| is_ready(db) && has_attempt(db)).await;

    let event = "Unable to modify database instance class: insufficient capacity";
    account.aws.afflict(&id, Ailment::UndoesChanges(Some(event.to_owned()))).await.unwrap();
    account.aws.run_maintenance(&id).await.unwrap();
    account.available("db").await;
    account.nudge(INSTANCE, "db").await;
    account.reports(INSTANCE, "db", event).await;
    account.passes(INSTANCE, "db", 2).await;
    assert_eq!(account.changes("db").await.len(), 2);
}

#[tokio::test]
async fn a_queued_upgrade_goes_to_a_valid_target_and_can_be_called_off() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({"settings": {"work_mem": "8192"}})).await;
    let id = text(&account.ready(CLAIM, "db").await["status"]["identifier"]).to_owned();
    account.aws.upgrade_minor(&id, "16.13").await.unwrap();
    account.edit_claim("db", json!({"version": "17"})).await;
    account.until(CLAIM, "db", "is queued", |it| is_ready(it) && it["status"]["pending"][0]["value"] == "17.16").await;

    account.edit_claim("db", json!({"version": "16"})).await;
    account.ready(CLAIM, "db").await;
    let live = account.aws.instance(&id).await.unwrap();
    assert_eq!((&live["EngineVersion"], &live["PendingModifiedValues"]), (&json!("16.13"), &Value::Null));
    assert_eq!(account.upgrades_sent(&id).await, ["17.16", "16.13"]);
    assert_eq!(account.list(PARAMETER_GROUP).await.len(), 1);
}

#[tokio::test]
async fn an_upgrade_that_is_refused_holds_up_no_other_edit() {
    let account = Account::shared().await;
    let first = json!({"engineVersion": "5.7", "allowMajorVersionUpgrade": true, "applyImmediately": true});
    account.create(INSTANCE, "db", mysql(first)).await;
    account.edit(INSTANCE, "db", json!({"engineVersion": "8.4", "deletionProtection": true})).await;
    account.reports(INSTANCE, "db", "no upgrade from 5.7.44 to 8.4; the furthest is 8.0.41").await;
    assert_eq!(account.available("db").await["DeletionProtection"], "true");

    let refusal = Fault::error("InvalidParameterCombination", "The class does not suit that version.");
    account.aws.inject(account.scope("db"), "ModifyDBInstance", refusal, 1).await.unwrap();
    account.change(INSTANCE, "db", json!({"engineVersion": "8.0", "instanceClass": "db.m7g.large"})).await;
    let upgrade = "ModifyDBInstance AllowMajorVersionUpgrade=true ApplyImmediately=true EngineVersion=8.0.41";
    let class = "ModifyDBInstance ApplyImmediately=true DBInstanceClass=db.m7g.large";
    assert_eq!(account.changes("db").await[1..], [&format!("{upgrade} !InvalidParameterCombination"), class, upgrade]);
}

#[tokio::test]
async fn a_snapshot_is_restored_into_a_higher_version_with_settings() {
    let account = Account::shared().await;
    let restore = async |provider: &str| {
        // Aurora's final snapshot must cope with a long name too.
        let (old, new) = (format!("{provider}-with-a-name-that-is-rather-long"), format!("{provider}-new"));
        account.claim(&old, provider, json!({"version": "15"})).await;
        let snapshot = account.ready(CLAIM, &old).await["status"]["finalSnapshot"].take();
        account.sql(&old, "CREATE TABLE notes AS SELECT 'kept'").await.success();
        account.delete_and_wait(CLAIM, &old).await;
        let settings = json!({"work_mem": "8192"});
        let parameters = json!({"restoreFrom": {"snapshot": snapshot}, "settings": settings, "applyImmediately": true});
        account.claim(&new, provider, parameters).await;
        account.until(CLAIM, &new, "is upgraded", |it| is_ready(it) && it["status"]["version"] == "16.8").await;
        assert_eq!(account.sql(&new, "TABLE notes").await.success(), "kept\n");
    };
    tokio::join!(restore("aws"), restore("aws-aurora"));
}
