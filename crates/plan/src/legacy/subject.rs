//! The composite or claim to plan for.

use corbel_api::{Health, Object, ObjectKey, Reason};
use corbel_crossplane::Definition;
use serde_json::Value;

use super::{drift::Sent, plan::Plan};
use crate::{
    address::Address,
    facts::{Facts, Halt, Need},
};

/// Finalizer on a composite.
pub const COMPOSITE_FINALIZER: &str = "composite.apiextensions.crossplane.io";
/// Finalizer on a claim.
pub const CLAIM_FINALIZER: &str = "finalizer.apiextensions.crossplane.io";
/// The field manager by which a claim's fields are applied to its composite.
pub(super) const CLAIM_MANAGER: &str = "apiextensions.crossplane.io/claim";

/// Everything that one plan is made from.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The composite or claim.
    pub object: &'a Object,
    /// Its XRD.
    pub definition: &'a Definition,
    /// The name of its kind's CRD.
    pub crd_name: &'a str,
    /// The schema in that CRD.
    pub schema: &'a Value,
    /// The answers to earlier needs.
    pub facts: &'a Facts,
    /// What this pass has written.
    pub sent: &'a Sent,
}

impl Subject<'_> {
    /// To be called before making anything again. A deletion in the foreground can show on a child before it shows in
    /// the subject's cache.
    pub(super) fn require_undeleted(self) -> Result<(), Halt> {
        match self.facts.require_live(Address::of(self.object))? {
            Some(live) if live.is_deleting() => {
                Err(Halt::Retry(Health::progressing(Reason::Deleting, "it is being deleted")))
            }
            _ => Ok(()),
        }
    }
}

/// The claim that a composite is bound to.
pub fn claim_of(composite: &Object) -> Option<ObjectKey> {
    let reference = &composite["spec"]["claimRef"];
    Some(ObjectKey::new(Some(reference["namespace"].as_str()?), reference["name"].as_str()?))
}

/// Calls `planner` unless the subject is paused or cannot be read, and turns its halts into plans.
pub(super) fn attempt(subject: Subject<'_>, planner: impl FnOnce() -> Result<Plan, Halt>) -> Result<Plan, Vec<Need>> {
    let unreadable = subject.facts.unreadable.as_ref().or(subject.facts.unreadable_for_steps.as_ref());
    let planned = match (subject.object.why_unreadable(), unreadable) {
        (Some(health), _) if !subject.object.is_deleting() => Err(Halt::Blocked(health)),
        (_, Some(health)) => Err(Halt::Retry(health.clone())),
        _ if subject.object.is_paused() => Err(Halt::Blocked(Health::Paused)),
        _ => planner(),
    };
    match planned {
        Ok(plan) => Ok(plan),
        Err(Halt::Needs(needs)) => Err(needs),
        Err(Halt::Blocked(health)) => Ok(Plan::blocked(health)),
        Err(Halt::Retry(health)) => Ok(Plan::retrying(health)),
        Err(Halt::First(actions, health)) => Ok(Plan { actions, ..Plan::blocked(health) }),
    }
}
