//! The planner: from a claim and what is known of the cluster, the next writes and the claim's status.
//!
//! A caller answers the planner's [`Need`]s in [`Facts`] until it gets a [`Plan`], carries the plan out, and plans
//! again. A plan without actions is final, and its status is true.

mod ancestry;
mod body;
mod children;
mod converge;
mod drift;
mod facts;
mod readiness;
mod render;
mod report;
mod selection;
mod steps;
mod teardown;
#[cfg(test)]
mod tests;
mod tracking;
mod view;

use std::collections::BTreeMap;

use corbel_api::{
    ClaimDefinitionSpec, ClaimSpec, ClaimStatus, Health, InventoryEntry, Object, PendingChange, ResourceId,
    naming::ClaimRef,
};
use serde_json::{Map, Value};

pub use ancestry::Ancestry;
pub use body::{
    CONNECTION_SECRET, SEED_SECRET, encode_string_data, holds_data, is_managed_kind, release_patch,
    without_secret_values,
};
pub use drift::{is_intact_for, needs_apply, owned_fields, with_digest};
pub use facts::{Address, Facts, KindFacts, Need};
pub use readiness::readiness;
pub use selection::{Binding, Candidate, select};
pub use steps::{Draft, Revised};

use crate::Program;
use children::Children;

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
    /// The children's deferred changes.
    pub pending: Vec<PendingChange>,
    /// What each resource that rendered should be, whether or not it is written now.
    pub desired: Vec<(ResourceId, Value)>,
    /// Whether the claim waits on something that no watch will announce.
    pub needs_retry: bool,
    /// Whether a deleted claim has nothing left, so that its finalizer may go.
    pub finished: bool,
}

/// One write to one child.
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
        Err(error) => return Ok(Plan::unchanged(&stored, Health::stalled("InvalidClaim", format!("spec: {error}")))),
    };
    let owner = ClaimRef::of(pass.claim);
    let positions = stored.resources.iter().enumerate();
    let positions = positions.filter_map(|(at, entry)| Some((Address::recorded_in(entry)?, at))).collect();
    let claim = Claim { pass: *pass, id: owner.id(), owner, spec, stored, positions };
    let result = Children::gather(&claim).and_then(|children| match pass.program {
        _ if pass.claim.is_deleting() => teardown::plan(&claim, &children),
        Ok(program) => converge::plan(&claim, program, &children),
        Err(health) => Err(Halt::Blocked(health.clone())),
    });
    match result {
        Ok(plan) => Ok(plan),
        Err(Halt::Needs(needs)) => Err(needs),
        Err(Halt::Blocked(health)) => Ok(Plan::unchanged(&claim.stored, health)),
        Err(Halt::Unreadable(health)) => Ok(Plan { needs_retry: true, ..Plan::unchanged(&claim.stored, health) }),
    }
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
            desired: Vec::new(),
            needs_retry: false,
            finished: false,
        }
    }
}

/// A pass, with what every step reads from its claim.
struct Claim<'a> {
    pass: Pass<'a>,
    owner: ClaimRef,
    /// The value of the ownership label.
    id: String,
    spec: ClaimSpec,
    stored: ClaimStatus,
    /// Where each recorded child stands in the stored inventory.
    positions: BTreeMap<Address, usize>,
}

impl Claim<'_> {
    fn namespace(&self) -> Option<&str> {
        self.owner.key.namespace.as_deref()
    }

    /// The stored entry that names this child.
    fn recorded(&self, address: &Address) -> Option<&InventoryEntry> {
        self.stored.resources.get(*self.positions.get(address)?)
    }
}

/// Why planning stopped short.
enum Halt {
    /// These must be answered first.
    Needs(Vec<Need>),
    /// Nothing may be written, for this reason.
    Blocked(Health),
    /// The children cannot all be seen, so nothing may be written.
    Unreadable(Health),
}

impl Halt {
    fn if_any(needs: Vec<Need>) -> Result<(), Self> {
        if needs.is_empty() { Ok(()) } else { Err(Self::Needs(needs)) }
    }
}
