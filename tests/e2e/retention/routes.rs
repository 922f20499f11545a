//! Every composition of the catalog, and another provider's kind, by every route that deletes a claim.

use std::collections::BTreeSet;

use corbel_api::keys::PAUSED;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{REGION, ROW, annotation, assert_filled, file_of, filled};
use crate::support::stores::{Data, Store, TENANT};
use crate::support::*;

/// Each claim's name, and what it is.
type Table = &'static [(&'static str, Store)];

const CLAIMS: Table = &[
    ("rds", Store::RDS),
    ("aurora", Store::AURORA),
    ("shared", Store::SHARED),
    ("in-cluster", Store::IN_CLUSTER),
    ("bucket", Store::Bucket),
    ("queue", Store::Queue),
    ("foreign", Store::Foreign),
    ("app", Store::App("in-cluster")),
];
const APPS: Table = &[
    ("rds", Store::App("aws")),
    ("aurora", Store::App("aurora")),
    ("shared", Store::App("shared")),
    ("in-cluster", Store::App("in-cluster")),
];

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Background,
    Foreground,
    Namespace,
    /// The namespace is retained with all that is in it.
    Tenant,
    /// The Tenant keeps nothing, so it deletes its namespace.
    TenantWithoutRetention,
    Prune,
    /// `kubectl replace --force`, which also creates the claims again.
    Replace,
}

impl Route {
    async fn prepare(self, sandbox: &Sandbox) {
        if matches!(self, Self::Tenant | Self::TenantWithoutRetention) {
            let retention = (self == Self::TenantWithoutRetention).then_some("0s");
            sandbox.apply_spec(TENANT, &sandbox.namespace, json!({"retainFor": retention})).await;
            sandbox.ready(TENANT, &sandbox.namespace).await;
        } else {
            let metadata = json!({"name": sandbox.namespace});
            sandbox.apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
        }
    }

    /// Returns when the deletion has ended.
    async fn take(self, sandbox: &Sandbox, table: Table) {
        let claims: Vec<Value> = table.iter().map(|(name, store)| store.claim(name, REGION)).collect();
        let kubectl = async |objects: &[Value], args: &[&str]| {
            let file = file_of(sandbox, objects);
            sandbox.kubectl(&[args, &["--filename", file.path().to_str().unwrap()]].concat()).await.success();
        };
        match self {
            Self::Background => kubectl(&claims, &["delete", "--cascade=background"]).await,
            Self::Foreground => kubectl(&claims, &["delete", "--cascade=foreground"]).await,
            Self::Replace => kubectl(&claims, &["replace", "--force"]).await,
            Self::Namespace => sandbox.delete_and_wait(NAMESPACE, &sandbox.namespace).await,
            Self::Tenant | Self::TenantWithoutRetention => sandbox.delete_and_wait(TENANT, &sandbox.namespace).await,
            Self::Prune => {
                kubectl(&claims, &["apply"]).await;
                let allow =
                    |(_, store): &(&str, Store)| format!("--prune-allowlist={}/{}", store.kind().0, store.kind().1);
                // A kind that is named twice is pruned twice, which fails if a claim goes in between.
                let kinds: BTreeSet<String> = table.iter().map(allow).collect();
                let args: Vec<&str> =
                    ["apply", "--prune", "--all"].into_iter().chain(kinds.iter().map(String::as_str)).collect();
                kubectl(&[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "rest"}})], &args).await;
                join_all(table.iter().map(|(name, store)| sandbox.gone(store.kind(), name))).await;
            }
        }
    }
}

/// A deletion that waits has left the contents as they were. The team then takes the way out that keeps them.
async fn release_when_it_waits(sandbox: &Sandbox, name: &str, store: Store, data: &Data) {
    sandbox.reports(store.kind(), name, "spec.deletionPolicy").await;
    assert_eq!(data.read().await, ROW);
    sandbox.patch(store.kind(), name, json!({"spec": {"deletionPolicy": "Orphan"}})).await;
}

async fn the_data_comes_back(route: Route, table: Table) {
    let shared = Sandbox::shared().await;
    let sandbox = &shared.within(&format!("{}-team", shared.namespace)).await;
    route.prepare(sandbox).await;
    let test = async {
        let written = join_all(table.iter().map(|(name, store)| filled(sandbox, *store, name))).await;
        let before = join_all(table.iter().map(|(name, store)| sandbox.get(store.kind(), name))).await;
        let waiting = table.iter().zip(&written).filter(|((_, store), _)| store.waits() && route != Route::Tenant);
        let releases = waiting.map(|((name, store), data)| release_when_it_waits(sandbox, name, *store, data));
        tokio::join!(route.take(sandbox, table), join_all(releases));

        route.prepare(sandbox).await;
        let revert = async |((name, store), before): (&(&str, Store), &Value)| {
            let claim = sandbox.apply_value(store.claim(name, REGION)).await;
            assert_eq!(uid_of(&claim) == uid_of(before), route == Route::Tenant, "whether {name} is the same object");
            assert_filled(sandbox, *store, name).await;
        };
        join_all(table.iter().zip(&before).map(revert)).await;
        let is_over = |records: &Vec<Value>| records.iter().all(|record| record["spec"]["phase"] == "Ended");
        sandbox.eventually("only snapshots are still recorded", async || sandbox.records().await, is_over).await;
    };
    sandbox.with_stand_ins(test).await;
}

#[tokio::test]
async fn no_data_lost_by_a_deletion_in_the_background() {
    the_data_comes_back(Route::Background, CLAIMS).await;
}

#[tokio::test]
async fn no_data_lost_by_a_deletion_in_the_foreground() {
    the_data_comes_back(Route::Foreground, CLAIMS).await;
}

#[tokio::test]
async fn no_data_lost_with_a_namespace() {
    the_data_comes_back(Route::Namespace, CLAIMS).await;
}

#[tokio::test]
async fn no_data_lost_with_an_app() {
    the_data_comes_back(Route::Background, APPS).await;
}

#[tokio::test]
async fn no_data_lost_with_a_tenant() {
    the_data_comes_back(Route::Tenant, CLAIMS).await;
}

#[tokio::test]
async fn no_data_lost_with_a_tenant_that_keeps_nothing() {
    the_data_comes_back(Route::TenantWithoutRetention, CLAIMS).await;
}

#[tokio::test]
async fn no_data_lost_by_a_prune() {
    the_data_comes_back(Route::Prune, CLAIMS).await;
}

#[tokio::test]
async fn no_data_lost_by_a_forced_replacement() {
    the_data_comes_back(Route::Replace, CLAIMS).await;
}

/// A namespace deletes one kind after the other, in any order. The pause holds the claim until the worst has happened.
#[tokio::test]
async fn no_data_lost_when_the_secret_between_a_volume_and_its_seed_goes_first() {
    let (sandbox, kind) = (Sandbox::shared().await, Store::IN_CLUSTER.kind());
    let test = async {
        filled(&sandbox, Store::IN_CLUSTER, "db").await;
        sandbox.patch(kind, "db", annotation(PAUSED, "true")).await;
        sandbox.reports(kind, "db", "Paused").await;
        sandbox.delete_and_wait(SECRET, name_of(&sandbox.child_of(kind, "db", "credentials").await)).await;
        sandbox.delete(kind, "db").await;
        sandbox.patch(kind, "db", annotation(PAUSED, "false")).await;
        sandbox.gone(kind, "db").await;

        sandbox.apply_value(Store::IN_CLUSTER.claim("db", REGION)).await;
        assert_filled(&sandbox, Store::IN_CLUSTER, "db").await;
    };
    sandbox.with_stand_ins(test).await;
}

/// Nobody can write an object whose Namespace is gone, so its deletion goes on only once that is created again.
#[tokio::test]
async fn no_data_lost_with_a_namespace_that_goes_before_its_objects() {
    let shared = Sandbox::shared().await;
    let (sandbox, kind) = (shared.within(&format!("{}-team", shared.namespace)).await, Store::RDS.kind());
    Route::Namespace.prepare(&sandbox).await;
    filled(&sandbox, Store::RDS, "db").await;
    sandbox.patch(kind, "db", annotation(PAUSED, "true")).await;
    sandbox.reports(kind, "db", "Paused").await;
    sandbox.delete(NAMESPACE, &sandbox.namespace).await;
    let is_waiting = |found: &Value| condition(found, "NamespaceFinalizersRemaining")["status"] == "True";
    sandbox.until(NAMESPACE, &sandbox.namespace, "waits for its objects", is_waiting).await;
    let bare = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": sandbox.namespace}, "spec": {}});
    let (file, path) = (file_of(&sandbox, &[]), format!("/api/v1/namespaces/{}/finalize", sandbox.namespace));
    std::fs::write(&file, bare.to_string()).unwrap();
    sandbox.kubectl(&["replace", "--raw", &path, "--filename", file.path().to_str().unwrap()]).await.success();
    sandbox.gone(NAMESPACE, &sandbox.namespace).await;

    Route::Namespace.prepare(&sandbox).await;
    sandbox.patch(kind, "db", annotation(PAUSED, "false")).await;
    sandbox.gone(kind, "db").await;
    sandbox.apply_value(Store::RDS.claim("db", REGION)).await;
    assert_filled(&sandbox, Store::RDS, "db").await;
}
