//! `spec.movedFrom`.

use corbel_api::keys::MOVE_TO;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{ROW, annotation, assert_filled, claim_with, filled, planned};
use crate::disaster::site::Site;
use crate::support::stores::{RECORD, Store};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

const STORES: [(&str, Store); 7] = [
    ("rds", Store::RDS),
    ("shared", Store::SHARED),
    ("in-cluster", Store::IN_CLUSTER),
    ("app", Store::App("shared")),
    ("foreign", Store::Foreign),
    ("bucket", Store::Bucket),
    ("queue", Store::Queue),
];

/// The claim `old` under the name `new-OLD`, with the Secret that it had.
fn renamed(store: Store, old: &str, namespace: Option<&str>) -> Value {
    let mut claim = claim_with(store, old, json!({"movedFrom": {"name": old, "namespace": namespace}}));
    claim["metadata"]["name"] = json!(format!("new-{old}"));
    claim
}

#[tokio::test]
async fn no_data_lost_a_rename_beside_the_old_claim_changes_nothing_for_the_application() {
    let sandbox = Sandbox::shared().await;
    let rename = async |(name, store): (&str, Store)| {
        let (data, new) = (filled(&sandbox, store, name).await, renamed(store, name, None));
        if store == Store::RDS {
            let plan = planned(&sandbox, &new).await;
            assert!(plan.contains(&"move instance".to_owned()), "{plan:?}");
            assert!(plan.iter().all(|line| line.starts_with("move")), "{plan:?}");
        }
        let movement = async {
            sandbox.apply_value(new.clone()).await;
            assert_eq!(assert_filled(&sandbox, store, name_of(&new)).await.secret, data.secret);
            sandbox.reports(store.kind(), name, "so it can be deleted").await;
            sandbox.delete_and_wait(store.kind(), name).await;
        };
        let application = async {
            loop {
                assert_eq!(data.read().await, ROW, "while {name} moves");
                tokio::time::sleep(std::time::Duration::from_millis(250)).await;
            }
        };
        tokio::select! {
            () = movement => {}
            () = application => {}
        }
        assert_eq!(assert_filled(&sandbox, store, name_of(&new)).await.secret, data.secret);
    };
    sandbox.with_stand_ins(join_all(STORES.map(rename))).await;
    sandbox.eventually("no record is left", async || sandbox.records().await, Vec::is_empty).await;
}

#[tokio::test]
async fn no_data_lost_a_rename_after_the_prune_gets_what_the_old_claim_left() {
    let sandbox = Sandbox::shared().await;
    let rename = async |(name, store): (&str, Store)| {
        filled(&sandbox, store, name).await;
        sandbox.delete(store.kind(), name).await;
        match store.waits() {
            true => sandbox.reports(store.kind(), name, "NotEmpty").await,
            false => sandbox.until(store.kind(), name, "is gone", Value::is_null).await,
        };
        let new = renamed(store, name, None);
        if store == Store::SHARED {
            let mut unexplained = new.clone();
            unexplained["spec"]["movedFrom"].take();
            sandbox.apply_value(unexplained).await;
            sandbox.reports(CLAIM, name_of(&new), &format!("set spec.movedFrom.name to {name}")).await;
        }
        sandbox.apply_value(new.clone()).await;
        assert_filled(&sandbox, store, name_of(&new)).await;
        sandbox.gone(store.kind(), name).await;
    };
    sandbox.with_stand_ins(join_all(STORES.map(rename))).await;
}

#[tokio::test]
async fn no_data_lost_a_rename_while_aws_is_deleting_the_instance_gets_its_snapshot() {
    let sandbox = Sandbox::shared().await;
    filled(&sandbox, Store::RDS, "db").await;
    let (aws, claim) = (sandbox.aws(), sandbox.get(CLAIM, "db").await);
    let id = claim["status"]["identifier"].as_str().unwrap();
    aws.pause(id).await.unwrap();
    sandbox.delete(CLAIM, "db").await;
    sandbox.reports(CLAIM, "db", &format!("{id} is being deleted")).await;

    sandbox.apply_value(renamed(Store::RDS, "db", None)).await;
    let is_asked = |record: &Value| record["metadata"]["annotations"][MOVE_TO].is_string();
    sandbox
        .eventually("the old claim has agreed", async || sandbox.records().await, |all| all.iter().any(is_asked))
        .await;
    aws.release(id).await.unwrap();
    assert_filled(&sandbox, Store::RDS, "new-db").await;
}

#[tokio::test]
async fn a_bucket_that_was_empty_when_it_was_pruned_is_made_again_by_a_rename() {
    let sandbox = Sandbox::shared().await;
    sandbox.apply_value(claim_with(Store::Bucket, "files", json!({}))).await;
    let before = Store::Bucket.open(&sandbox, "files").await;
    sandbox.delete_and_wait(Store::Bucket.kind(), "files").await;
    sandbox.apply_value(renamed(Store::Bucket, "files", None)).await;
    assert_eq!(Store::Bucket.open(&sandbox, "new-files").await.secret, before.secret);
    sandbox.eventually("no record is left", async || sandbox.records().await, Vec::is_empty).await;
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_unless_the_old_claim_agrees_to_a_move() {
    let (from, to) = (Sandbox::shared().await, Sandbox::shared().await);
    let relocate = async |(name, store): (&str, Store)| {
        let (data, new) = (filled(&from, store, name).await, renamed(store, name, Some(&from.namespace)));
        to.apply_value(new.clone()).await;
        let refused = to.reports(store.kind(), name_of(&new), "MoveNotAllowed").await;
        assert!(refused["status"]["resources"].is_null(), "{refused}");
        assert!(is_ready(&from.get(store.kind(), name).await));
        assert_eq!(data.read().await, ROW);

        from.patch(store.kind(), name, annotation(MOVE_TO, &format!("{}/new-{name}", to.namespace))).await;
        assert_filled(&to, store, name_of(&new)).await;
        from.delete_and_wait(store.kind(), name).await;
    };
    let test = async {
        join_all(STORES.map(relocate)).await;
        from.delete_and_wait(NAMESPACE, &from.namespace).await;
        for (name, store) in STORES {
            assert_filled(&to, store, &format!("new-{name}")).await;
        }
    };
    from.with_stand_ins(to.with_stand_ins(test)).await;
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_what_a_deleted_claim_left_moves_only_if_its_record_agrees() {
    let (from, to) = (Sandbox::shared().await, Sandbox::shared().await);
    let relocate = async |(name, store): (&str, Store)| {
        filled(&from, store, name).await;
        from.delete_and_wait(CLAIM, name).await;
        to.apply_value(renamed(store, name, Some(&from.namespace))).await;
        to.reports(CLAIM, &format!("new-{name}"), "MoveNotAllowed").await;
        let record = from.records().await.into_iter().find(|it| it["spec"]["claim"]["name"] == name).unwrap();
        from.patch(RECORD, name_of(&record), annotation(MOVE_TO, &format!("{}/new-{name}", to.namespace))).await;
        assert_filled(&to, store, &format!("new-{name}")).await;
    };
    join_all([("rds", Store::RDS), ("shared", Store::SHARED)].map(relocate)).await;
}

#[tokio::test]
async fn no_data_lost_a_move_from_a_misspelt_name_makes_no_empty_database() {
    let sandbox = Sandbox::shared().await;
    let correct = async |(name, store): (&str, Store)| {
        let (data, new) = (filled(&sandbox, store, name).await, renamed(store, name, None));
        let mut misspelt = new.clone();
        misspelt["spec"]["movedFrom"]["name"] = json!(format!("{name}x"));
        sandbox.apply_value(misspelt).await;
        sandbox.reports(store.kind(), name_of(&new), "spec.movedFrom").await;
        sandbox.apply_value(new.clone()).await;
        assert_eq!(assert_filled(&sandbox, store, name_of(&new)).await.secret, data.secret);
    };
    sandbox.with_stand_ins(join_all(STORES.map(correct))).await;
    let refusal = sandbox.try_patch(CLAIM, "new-rds", json!({"spec": {"movedFrom": null}})).await.unwrap_err();
    assert!(refusal.contains("movedFrom"), "{refusal}");
}

#[tokio::test]
async fn exactly_once_a_cluster_that_is_rebuilt_from_git_finds_what_was_renamed() {
    let world = Sandbox::shared().await;
    let stores = [("rds", Store::RDS), ("shared", Store::SHARED), ("bucket", Store::Bucket)];
    let lost = Site::build(&world).await;
    let rename = async |(name, store): (&str, Store)| {
        filled(&lost, store, name).await;
        lost.apply_value(renamed(store, name, None)).await;
        assert_filled(&lost, store, &format!("new-{name}")).await;
        lost.delete_and_wait(store.kind(), name).await;
    };
    join_all(stores.map(rename)).await;
    drop(lost);

    let mut rebuilt = Site::build(&world).await;
    rebuilt.take_over().await;
    join_all(stores.map(|(name, store)| rebuilt.apply_value(renamed(store, name, None)))).await;
    for (name, store) in stores {
        assert_filled(&rebuilt, store, &format!("new-{name}")).await;
    }
    let writes = rebuilt.cloud_writes(&world).await;
    assert!(!writes.iter().any(|action| action.starts_with("Create")), "{writes:?}");
}
