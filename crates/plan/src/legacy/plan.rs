//! The plan of a composite or claim, and the status that it gives.

use std::time::Duration;

use corbel_api::{Health, InventoryEntry, Object};
use corbel_compose::schema::{apply_defaults, drop_unknown_fields};
use corbel_crossplane::{
    Conditions, keys, shared_status,
    step::{Condition, Note, Target},
};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::action::Action;

/// The conditions that no function may set.
pub const RESERVED_CONDITIONS: [&str; 3] = ["Ready", "Synced", "Healthy"];

const RESPONSIVE: &str = "Responsive";

/// What to write next, and how the object stands until then.
#[derive(Debug, Default)]
pub struct Plan {
    /// A merge patch of the object itself. It must be stored before any action is carried out.
    pub patch: Option<Value>,
    /// Writes that are independent of each other.
    pub actions: Vec<Action>,
    /// Nothing while the stored status is to stay, because a change is about to bring another pass.
    pub verdict: Option<Verdict>,
    /// Whether the object waits on something that no watch will announce.
    pub needs_retry: bool,
    /// How soon a function wants to run again.
    pub ttl: Option<Duration>,
    /// Whether the object's connection Secret is as it should be.
    pub is_published: bool,
    /// Whether a deleted object's finalizer may go.
    pub finished: bool,
    /// The resources that are not written as composed, and the children that are no longer wanted.
    pub unsettled: Vec<InventoryEntry>,
}

/// How an object stands once a plan has no actions left.
#[derive(Debug)]
pub struct Verdict {
    /// Ready if everything could be written.
    pub synced: Health,
    /// Nothing to keep the stored condition, which then names the generation that it was true of.
    pub ready: Option<Health>,
    /// The composition's fields of the status, or nothing to keep the stored ones.
    pub fields: Option<Map<String, Value>>,
    /// The conditions that functions have set.
    pub conditions: Vec<Condition>,
    /// What is to be told in events, and by whom.
    pub results: Vec<(String, Note)>,
}

impl Verdict {
    /// The whole status of `object`. `has_published` says that this pass has written its connection Secret.
    pub fn status_of(&self, object: &Object, schema: &Value, has_published: bool, now: Timestamp) -> Value {
        let stored = &object["status"];
        let mut status = Value::Object(self.fields.clone().unwrap_or_else(|| shared_status(object)));
        let mut conditions = Conditions::of(object, now);
        match &self.synced {
            health @ (Health::Ready | Health::Paused) => conditions.report("Synced", health, "ReconcileSuccess"),
            trouble => conditions.set("Synced", Some(false), "ReconcileError", trouble.message()),
        }
        match &self.ready {
            Some(health) => conditions.report("Ready", health, "Available"),
            None if !conditions.has("Ready") => conditions.set("Ready", Some(false), "Creating", ""),
            None => {}
        }
        let mut for_claim = stored["claimConditionTypes"].as_array().cloned().unwrap_or_default();
        for own in self.conditions.iter().filter(|own| !RESERVED_CONDITIONS.contains(&own.condition_type.as_str())) {
            conditions.set(&own.condition_type, own.status, &own.reason, own.message.as_deref().unwrap_or_default());
            if own.target == Target::CompositeAndClaim && !for_claim.contains(&json!(own.condition_type)) {
                for_claim.push(json!(own.condition_type));
            }
        }
        // Crossplane says here that it has stopped listening to a child, which Corbel never does.
        if conditions.has(RESPONSIVE) {
            conditions.set(RESPONSIVE, Some(true), "WatchCircuitClosed", "");
        }
        status["conditions"] = conditions.into_value();
        let request = object.annotation(keys::RECONCILE_REQUEST).filter(|_| self.synced != Health::Paused);
        status[keys::HANDLED_REQUEST] = request.map_or_else(|| stored[keys::HANDLED_REQUEST].clone(), Value::from);
        status["claimConditionTypes"] = if for_claim.is_empty() { Value::Null } else { for_claim.into() };
        status["connectionDetails"] = match has_published {
            true => json!({"lastPublishedTime": format!("{now:.0}")}),
            false => stored["connectionDetails"].clone(),
        };
        // As the server would store it, an unchanged status compares equal and is not written.
        let mut object = json!({"status": status});
        drop_unknown_fields(schema, &mut object);
        apply_defaults(&schema["properties"]["status"], &mut object["status"]);
        if let Some(fields) = object["status"].as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        object["status"].take()
    }

    /// Leaves all of the status as it is but `Synced`.
    pub fn unsynced(synced: Health) -> Self {
        Self { synced, ready: None, fields: None, conditions: Vec::new(), results: Vec::new() }
    }
}

impl Plan {
    /// Writes nothing and reports `health`.
    pub fn blocked(health: Health) -> Self {
        Self { verdict: Some(Verdict::unsynced(health)), ..Self::default() }
    }

    /// The same, for a cause whose end no watch will announce.
    pub(super) fn retrying(health: Health) -> Self {
        Self { needs_retry: true, ..Self::blocked(health) }
    }

    pub(super) fn finished() -> Self {
        Self { finished: true, ..Self::default() }
    }
}
