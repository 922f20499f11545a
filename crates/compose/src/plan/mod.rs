//! The planner: from a claim and what is known of the cluster, the next writes and the claim's status.
//!
//! A caller answers the planner's [`Need`]s in [`Facts`] until it gets a [`Plan`], carries the plan out, and plans
//! again. A plan without actions is final, and its status is true.

mod adoption;
mod ancestry;
mod body;
mod children;
mod claim;
mod converge;
mod drift;
mod facts;
mod holds;
mod readiness;
mod render;
mod report;
mod retention;
mod selection;
mod steps;
mod teardown;
#[cfg(test)]
mod tests;
mod tracking;
mod view;

use std::collections::BTreeMap;

use corbel_api::{
    ClaimDefinitionSpec, ClaimSpec, ClaimStatus, Health, InventoryEntry, Object, PendingChange, Provenance, Reason,
    ResourceId, ResourceState,
};
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::Program;
use children::Children;
use claim::Claim;
use retention::{moves, returning, volumes};

pub use ancestry::Ancestry;
pub use body::{CONNECTION_SECRET, SEED_SECRET, encode_string_data, release_patch, without_secret_values};
pub use drift::{is_intact_for, needs_apply, owned_fields, with_digest};
pub use facts::{Address, Facts, KindFacts, Need};
pub use readiness::{readiness, readiness_by};
pub use retention::{Expiration, expire};
pub use selection::{Binding, Candidate, select};
pub use steps::{Draft, Revised};

/// Finds the `RetainedClaim`s that have a term among their [`terms`](corbel_api::RetainedClaimSpec::terms).
pub type RecordLookup<'a> = &'a dyn Fn(&str) -> Vec<Object>;

/// Everything that one plan is made from.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// Names this installation in derived names.
    pub installation: &'a str,
    /// The claim, with its schema's defaults applied.
    pub claim: &'a Object,
    /// The claim's definition, if it is known.
    pub definition: Option<&'a ClaimDefinitionSpec>,
    /// The name of the claim's composition; empty if it is not known.
    pub composition: &'a str,
    /// The revision in force, or why there is none. Deletion works without one.
    pub program: Result<&'a Program, &'a Health>,
    /// The claim's Namespace, or `kube-system` for a cluster-scoped claim. Children get a second owner reference to
    /// it, so that the garbage collector leaves their deletion to us.
    pub anchor: Option<&'a Object>,
    /// Becomes the seed of the claim's generated secrets, if it needs one and has none.
    pub entropy: &'a str,
    /// The time, from which a retention counts.
    pub now: Timestamp,
    /// What deleted claims have left.
    pub records: RecordLookup<'a>,
    /// The answers to earlier needs.
    pub facts: &'a Facts,
}

/// What to write next, and how the claim stands until then.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Writes that are independent of each other.
    pub actions: Vec<Action>,
    /// The claim's resources. This must be stored before any child is created.
    pub inventory: Vec<InventoryEntry>,
    /// The claim's verdict.
    pub health: Health,
    /// The status fields that the composition writes, or `None` to keep the stored ones.
    pub status: Option<Map<String, Value>>,
    /// The children's deferred changes, and the edits that the claim itself still needs.
    pub pending: Vec<PendingChange>,
    /// Where the resources have come from.
    pub provenance: Provenance,
    /// What each resource that rendered should be, whether or not it is written now.
    pub desired: Vec<(ResourceId, Value)>,
    /// Whether the claim waits on something that no watch will announce.
    pub needs_retry: bool,
    /// Whether a deleted claim has nothing left, so that its finalizer may go.
    pub finished: bool,
}

/// One write, as a rule to a child.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// Which resource the child is.
    pub resource: ResourceId,
    /// Where the child is.
    pub address: Address,
    /// What to do.
    pub write: Write,
    /// How to send it.
    pub manner: Manner,
}

/// How a write is sent. The default is Corbel's own way; Crossplane's objects are written as Crossplane writes them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manner {
    /// The field manager, if it is not Corbel's.
    pub manager: Option<String>,
    /// Whether a body is posted or merged rather than applied, so that a field which it leaves out stays.
    pub merges: bool,
    /// Whether a deleted child stays until its own dependents are gone.
    pub in_foreground: bool,
}

/// What an [`Action`] does. Each variant but the first carries the child as it was seen, for a precondition.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Create the child with this body, unless its name is taken.
    Create(Value),
    /// Apply this body, because the desired state has changed.
    Update(Object, Value),
    /// Apply this body, because someone has edited the child.
    Repair(Object, Value),
    /// Send this merge patch, which takes back a released or restored child.
    Adopt(Object, Value),
    /// Send this merge patch, which lets the child go and leaves what it stands for running.
    Release(Object, Value),
    /// Send this merge patch, if any, which lets the child's controller deprovision. Then delete the child.
    Delete(Object, Option<Value>),
    /// Write an object that is not the claim's child, such as its record or a volume, with Corbel's own rights.
    Aside(Aside),
}

/// A write to an object that is not the claim's child. What it returns belongs into [`Facts::live`].
#[derive(Clone, Debug, PartialEq)]
pub enum Aside {
    /// Create it, unless its name is taken.
    Create(Value),
    /// Send this merge patch, unless it has changed.
    Patch(Object, Value),
    /// Delete this very object.
    Delete(Object),
}

impl Action {
    fn aside(address: Address, write: Aside) -> Self {
        Self { resource: ResourceId::single(""), address, write: Write::Aside(write), manner: Manner::default() }
    }

    fn create_aside(body: Value) -> Self {
        Self::aside(Address::of(&body.clone().into()), Aside::Create(body))
    }

    fn patch_aside(object: &Object, patch: Value) -> Self {
        Self::aside(Address::of(object), Aside::Patch(object.clone(), patch))
    }

    fn delete_aside(object: &Object) -> Self {
        Self::aside(Address::of(object), Aside::Delete(object.clone()))
    }
}

/// Plans the next step for one claim, or says what must be known first.
pub fn plan(pass: &Pass<'_>) -> Result<Plan, Vec<Need>> {
    let unreadable = pass.claim.why_unreadable();
    let pass = &Pass { program: unreadable.as_ref().map_or(pass.program, Err), ..*pass };
    let stored = ClaimStatus::of(pass.claim);
    if pass.claim.is_paused() {
        return Ok(Plan::unchanged(&stored, Health::Paused));
    }
    let spec = match ClaimSpec::of(pass.claim) {
        Ok(spec) => spec,
        Err(error) => {
            return Ok(Plan::unchanged(&stored, Health::stalled(Reason::InvalidClaim, format!("spec: {error}"))));
        }
    };
    let mut claim = Claim::new(*pass, spec, stored);
    match next_step(&mut claim) {
        Ok(plan) => Ok(plan),
        Err(Halt::Needs(needs)) => Err(needs),
        Err(Halt::Blocked(health)) => Ok(Plan::unchanged(&claim.stored, health)),
        Err(Halt::Retry(health)) => Ok(Plan { needs_retry: true, ..Plan::unchanged(&claim.stored, health) }),
        Err(Halt::First(actions, health)) => Ok(Plan { actions, ..Plan::unchanged(&claim.stored, health) }),
    }
}

fn next_step(claim: &mut Claim<'_>) -> Result<Plan, Halt> {
    let children = Children::gather(claim)?;
    claim.is_proven = claim.is_unconfirmed() && moves::is_proven(claim, &children);
    let successor = moves::successor(claim)?;
    if claim.pass.claim.is_deleting() || successor.is_some() {
        return teardown::plan(claim, &children, successor.as_ref());
    }
    // These do not wait for a composition: a namespace can be deleted, and a record can expire, meanwhile.
    volumes::keep(claim, children.all.iter())?;
    converge::stop_if_namespace_is_terminating(claim, &children)?;
    returning::collect(claim, &children)?;
    let program = claim.pass.program.map_err(|health| Halt::Blocked(health.clone()))?;
    converge::plan(claim, program, &children)
}

impl Plan {
    /// Writes nothing, keeps the stored inventory and reports `health`.
    pub fn unchanged(stored: &ClaimStatus, health: Health) -> Self {
        Self {
            actions: Vec::new(),
            inventory: stored.resources.clone(),
            health,
            status: None,
            pending: stored.pending.clone(),
            provenance: stored.provenance.clone(),
            desired: Vec::new(),
            needs_retry: false,
            finished: false,
        }
    }

    /// Whether the inventory must be stored before the actions are carried out, so that a crash loses track of nothing:
    /// a child that is created must be named, as must what outlives its object, and a store that is deleted must not
    /// seem to have vanished.
    pub fn must_be_stored_first(&self, stored: &ClaimStatus) -> bool {
        let may_exist = stored.resources.iter().filter(|entry| entry.state != ResourceState::Deleting);
        let recorded: BTreeMap<Address, &InventoryEntry> =
            may_exist.filter_map(|entry| Some((Address::recorded_in(entry)?, entry))).collect();
        self.actions.iter().any(|action| match (&action.write, recorded.get(&action.address)) {
            (Write::Create(_), entry) => entry.is_none(),
            (Write::Release(object, _), entry) if object.is_deleting() => {
                let now = self.inventory.iter().find(|now| now.uid.as_deref() == Some(object.uid()));
                now.is_some_and(|now| now.external_name.as_ref() != entry.and_then(|it| it.external_name.as_ref()))
            }
            (Write::Delete(..), Some(entry)) => entry.stateful || entry.external_name.is_some(),
            _ => false,
        })
    }
}

/// Why planning stopped short.
enum Halt {
    /// These must be answered first.
    Needs(Vec<Need>),
    /// Nothing may be written, for this reason.
    Blocked(Health),
    /// Likewise, for a reason whose end no watch will announce.
    Retry(Health),
    /// Nothing may be written before these are.
    First(Vec<Action>, Health),
}

impl Halt {
    fn if_any(needs: Vec<Need>) -> Result<(), Self> {
        if needs.is_empty() { Ok(()) } else { Err(Self::Needs(needs)) }
    }
}
