//! Deletions that are refused or cannot go on, and what a team can do about them.

use serde_json::{Value, json};

use super::{REGION, ROW, assert_filled, claim_with, filled};
use crate::disaster::site::Site;
use crate::support::stores::{Store, VOLUME_CLAIM};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

#[tokio::test]
async fn no_data_lost_an_orphaning_cascade_is_refused_with_advice() {
    let sandbox = Sandbox::shared().await;
    let data = filled(&sandbox, Store::SHARED, "db").await;
    let refused = sandbox.kubectl(&["delete", "pg", "db", "--cascade=orphan"]).await;
    assert!(refused.stderr.contains("set its spec.deletionPolicy to Orphan"), "{refused:?}");
    assert!(sandbox.get(CLAIM, "db").await["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(data.read().await, ROW);
}

#[tokio::test]
async fn deletion_finishes_when_a_protected_claim_is_set_to_orphan_and_its_login_goes_on_working() {
    let orphan = async |store: Store| {
        let sandbox = Sandbox::shared().await;
        sandbox.apply_value(claim_with(store, "db", json!({"parameters": {"deletionProtection": true}}))).await;
        let data = store.open(&sandbox, "db").await;
        data.write(ROW).await;
        sandbox.delete(CLAIM, "db").await;
        let advice = "set spec.parameters.deletionProtection to false; to leave it running, set spec.deletionPolicy";
        sandbox.reports(CLAIM, "db", advice).await;
        sandbox.patch(CLAIM, "db", json!({"spec": {"deletionPolicy": "Orphan"}})).await;
        sandbox.gone(CLAIM, "db").await;
        assert_eq!((data.read().await.as_str(), &sandbox.secret("db").await), (ROW, &data.secret));

        sandbox.apply_value(store.claim("db", REGION)).await;
        assert_eq!(assert_filled(&sandbox, store, "db").await.secret, data.secret);
    };
    tokio::join!(orphan(Store::SHARED), orphan(Store::RDS));
}

#[tokio::test]
async fn no_data_lost_a_protected_claim_passes_its_label_on_to_its_volumes() {
    let sandbox = Sandbox::shared().await;
    let protect = async |value: Value| {
        sandbox.patch(CLAIM, "db", json!({"metadata": {"labels": {"corbel.dev/protected": value}}})).await;
    };
    let labelled = async || {
        [
            sandbox.select(VOLUME_CLAIM, "corbel.dev/protected").await,
            sandbox.select(SECRET, "corbel.dev/protected").await,
        ]
        .map(|found| found.len())
    };
    sandbox.apply_value(Store::IN_CLUSTER.claim("db", REGION)).await;
    protect(json!("true")).await;
    sandbox.eventually("the volumes and their passwords have it", labelled, |counts| *counts == [2, 1]).await;
    protect(Value::Null).await;
    sandbox.eventually("they have lost it", labelled, |counts| *counts == [0, 0]).await;
}

#[tokio::test]
async fn exactly_once_a_deletion_that_looks_in_another_account_does_not_succeed() {
    let world = Sandbox::shared().await;
    let site = Site::build(&world).await;
    let config = ("aws.corbel.dev/v1alpha1", "ClusterProviderConfig");
    let assume = async |role: Value| site.patch(config, "default", json!({"spec": {"assumeRoles": role}})).await;
    let elsewhere = json!([{"roleArn": "arn:aws:iam::210987654321:role/corbel"}]);
    let (kind, data) = (Store::Queue.kind(), filled(&site, Store::Queue, "jobs").await);

    assume(elsewhere).await;
    site.delete(kind, "jobs").await;
    let stalled = site.reports(kind, "jobs", "to which the provider config leads now").await;
    assert_eq!(condition(&stalled, "Stalled")["reason"], "Misplaced");
    assume(Value::Null).await;
    site.reports(kind, "jobs", "holds messages").await;
    assert_eq!(data.read().await, ROW);
    site.patch(kind, "jobs", json!({"spec": {"retainFor": "0s"}})).await;
    site.gone(kind, "jobs").await;
    assert!(data.read().await.contains("does not exist"), "{}", data.read().await);
}

#[tokio::test]
async fn deletion_finishes_by_orphan_when_what_is_stuck_holds_no_data() {
    let sandbox = Sandbox::shared().await;
    sandbox.apply_value(claim_with(Store::RDS, "db", json!({"parameters": {"replicas": 1}}))).await;
    let data = Store::RDS.open(&sandbox, "db").await;
    data.write(ROW).await;
    let replica = sandbox.child_of(CLAIM, "db", "replicas").await["status"]["externalName"].take();
    let replica = replica.as_str().unwrap();
    let denial = Fault::error("AccessDenied", "a policy forbids it");
    sandbox.aws().inject(Scope::id(replica), "DeleteDBInstance", denial, u32::MAX).await.unwrap();

    sandbox.delete(CLAIM, "db").await;
    sandbox.reports(CLAIM, "db", "set spec.deletionPolicy to Orphan").await;
    sandbox.patch(CLAIM, "db", json!({"spec": {"deletionPolicy": "Orphan"}})).await;
    sandbox.gone(CLAIM, "db").await;
    assert_eq!(data.read().await, ROW);
    let listing = super::retained(&sandbox, &["list"]).await.success();
    assert!(listing.contains(replica), "{listing}");
}
