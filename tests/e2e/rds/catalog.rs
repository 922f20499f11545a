//! The PostgreSQLInstance compositions on AWS.

use serde_json::{Value, json};

use super::account::*;
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, SECRET, Scope, is_ready, name_of};

const WRITE: &str = "CREATE TABLE notes AS SELECT 'kept' AS note";
const READ: &str = "SELECT note FROM notes";

impl Account {
    /// A claim whose Secret has its own name.
    pub(super) async fn claim(&self, name: &str, provider: &str, parameters: Value) {
        let spec = json!({
            "parameters": merged(json!({"size": "small", "region": "us-east-1"}), parameters),
            "compositionSelector": {"matchLabels": {"provider": provider}},
            "writeConnectionSecretToRef": {"name": name},
        });
        self.apply_value(json!({"apiVersion": CLAIM.0, "kind": CLAIM.1, "metadata": {"name": name}, "spec": spec}))
            .await;
    }

    pub(super) async fn edit_claim(&self, name: &str, parameters: Value) {
        self.patch(CLAIM, name, json!({"spec": {"parameters": parameters}})).await;
    }
}

#[tokio::test]
async fn no_data_lost_rows_of_a_deleted_claim_are_read_through_the_secret_of_a_restored_one() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({})).await;
    let old = account.ready(CLAIM, "db").await;
    let powers = "SELECT current_user, rolcreatedb OR rolcreaterole FROM pg_roles WHERE rolname = current_user";
    assert_eq!(account.sql("db", powers).await.success(), "app|f\n");
    account.sql("db", WRITE).await.success();
    let old_password = account.secret("db").await["password"].clone();
    account.delete(CLAIM, "db").await;
    account.gone(CLAIM, "db").await;
    assert!(account.aws.instance(text(&old["status"]["identifier"])).await.unwrap().is_null());
    assert_eq!(account.list(SECRET).await.iter().map(name_of).collect::<Vec<_>>(), [""; 0]);

    account.claim("db", "aws", json!({"restoreFrom": {"snapshot": old["status"]["finalSnapshot"]}})).await;
    let new = account.ready(CLAIM, "db").await;
    assert_eq!(account.sql("db", READ).await.success(), "kept\n");
    account.sql("db", "ALTER TABLE notes ADD more text").await.success();
    let secret = account.secret("db").await;
    assert_ne!(secret["password"], old_password);
    let as_before = format!("postgresql://app:{old_password}@{}:{}/app", secret["host"], secret["port"]);
    assert!(account.psql(&as_before, READ).await.stderr.contains("password authentication failed"));

    account.claim("copy", "aws", json!({"restoreFrom": {"database": new["status"]["identifier"]}})).await;
    account.ready(CLAIM, "copy").await;
    assert_eq!(account.sql("copy", READ).await.success(), "kept\n");

    let neighbour = Account::shared().await;
    neighbour.claim("db", "aws", json!({"restoreFrom": {"snapshot": old["status"]["finalSnapshot"]}})).await;
    neighbour.reports(CLAIM, "db", "belongs to another namespace").await;
}

#[tokio::test]
async fn a_claim_has_settings_replicas_and_rotation_through_a_major_upgrade() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({"replicas": 1, "settings": {"work_mem": "8192"}})).await;
    let claim = account.ready(CLAIM, "db").await;
    let id = text(&claim["status"]["identifier"]);
    assert_eq!(claim["status"]["readEndpoints"].as_array().unwrap().len(), 1);

    let first = account.secret("db").await;
    account.sql("db", WRITE).await.success();
    account.edit_claim("db", json!({"rotation": {"request": "1"}})).await;
    account.password_after("db", &first["password"]).await;
    assert_eq!(account.sql("db", READ).await.success(), "kept\n");
    assert_eq!(account.psql(&first["uri"], READ).await.success(), "kept\n", "the previous login still works");

    account.edit_claim("db", json!({"version": "17"})).await;
    let queued = account.ready(CLAIM, "db").await;
    assert_eq!(queued["status"]["version"], "16.8");
    assert!(queued["status"]["pending"].as_array().unwrap().iter().any(|one| one["value"] == "17.4"), "{queued}");
    account.edit_claim("db", json!({"applyImmediately": true})).await;
    account.until(CLAIM, "db", "is upgraded", |claim| is_ready(claim) && claim["status"]["version"] == "17.4").await;
    let families = async || {
        account.list(PARAMETER_GROUP).await.iter().map(|group| group["spec"]["forProvider"]["family"].clone()).collect()
    };
    account.eventually("the old group is gone", families, |families: &Vec<_>| *families == ["postgres17"]).await;

    account.edit_claim("db", json!({"settings": null, "replicas": 0})).await;
    account.eventually("the last group is gone", families, Vec::is_empty).await;
    account.ready(CLAIM, "db").await;
    assert_eq!(account.list(INSTANCE).await.len(), 1);
    let refused: Vec<_> =
        account.aws.writes(Scope::id(id)).await.unwrap().into_iter().filter_map(|c| c.error).collect();
    assert_eq!(refused, [""; 0]);
}

#[tokio::test]
async fn a_limit_of_the_cloud_is_refused_on_submit_or_shown_on_the_claim() {
    let account = Account::shared().await;
    account.claim("db", "aws", json!({"storageGB": 50, "settings": {"no_such_setting": "1"}})).await;
    account.reports(CLAIM, "db", "Could not find parameter with name: no_such_setting").await;
    for (parameters, why) in [
        (json!({"storageGB": 70_000}), "less than or equal to 65536"),
        (json!({"storageGB": 40}), "storage cannot shrink"),
        (json!({"version": "15"}), "cannot be downgraded"),
        (json!({"version": "99"}), "Unsupported value"),
        (json!({"replicas": 16}), "replicas"),
        (json!({"region": "eu-west-1"}), "cannot move"),
        (json!({"restoreFrom": {"snapshot": "a"}}), "a restore needs a new claim"),
    ] {
        let refusal = account.try_patch(CLAIM, "db", json!({"spec": {"parameters": parameters}})).await.unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
    }
    account.claim("missing", "aws", json!({"restoreFrom": {"snapshot": "none-such"}})).await;
    account.reports(CLAIM, "missing", "the snapshot none-such does not exist").await;
    account.delete(CLAIM, "missing").await;
    account.gone(CLAIM, "missing").await;
}

#[tokio::test]
async fn an_aurora_claim_is_protected_until_that_is_lifted_and_is_restored_from_its_final_snapshot() {
    let account = Account::shared().await;
    let parameters = json!({"replicas": 1, "deletionProtection": true, "settings": {"work_mem": "8192"}});
    account.claim("old", "aws-aurora", parameters).await;
    let old = account.ready(CLAIM, "old").await;
    let cluster = account.aws.cluster(text(&old["status"]["identifier"])).await.unwrap();
    assert_eq!(
        (cluster["DBClusterMembers"].as_array().unwrap().len(), text(&cluster["StorageEncrypted"])),
        (2, "true")
    );
    account.sql("old", WRITE).await.success();

    account.delete(CLAIM, "old").await;
    account.reports(CLAIM, "old", "has deletion protection").await;
    assert_eq!(account.sql("old", READ).await.success(), "kept\n");
    account.edit_claim("old", json!({"deletionProtection": false})).await;
    account.gone(CLAIM, "old").await;

    account.claim("new", "aws-aurora", json!({"restoreFrom": {"snapshot": old["status"]["finalSnapshot"]}})).await;
    account.ready(CLAIM, "new").await;
    assert_eq!(account.sql("new", READ).await.success(), "kept\n");
}
