//! What a claim's passes would do.

use corbel_api::{AcceptedSpec, Erasure, InventoryEntry, Object, ResourceId};
use corbel_plan::Address;
use serde_json::Value;

/// What would be done to one child.
#[derive(PartialEq)]
pub enum Fate {
    /// It is created with this body.
    Create(Value),
    /// It gets this body.
    Update(Object, Value),
    /// It is deleted.
    Delete(Object),
    /// It is let go, and its data is deleted when the retention ends.
    Retain,
    /// It is let go, and runs on.
    Release,
    /// It exists, and the claim gets it in the way that the text says.
    Move(String),
    /// It has left the output, and is kept for its data.
    Held,
    /// It cannot be rendered from made-up values.
    Unknown(String),
}

/// What a claim's passes would do.
#[derive(Default)]
pub struct Outlook {
    /// To each child.
    pub fates: Vec<(ResourceId, Address, Fate)>,
    /// Why the claim or a resource would fail.
    pub problems: Vec<String>,
    /// The changes that would first wait for approval. The rest is what happens once that is given.
    pub held_erasures: Vec<Erasure>,
    /// The objects that were made or changed, as they would be stored.
    pub written: Vec<Object>,
    /// The claim's resources in the end.
    pub inventory: Vec<InventoryEntry>,
    /// What they are made from.
    pub accepted_spec: Option<AcceptedSpec>,
}

impl Outlook {
    /// Leaves out what also happens in `anyway`.
    pub fn subtract(&mut self, anyway: &Self) {
        let waits = |held: &[Erasure], id: &ResourceId| held.iter().any(|it| it.resource == Some(id.to_string()));
        let is_approved_now = |id: &ResourceId| waits(&anyway.held_erasures, id) && !waits(&self.held_erasures, id);
        self.fates.retain(|fate| !anyway.fates.contains(fate) || is_approved_now(&fate.0));
        self.problems.retain(|problem| !anyway.problems.contains(problem));
        self.held_erasures.retain(|erasure| !anyway.held_erasures.contains(erasure));
    }
}
