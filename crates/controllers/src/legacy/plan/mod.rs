//! The planner of legacy mode: from a composite or a claim and what is known of the cluster, the next writes.
//!
//! It has the needs, facts and actions of Corbel's own planner, and does no I/O either.

mod children;
mod claim;
mod composite;
mod converge;
mod drift;
mod prune;
mod secret;
#[cfg(test)]
pub(super) mod tests;

use std::time::Duration;

use corbel_api::{Health, Object, ObjectKey};
use corbel_compose::{Action, Address, Facts, Need};
use corbel_crossplane::{
    Definition, pipeline,
    step::{Condition, Note},
};
use serde_json::{Map, Value};

pub(super) use children::{key_of, references};
pub(super) use claim::{new_composite_name, plan as claim};
pub(super) use composite::plan as composite;
pub(super) use drift::Sent;

pub(super) const COMPOSITE_FINALIZER: &str = "composite.apiextensions.crossplane.io";
pub(super) const CLAIM_FINALIZER: &str = "finalizer.apiextensions.crossplane.io";
/// The field manager by which a claim's fields are applied to its composite.
const CLAIM_MANAGER: &str = "apiextensions.crossplane.io/claim";

/// The composite or claim to plan for, and what the pass knows.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) object: &'a Object,
    pub(super) definition: &'a Definition,
    /// The CRD of the object's kind, and its schema.
    pub(super) crd_name: &'a str,
    pub(super) schema: &'a Value,
    pub(super) facts: &'a Facts,
    pub(super) sent: &'a Sent,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    /// A merge patch of the object itself. It must be stored before any action is carried out.
    pub(super) patch: Option<Value>,
    pub(super) actions: Vec<Action>,
    /// Nothing while the stored status is to stay, because a change is about to bring another pass.
    pub(super) verdict: Option<Verdict>,
    /// Whether the object waits on something that no watch will announce.
    pub(super) needs_retry: bool,
    /// How soon a function wants to run again.
    pub(super) ttl: Option<Duration>,
    /// Whether a deleted object's finalizer may go.
    pub(super) finished: bool,
}

/// How an object stands once a plan has no actions left.
#[derive(Debug)]
pub(super) struct Verdict {
    /// Ready if everything could be written.
    pub(super) synced: Health,
    /// Nothing to keep the stored condition, which then names the generation that it was true of.
    pub(super) ready: Option<Health>,
    /// The composition's fields of the status, or nothing to keep the stored ones.
    pub(super) fields: Option<Map<String, Value>>,
    pub(super) conditions: Vec<Condition>,
    /// What is to be told in events, and by whom.
    pub(super) results: Vec<(String, Note)>,
}

/// Why there is no plan yet.
#[derive(Debug)]
pub(super) enum Halt {
    Cluster(Vec<Need>),
    Steps(Vec<pipeline::Need>),
    /// The children cannot all be seen, so nothing may be written.
    Blocked(Health),
}

impl Verdict {
    pub(super) fn unsynced(synced: Health) -> Self {
        Self { synced, ready: None, fields: None, conditions: Vec::new(), results: Vec::new() }
    }
}

impl Plan {
    /// Writes nothing and reports `health`.
    pub(super) fn blocked(health: Health) -> Self {
        Self { verdict: Some(Verdict::unsynced(health)), ..Self::default() }
    }

    /// The same, for a cause whose end no watch will announce.
    pub(super) fn retrying(health: Health) -> Self {
        Self { needs_retry: true, ..Self::blocked(health) }
    }

    fn finished() -> Self {
        Self { finished: true, ..Self::default() }
    }
}

impl Halt {
    fn if_any(needs: Vec<Need>) -> Result<(), Self> {
        if needs.is_empty() { Ok(()) } else { Err(Self::Cluster(needs)) }
    }
}

impl<'a> Subject<'a> {
    fn live(self, address: &Address) -> Result<Option<&'a Object>, Halt> {
        self.facts.live.get(address).map(Option::as_ref).ok_or_else(|| Halt::Cluster(vec![Need::Live(address.clone())]))
    }

    /// Deleting a CRD deletes all its objects, and nobody means that to cost every team its database.
    fn is_kind_being_deleted(self) -> Result<bool, Halt> {
        let crd = Address { type_ref: crate::crd_type(), key: ObjectKey::new(None, self.crd_name) };
        Ok(self.live(&crd)?.is_some_and(Object::is_deleting))
    }
}

/// The owner reference to the object that controls this one.
pub(super) fn controller_of(object: &Object) -> Option<&Value> {
    object.owner_references().iter().find(|owner| owner["controller"] == true)
}

pub(super) fn is_controlled_by(object: &Object, owner: &Object) -> bool {
    controller_of(object).is_some_and(|controller| controller["uid"] == owner.uid())
}

/// The claim that a composite is bound to.
pub(super) fn claim_of(composite: &Object) -> Option<ObjectKey> {
    let reference = &composite["spec"]["claimRef"];
    Some(ObjectKey::new(Some(reference["namespace"].as_str()?), reference["name"].as_str()?))
}

pub(super) fn with_finalizer<'a>(object: &'a Object, finalizer: &'a str) -> Vec<&'a str> {
    object.finalizers().chain((!object.has_finalizer(finalizer)).then_some(finalizer)).collect()
}
