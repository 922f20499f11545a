//! What users do with the catalog's claims, and how they know that it is done.

use async_trait::async_trait;
use corbel_api::keys::APPROVE_DELETION;
use serde_json::{Value, json};

use super::state;
use super::story::{LifeCycle, LifeCycle::*, SHARED, Scene, Story};
use crate::support::stores::{Data, RECORD, Store};
use crate::support::*;

const MOVED: &str = "moved";

pub(super) struct StoreScene<'a> {
    story: &'static Story,
    store: Store,
    sandbox: &'a Sandbox,
    /// The claims' names now.
    names: Vec<&'static str>,
    /// The first claim, and where its Secret led, when they were last seen.
    claim: Value,
    data: Option<Data>,
}

impl<'a> StoreScene<'a> {
    pub(super) fn new(story: &'static Story, store: Store, sandbox: &'a Sandbox) -> Self {
        Self { story, store, sandbox, names: story.claims.to_vec(), claim: Value::Null, data: None }
    }

    async fn until_users_are_done(&self, life_cycle: LifeCycle) {
        let (sandbox, kind, name) = (self.sandbox, self.store.kind(), self.names[0]);
        match life_cycle {
            Orphan | DeleteInBackground | DeleteInForeground | Discard => sandbox.gone(kind, name).await,
            OrphanLate => {
                let waits = |claim: &Value| claim.is_null() || condition(claim, "Stalled")["status"] == "True";
                sandbox.until(kind, name, "waits for its contents", waits).await;
                let _ = sandbox.try_patch(kind, name, json!({"spec": {"deletionPolicy": "Orphan"}})).await;
                sandbox.gone(kind, name).await;
            }
            Move => {
                sandbox.ready(kind, MOVED).await;
                let _ = sandbox.api(kind).await.delete(name, &Default::default()).await;
                sandbox.gone(kind, name).await;
            }
            DeleteNamespace => sandbox.gone(NAMESPACE, self.story.name).await,
            Hold => drop(sandbox.reports(kind, name, "DeletionHeld").await),
            Rotate => {
                let old = &self.data.as_ref().unwrap().secret["password"];
                let is_new = async || sandbox.secret(name).await["password"] != *old;
                sandbox.eventually("there is a new password", is_new, |is_new| *is_new).await;
            }
            RollOut => {
                let is_complete = |found: &Value| is_ready(found) && found["status"]["rollout"]["phase"] == "Complete";
                sandbox.until(COMPOSITION, SHARED, "is rolled out", is_complete).await;
            }
            SetUp | Create | Update | Restore | Return | Approve | Readopt => drop(sandbox.ready(kind, name).await),
            Expire | Purge => {}
        }
    }
}

#[async_trait(?Send)]
impl Scene for StoreScene<'_> {
    async fn begin(&self, life_cycle: LifeCycle) {
        let (sandbox, store, region, name) = (self.sandbox, self.store, self.story.region, self.names[0]);
        let edit = async |patch: Value| drop(sandbox.patch(store.kind(), name, patch).await);
        match life_cycle {
            SetUp | Create | Readopt | Restore | Return => {
                for name in &self.names {
                    let mut claim = store.claim(name, region);
                    if life_cycle == Restore {
                        claim["spec"]["parameters"]["restoreFrom"] =
                            json!({"snapshot": self.claim["status"]["finalSnapshot"]});
                    } else if life_cycle == SetUp && self.story.life_cycles.contains(&Orphan) {
                        claim["spec"]["deletionPolicy"] = json!("Orphan");
                    }
                    sandbox.apply_value(claim).await;
                }
            }
            Move => {
                let mut claim = store.claim(name, region);
                (claim["metadata"]["name"], claim["spec"]["movedFrom"]) = (json!(MOVED), json!({"name": name}));
                sandbox.apply_value(claim).await;
            }
            Update => edit(json!({"spec": {"parameters": {"size": "medium"}}})).await,
            Rotate => edit(json!({"spec": {"parameters": {"rotation": {"request": "1"}}}})).await,
            Hold => edit(json!({"spec": {"compositionRef": {"name": SHARED}}})).await,
            Approve => {
                let held = &inventory_entry(&self.claim, "instance")["uid"];
                edit(json!({"metadata": {"annotations": {APPROVE_DELETION: held}}})).await;
            }
            RollOut => {
                let spec = json!({"values": {"sessions": {"small": 25}}, "rollout": {"waves": [{"count": 1}]}});
                sandbox.patch(COMPOSITION, SHARED, json!({"spec": spec})).await;
            }
            Orphan | OrphanLate | DeleteInBackground => sandbox.delete(store.kind(), name).await,
            DeleteInForeground => sandbox.delete_with(store.kind(), name, PropagationPolicy::Foreground).await,
            DeleteNamespace => sandbox.delete(NAMESPACE, self.story.name).await,
            Discard => {
                edit(json!({"spec": {"retainFor": "0s"}})).await;
                sandbox.delete(store.kind(), name).await;
            }
            Expire => sandbox.end_retentions().await,
            Purge => {
                let latest = sandbox.records().await.pop().unwrap();
                sandbox.patch(RECORD, name_of(&latest), json!({"spec": {"purge": true}})).await;
            }
        }
    }

    async fn until_done(&self, life_cycle: LifeCycle) -> Vec<Value> {
        let (sandbox, store) = (self.sandbox, self.store);
        self.until_users_are_done(life_cycle).await;
        let is_settled = |record: &Value| match record["spec"]["phase"].as_str().unwrap() {
            "Retained" => life_cycle != Expire,
            phase => phase == "Ended" && record["spec"]["purge"].is_null(),
        };
        let records = async || sandbox.records().await;
        sandbox.eventually("the records are settled", records, |records| records.iter().all(is_settled)).await;

        // A closed role keeps its password.
        let keeps_secrets = store == Store::SHARED && life_cycle != Expire;
        let is_final = |object: &Value| match (life_cycle, object["kind"].as_str().unwrap()) {
            (DeleteInBackground | DeleteInForeground | DeleteNamespace | Discard | Expire, kind) => {
                kind == "Secret" && keeps_secrets
            }
            (_, "Secret" | "ProviderConfig") | (Hold, "PostgreSQLInstance") => true,
            (Approve, "DBInstance" | "DBSubnetGroup") => false,
            _ => is_ready(object),
        };
        let objects = async || state::objects(sandbox, store).await;
        let objects = match poll(objects, |objects| objects.iter().all(is_final)).await {
            Ok(objects) => objects,
            Err(objects) => {
                let unsettled = objects.iter().filter(|object| !is_final(object));
                let lines: Vec<_> = unsettled.map(|one| format!("{} {}", name_of(one), one["status"])).collect();
                panic!("objects are left over or unsettled:\n{}", lines.join("\n"))
            }
        };

        let has = |version: &str| objects.iter().any(|object| object["apiVersion"] == version);
        let uses_shared_server = has(postgres::ROLE.0) && !objects.iter().any(|it| it["kind"] == postgres::CONFIG.1);
        let needed = [has(state::INSTANCE.0), uses_shared_server, uses_shared_server];
        let in_use = async || state::credentials(sandbox).await.map(|one| one["metadata"]["finalizers"].is_array());
        sandbox.eventually("just the credentials in use are kept", in_use, |in_use| *in_use == needed).await;
        objects
    }

    /// A new store gets a row, and every later use must find that.
    async fn use_stores(&mut self, life_cycle: LifeCycle) {
        if matches!(life_cycle, Orphan | OrphanLate | Hold) {
            assert_eq!(self.data.as_ref().unwrap().read().await, "kept", "through the Secret as it was");
        }
        if life_cycle == Move {
            self.names = vec![MOVED];
        }
        if life_cycle.deletes() || life_cycle == Expire {
            return;
        }
        for name in self.names.iter().rev() {
            self.claim = self.sandbox.get(self.store.kind(), name).await;
            let data = self.store.follow(self.sandbox, &self.claim).await;
            if matches!(life_cycle, SetUp | Create | Approve) {
                data.write("kept").await;
            }
            assert_eq!(data.read().await, "kept", "through the Secret of {name}");
            self.data = Some(data);
        }
    }

    async fn objects(&self) -> Vec<Value> {
        state::objects(self.sandbox, self.store).await
    }

    async fn state(&self) -> Value {
        state::capture(self.sandbox, &self.sandbox.aws().in_region(self.story.region), self.store).await
    }
}
