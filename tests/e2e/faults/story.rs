//! What users do, and how they know that it is done.

use corbel_api::keys::APPROVE_DELETION;
use serde_json::{Value, json};

use super::rig::REGION_OF_MASTER_USERS;
use super::state::{self, INSTANCE, SUBNET_GROUP};
use crate::support::postgres::{DATABASE, ROLE, login_of, query};
use crate::support::{POSTGRESQL_INSTANCE as CLAIM, *};
use LifeCycle::*;

pub(super) const RDS: &str = "postgresql-aws";
pub(super) const SHARED: &str = "postgresql-shared";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LifeCycle {
    /// A create that gets no faults, because another story has them.
    SetUp,
    Create,
    Update,
    Rotate,
    Restore,
    RollOut,
    /// The claim moves to another composition, so its database drops out of the output.
    Hold,
    Approve,
    Orphan,
    Readopt,
    DeleteInBackground,
    DeleteInForeground,
    DeleteNamespace,
}

/// Life cycles of which each begins where the one before has ended.
#[derive(Debug, PartialEq)]
pub(super) struct Story {
    /// Also that of its namespace.
    pub(super) name: &'static str,
    composition: &'static str,
    pub(super) region: &'static str,
    claims: &'static [&'static str],
    pub(super) life_cycles: &'static [LifeCycle],
}

const ON_RDS: Story =
    Story { name: "", composition: RDS, region: REGION_OF_MASTER_USERS, claims: &["db"], life_cycles: &[] };

pub(super) static STORIES: [Story; 5] = [
    Story {
        name: "rds",
        life_cycles: &[SetUp, Update, Rotate, DeleteInBackground, Restore, DeleteInForeground],
        ..ON_RDS
    },
    Story { name: "rds-kept", life_cycles: &[SetUp, Orphan, Readopt, Hold, Approve], ..ON_RDS },
    Story { name: "rds-with-role", region: "us-east-1", life_cycles: &[Create, DeleteNamespace], ..ON_RDS },
    Story { name: "shared", composition: SHARED, life_cycles: &[Create, Rotate, DeleteInBackground], ..ON_RDS },
    Story { name: "shared-pair", composition: SHARED, claims: &["a", "b"], life_cycles: &[SetUp, RollOut], ..ON_RDS },
];

pub(super) fn claim(name: &str, composition: &str, region: &str) -> Value {
    let spec = json!({
        "parameters": {"size": "small", "region": region, "applyImmediately": true},
        "compositionRef": {"name": composition},
        "writeConnectionSecretToRef": {"name": name},
    });
    json!({"apiVersion": CLAIM.0, "kind": CLAIM.1, "metadata": {"name": name}, "spec": spec})
}

/// One telling of a story.
pub(super) struct Scene<'a> {
    story: &'static Story,
    sandbox: &'a Sandbox,
    /// The first claim, and its password, when they were last seen.
    claim: Value,
    password: String,
}

impl<'a> Scene<'a> {
    pub(super) fn new(story: &'static Story, sandbox: &'a Sandbox) -> Self {
        Self { story, sandbox, claim: Value::Null, password: String::new() }
    }

    pub(super) async fn begin(&self, life_cycle: LifeCycle) {
        let (sandbox, Story { name: namespace, composition, region, claims, .. }) = (self.sandbox, self.story);
        let edit = async |patch: Value| drop(sandbox.patch(CLAIM, claims[0], patch).await);
        match life_cycle {
            SetUp | Create | Readopt | Restore => {
                for name in *claims {
                    let mut claim = claim(name, composition, region);
                    if life_cycle == Restore {
                        claim["spec"]["parameters"]["restoreFrom"] =
                            json!({"snapshot": self.claim["status"]["finalSnapshot"]});
                    } else if life_cycle == SetUp && self.story.life_cycles.contains(&Orphan) {
                        claim["spec"]["deletionPolicy"] = json!("Orphan");
                    }
                    sandbox.apply_value(claim).await;
                }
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
                sandbox.patch(COMPOSITION, composition, json!({"spec": spec})).await;
            }
            Orphan | DeleteInBackground => sandbox.delete(CLAIM, claims[0]).await,
            DeleteInForeground => sandbox.delete_with(CLAIM, claims[0], PropagationPolicy::Foreground).await,
            DeleteNamespace => sandbox.delete(NAMESPACE, namespace).await,
        }
    }

    /// Waits for the end of a life cycle, and returns the objects in the namespace.
    pub(super) async fn until_done(&self, life_cycle: LifeCycle) -> Vec<Value> {
        let (sandbox, name) = (self.sandbox, self.story.claims[0]);
        match life_cycle {
            Orphan | DeleteInBackground | DeleteInForeground => sandbox.gone(CLAIM, name).await,
            DeleteNamespace => sandbox.gone(NAMESPACE, self.story.name).await,
            Hold => drop(sandbox.reports(CLAIM, name, "DeletionHeld").await),
            Rotate => {
                let is_new = async || sandbox.secret(name).await["password"] != self.password;
                sandbox.eventually("there is a new password", is_new, |is_new| *is_new).await;
            }
            RollOut => {
                let is_complete = |found: &Value| is_ready(found) && found["status"]["rollout"]["phase"] == "Complete";
                sandbox.until(COMPOSITION, SHARED, "is rolled out", is_complete).await;
            }
            SetUp | Create | Update | Restore | Approve | Readopt => drop(sandbox.ready(CLAIM, name).await),
        }
        let is_final = |object: &Value| match (life_cycle, object["kind"].as_str().unwrap()) {
            (DeleteInBackground | DeleteInForeground | DeleteNamespace, _) => false,
            (_, "Secret" | "ProviderConfig") | (Hold, "PostgreSQLInstance") => true,
            (Approve, "DBInstance" | "DBSubnetGroup") => false,
            _ => is_ready(object),
        };
        let objects = match poll(async || state::objects(sandbox).await, |objects| objects.iter().all(is_final)).await {
            Ok(objects) => objects,
            Err(objects) => {
                let unsettled = objects.iter().filter(|object| !is_final(object));
                let lines: Vec<_> = unsettled.map(|one| format!("{} {}", name_of(one), one["status"])).collect();
                panic!("objects are left over or unsettled:\n{}", lines.join("\n"))
            }
        };

        let has = |kinds: &[Kind]| objects.iter().any(|object| kinds.iter().any(|kind| object["kind"] == kind.1));
        let uses_shared_server = has(&[ROLE, DATABASE]) && !has(&[postgres::CONFIG]);
        let needed = [has(&[INSTANCE, SUBNET_GROUP]), uses_shared_server, uses_shared_server];
        let in_use = async || state::credentials(sandbox).await.map(|one| one["metadata"]["finalizers"].is_array());
        sandbox.eventually("just the credentials in use are kept", in_use, |in_use| *in_use == needed).await;
        objects
    }

    /// Uses the Secrets as an application would: a new database gets a row, and every later login must find that.
    pub(super) async fn use_databases(&mut self, life_cycle: LifeCycle) {
        let sql = match life_cycle {
            Orphan | DeleteInBackground | DeleteInForeground | DeleteNamespace => return,
            SetUp | Create | Approve => "CREATE TABLE notes AS SELECT 'kept' AS note; SELECT note FROM notes",
            Update | Rotate | Restore | RollOut | Hold | Readopt => "SELECT note FROM notes",
        };
        for name in self.story.claims.iter().rev() {
            let login = login_of(&self.sandbox.secret(name).await);
            assert_eq!(query(&login, sql).await.as_deref(), Ok("kept"), "through the Secret {name}");
            (self.claim, self.password) = (self.sandbox.get(CLAIM, name).await, login.password);
        }
    }
}
