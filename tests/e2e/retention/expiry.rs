//! The end of a retention, and the ways to do without one.

use corbel_api::keys::START_EMPTY;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{REGION, ROW, annotation, assert_filled, claim_with, filled, retained};
use crate::support::stores::{RECORD, Store, VOLUME};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};

/// The copy in which the latest record has a resource.
async fn copy_of(sandbox: &Sandbox, resource: &str) -> String {
    let record = sandbox.records().await.pop().unwrap();
    let item = record["spec"]["resources"].as_array().unwrap().iter().find(|item| item["resource"] == resource);
    item.and_then(|item| item["copy"].as_str()).unwrap_or_else(|| panic!("no copy in {record:#}")).to_owned()
}

async fn until_records(sandbox: &Sandbox, phases: &[&str]) {
    let read = async || sandbox.records().await.into_iter().map(|mut record| record["spec"].take()).collect();
    let fits = |specs: &Vec<Value>| specs.iter().map(|spec| &spec["phase"]).eq(phases);
    sandbox.eventually(&format!("the records are {phases:?}"), read, fits).await;
}

async fn volumes(sandbox: &Sandbox) -> Vec<Value> {
    let mut volumes = sandbox.list(VOLUME).await;
    volumes.retain(|volume| volume["spec"]["claimRef"]["namespace"] == sandbox.namespace);
    volumes
}

#[tokio::test]
async fn deletion_finishes_a_closed_database_takes_no_login_and_is_dropped_when_its_time_is_up() {
    let sandbox = Sandbox::shared().await;
    let data = filled(&sandbox, Store::SHARED, "db").await;
    sandbox.delete_and_wait(CLAIM, "db").await;
    let closed = copy_of(&sandbox, "database").await;
    assert!(data.read().await.contains("not permitted to log in"), "{}", data.read().await);
    let listing = retained(&sandbox, &["list"]).await.success();
    assert!(listing.contains(&format!("closed as {closed}")), "{listing}");
    let record = sandbox.records().await.remove(0);
    let [since, until] = ["since", "until"].map(|it| record["spec"][it].as_str().unwrap().parse::<jiff::Timestamp>());
    assert_eq!(until.unwrap().duration_since(since.unwrap()).as_hours(), 168);

    sandbox.apply_value(claim_with(Store::SHARED, "db", json!({"retainFor": "2s"}))).await;
    assert_eq!(assert_filled(&sandbox, Store::SHARED, "db").await.secret, data.secret);
    sandbox.delete_and_wait(CLAIM, "db").await;
    until_records(&sandbox, &[]).await;
    let marked = format!("SELECT count(*) FROM pg_shdescription WHERE description LIKE '%/{}/%'", sandbox.namespace);
    assert_eq!(sandbox.as_superuser("postgres", &marked).await, "0");
    assert_eq!(sandbox.list(SECRET).await, [Value::Null; 0]);
}

#[tokio::test]
async fn only_what_is_ours_expiry_spares_what_has_lost_the_mark() {
    let sandbox = Sandbox::shared().await;
    filled(&sandbox, Store::SHARED, "db").await;
    sandbox.delete_and_wait(CLAIM, "db").await;
    let closed = copy_of(&sandbox, "database").await;
    sandbox.as_superuser("postgres", &format!(r#"COMMENT ON DATABASE "{closed}" IS 'mine now'"#)).await;
    sandbox.end_retentions().await;
    let listing = async || retained(&sandbox, &["list"]).await.success();
    let only_role_is_left = |text: &String| !text.contains("closed as") && text.contains(&closed);
    sandbox.eventually("the role says why it stays", listing, only_role_is_left).await;
    assert!(sandbox.has_database(&closed).await);
}

#[tokio::test]
async fn no_data_lost_with_its_record() {
    let sandbox = Sandbox::shared().await;
    let stores = [("shared", Store::SHARED), ("in-cluster", Store::IN_CLUSTER), ("rds", Store::RDS)];
    let test = async {
        join_all(stores.map(|(name, store)| filled(&sandbox, store, name))).await;
        let snapshot = sandbox.get(CLAIM, "rds").await["status"]["finalSnapshot"].take();
        sandbox.delete_and_wait(NAMESPACE, &sandbox.namespace).await;
        for record in sandbox.records().await {
            sandbox.delete(RECORD, name_of(&record)).await;
        }
        sandbox.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NAMESPACE}}").await;
        join_all(stores.map(|(name, store)| sandbox.apply_value(store.claim(name, REGION)))).await;
        assert_filled(&sandbox, Store::SHARED, "shared").await;
        assert_filled(&sandbox, Store::IN_CLUSTER, "in-cluster").await;

        // Nothing says how old the snapshot is, or whether it is wanted.
        sandbox.reports(CLAIM, "rds", &format!("has left the snapshot {}", snapshot.as_str().unwrap())).await;
        sandbox.delete_and_wait(CLAIM, "rds").await;
        let restore = json!({"parameters": {"restoreFrom": {"snapshot": snapshot}}});
        sandbox.apply_value(claim_with(Store::RDS, "rds", restore)).await;
        assert_filled(&sandbox, Store::RDS, "rds").await;
    };
    sandbox.with_stand_ins(test).await;
}

#[tokio::test]
async fn no_data_lost_a_snapshot_outlives_its_retention_until_it_is_purged() {
    let outlives = async |store: Store, resource: &str| {
        let sandbox = Sandbox::shared().await;
        filled(&sandbox, store, "db").await;
        sandbox.delete_and_wait(CLAIM, "db").await;
        let (name, aws) = (copy_of(&sandbox, resource).await, sandbox.aws());
        let exists = async || {
            !(aws.snapshot(&name).await.unwrap().is_null() && aws.cluster_snapshot(&name).await.unwrap().is_null())
        };
        sandbox.end_retentions().await;
        until_records(&sandbox, &["Ended"]).await;

        sandbox.apply_value(store.claim("db", REGION)).await;
        let empty = store.open(&sandbox, "db").await;
        assert!(empty.read().await.contains("does not exist") && exists().await);
        assert_eq!(sandbox.get(CLAIM, "db").await["status"]["earlierSnapshots"], json!([name]));

        assert_eq!(retained(&sandbox, &["purge", "another"]).await.code, Some(1));
        retained(&sandbox, &["purge", "db"]).await.success();
        assert!(!exists().await && sandbox.records().await.is_empty());
        empty.write(ROW).await;
        sandbox.until(CLAIM, "db", "names no snapshot", |claim| claim["status"]["earlierSnapshots"].is_null()).await;
    };
    tokio::join!(outlives(Store::RDS, "instance"), outlives(Store::AURORA, "cluster"));
}

#[tokio::test]
async fn deletion_finishes_volumes_and_another_providers_database_go_when_their_time_is_up() {
    let sandbox = Sandbox::shared().await;
    let test = async {
        let (volume, foreign) =
            tokio::join!(filled(&sandbox, Store::IN_CLUSTER, "db"), filled(&sandbox, Store::Foreign, "other"));
        tokio::join!(sandbox.delete_and_wait(CLAIM, "db"), sandbox.delete_and_wait(THING, "other"));
        assert_eq!([volume.read().await, foreign.read().await], [ROW, ROW]);
        sandbox.end_retentions().await;
        until_records(&sandbox, &[]).await;
        sandbox.eventually("the volumes are deleted", async || volumes(&sandbox).await, Vec::is_empty).await;
        assert!(!sandbox.has_database(&foreign.secret["database"]).await);
        assert_eq!(sandbox.list(SECRET).await, [Value::Null; 0]);
    };
    sandbox.with_stand_ins(test).await;
}

#[tokio::test]
async fn what_a_deleted_namespace_has_left_expires_without_it_or_is_reported() {
    let sandbox = Sandbox::shared().await;
    let test = async {
        let stores = [("shared", Store::SHARED), ("in-cluster", Store::IN_CLUSTER), ("foreign", Store::Foreign)];
        let foreign = join_all(stores.map(|(name, store)| filled(&sandbox, store, name))).await.remove(2);
        sandbox.delete_and_wait(NAMESPACE, &sandbox.namespace).await;
        assert_eq!(volumes(&sandbox).await.len(), 2);
        sandbox.end_retentions().await;
        until_records(&sandbox, &["Ended"]).await;
        sandbox.eventually("the volumes are deleted", async || volumes(&sandbox).await, Vec::is_empty).await;
        let marked =
            format!("SELECT count(*) FROM pg_shdescription WHERE description LIKE '%/{}/%'", sandbox.namespace);
        assert_eq!(sandbox.as_superuser("postgres", &marked).await, "0");

        assert_eq!(foreign.read().await, ROW);
        let cause = format!("Corbel cannot delete {}", foreign.secret["database"]);
        for report in [retained(&sandbox, &["list"]).await, sandbox.corbel(&["status", "-n", &sandbox.namespace]).await]
        {
            assert!(report.stdout.contains(&cause), "{report:?}");
        }
    };
    sandbox.with_stand_ins(test).await;
}

#[tokio::test]
async fn deletion_finishes_a_preview_leaves_nothing_at_all() {
    let sandbox = Sandbox::shared().await;
    let discard = async |(name, store): (&str, Store)| {
        sandbox.apply_value(claim_with(store, name, json!({"retainFor": "0s"}))).await;
        let data = store.open(&sandbox, name).await;
        data.write(ROW).await;
        let claim = sandbox.get(store.kind(), name).await;
        sandbox.delete_and_wait(store.kind(), name).await;
        sandbox.eventually(&format!("{name} is gone"), async || data.read().await, |found| found != ROW).await;
        if let Some(id) = claim["status"]["identifier"].as_str().filter(|_| store != Store::SHARED) {
            let calls = sandbox.aws().writes(Scope::id(id)).await.unwrap();
            let deletion = calls.iter().rfind(|call| call.action.starts_with("Delete")).unwrap();
            assert_eq!(["SkipFinalSnapshot", "DeleteAutomatedBackups"].map(|it| deletion.param(it)), ["true"; 2]);
        }
    };
    let stores = [
        ("rds", Store::RDS),
        ("aurora", Store::AURORA),
        ("shared", Store::SHARED),
        ("app", Store::App("in-cluster")),
        ("bucket", Store::Bucket),
        ("queue", Store::Queue),
        ("foreign", Store::Foreign),
    ];
    sandbox.with_stand_ins(join_all(stores.map(discard))).await;
    assert_eq!([sandbox.records().await, sandbox.list(SECRET).await].concat(), [Value::Null; 0]);
}

#[tokio::test]
async fn no_data_lost_a_claim_that_would_make_a_second_store_stalls_until_it_asks_to_start_empty() {
    let sandbox = Sandbox::shared().await;
    filled(&sandbox, Store::SHARED, "db").await;
    sandbox.delete_and_wait(CLAIM, "db").await;
    let closed = copy_of(&sandbox, "database").await;

    sandbox.apply_value(Store::RDS.claim("db", REGION)).await;
    let stalled = sandbox.reports(CLAIM, "db", "set spec.compositionRef.name to postgresql-shared").await;
    assert_eq!(condition(&stalled, "Stalled")["reason"], "LeftBehind");
    assert_eq!(sandbox.list(("aws.corbel.dev/v1alpha1", "DBInstance")).await, [Value::Null; 0]);
    sandbox.delete_and_wait(CLAIM, "db").await;

    let mut fresh = Store::SHARED.claim("db", REGION);
    json_patch::merge(&mut fresh, &annotation(START_EMPTY, "true"));
    sandbox.apply_value(fresh).await;
    let data = Store::SHARED.open(&sandbox, "db").await;
    assert!(data.read().await.contains("does not exist") && sandbox.has_database(&closed).await);

    let pending = sandbox.get(CLAIM, "db").await["status"]["pending"].to_string();
    assert!(pending.contains(START_EMPTY), "{pending}");

    // The old database expires, and takes nothing of the new one's with it.
    data.write(ROW).await;
    sandbox.end_retentions().await;
    until_records(&sandbox, &[]).await;
    assert!(!sandbox.has_database(&closed).await);
    assert_eq!(data.read().await, ROW);
}
