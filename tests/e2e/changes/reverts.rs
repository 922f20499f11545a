//! What a bad edit leaves behind once it is undone.

use serde_json::{Value, json};

use super::{copy_of, plan, reaches};
use crate::support::postgres::{login_of, query};
use crate::support::stores::Store;
use crate::support::*;

/// A Ready claim `a` on the test's own composition.
async fn claim_on(sandbox: &Sandbox, store: Store, composition: &Value) -> Value {
    sandbox.apply_value(composition.clone()).await;
    let mut claim = store.claim("a", "us-east-1");
    claim["spec"]["compositionRef"] = json!({"name": sandbox.namespace});
    sandbox.apply_value(claim).await;
    sandbox.ready(store.kind(), "a").await
}

#[tokio::test]
async fn an_undone_field_goes_back_to_its_default_or_is_reported() {
    let sandbox = Sandbox::shared().await;
    let kind = Store::Bucket.kind();
    let mut good = copy_of(&sandbox, "bucket-aws").await;
    let parameters = "/spec/resources/0/template/spec/forProvider";
    json_patch::merge(good.pointer_mut(parameters).unwrap(), &json!({"lifecycleRules": null}));
    let name = claim_on(&sandbox, Store::Bucket, &good).await["status"]["name"].as_str().unwrap().to_owned();
    let before = sandbox.child_of(kind, "a", "bucket").await["spec"].take();
    let rules = async || sandbox.aws().s3("GET", &format!("{name}?lifecycle"), "").await.unwrap_or_default();

    let mut bad = good.clone();
    let key = "arn:aws:kms:us-east-1:123456789012:key/1";
    json_patch::merge(
        bad.pointer_mut(parameters).unwrap(),
        &json!({"lifecycleRules": [{"expireAfterDays": 1}], "kmsKeyId": key}),
    );
    let planned = plan(&sandbox, &bad, &[]).await.success();
    let lasting: Vec<&str> = planned.lines().filter(|line| line.contains("a revert does not undo this")).collect();
    assert!(matches!(lasting[..], [line] if line.contains("kmsKeyId")), "{planned}");
    sandbox.apply_value(bad).await;
    reaches(&sandbox, "AwaitingApproval").await;
    sandbox.corbel(&["approve", "--composition", &sandbox.namespace]).await.success();
    reaches(&sandbox, "Complete").await;
    assert!(rules().await.contains("<Days>1<"));
    let planned = plan(&sandbox, &good, &[]).await.success();
    assert!(planned.contains(r#"lifecycleRules[0] {"expireAfterDays":1} -> (none)"#), "{planned}");
    assert_eq!(planned.matches("the resource keeps its value").count(), 1, "{planned}");

    sandbox.corbel(&["rollout", "undo", &sandbox.namespace]).await.success();
    reaches(&sandbox, "RolledBack").await;
    let claim = sandbox.ready(kind, "a").await;
    assert!(!rules().await.contains("<Days>"));
    assert_eq!(sandbox.child_of(kind, "a", "bucket").await["spec"], before);
    let fields: Vec<&Value> = claim["status"]["pending"].as_array().unwrap().iter().map(|it| &it["field"]).collect();
    assert_eq!(fields, ["kmsKeyId"]);
}

#[tokio::test]
async fn status_is_true_a_refused_edit_leaves_the_secret_alone_and_a_rotation_still_reaches_it() {
    let sandbox = Sandbox::shared().await;
    let good = copy_of(&sandbox, "postgresql-shared").await;
    claim_on(&sandbox, Store::SHARED, &good).await;
    let secret = sandbox.get(SECRET, "a").await;

    let renamed: Value =
        good.to_string().replace("{{childName 'database'}}", "{{claim.metadata.namespace}}-data").parse().unwrap();
    sandbox.apply_value(renamed.clone()).await;
    reaches(&sandbox, "Halted").await;
    let waits = |claim: &Value| inventory_entry(claim, "$connection")["message"] == "waiting for database to be Ready";
    sandbox.until(POSTGRESQL_INSTANCE, "a", "keeps its Secret", waits).await;
    sandbox.apply_value(good.clone()).await;
    reaches(&sandbox, "Complete").await;
    sandbox.ready(POSTGRESQL_INSTANCE, "a").await;
    assert_eq!(sandbox.get(SECRET, "a").await, secret);

    let mut with_new_key = renamed.clone();
    with_new_key["spec"]["connectionDetails"]["database"] = json!("other");
    let planned = plan(&sandbox, &with_new_key, &[]).await.success();
    assert!(planned.contains("1 refused") && !planned.contains("connection Secret"), "{planned}");
    sandbox.apply_value(renamed).await;
    reaches(&sandbox, "Halted").await;
    let old = sandbox.secret("a").await;
    sandbox.patch(POSTGRESQL_INSTANCE, "a", json!({"spec": {"parameters": {"rotation": {"request": "1"}}}})).await;
    let new = sandbox.eventually("the Secret is rotated", async || sandbox.secret("a").await, |new| *new != old).await;
    assert_eq!(query(&login_of(&new), "SELECT current_database()").await.unwrap(), old["database"]);
    assert_eq!(new["uri"].rsplit_once('@').unwrap().1, old["uri"].rsplit_once('@').unwrap().1);
}
