//! What deleting a claim would do with its data, as far as its definition decides that.

use corbel_api::{ClaimDefinitionSpec, ClaimStatus, DeletionPolicy, Erasure, Object, Profile, Retention, keys};
use serde_json::{Value, json};

use crate::{effects::erasing, native::pass::Pass};

/// The defaults that are in force for one claim.
#[derive(Default)]
pub(crate) struct Defaults {
    pub(crate) retain_for: Option<Retention>,
    pub(crate) deletion_policy: Option<DeletionPolicy>,
    /// Why those are not the definition's.
    pub(crate) held: Vec<Erasure>,
}

impl Defaults {
    /// The definition's, unless they would keep less of the claim's data than those that it has accepted.
    pub(crate) fn in_force(pass: &Pass<'_>, stored: &ClaimStatus) -> Self {
        let offered = Self::of(pass.definition);
        // A claim that lets go drops its stores from the inventory before it records how long they are kept.
        let has_data = stored.resources.iter().any(|entry| entry.stateful) || pass.claim.is_deleting();
        let Some(accepted) = stored.accepted_spec.as_ref().filter(|_| has_data) else { return offered };
        let (retain_for, deletion_policy) = (accepted.default_retain_for.clone(), accepted.default_deletion_policy);
        let mut accepted = Self { retain_for, deletion_policy, held: Vec::new() };
        let edits = erasing(&Profile::default(), &accepted.terms(pass.claim), &offered.terms(pass.claim));
        accepted.held.extend(edits.iter().map(|edit| edit.erasure(None, "")).filter(|erasure| !pass.approves(erasure)));
        if accepted.held.is_empty() { offered } else { accepted }
    }

    fn of(definition: Option<&ClaimDefinitionSpec>) -> Self {
        Self {
            retain_for: definition.and_then(|definition| definition.default_retain_for.clone()),
            deletion_policy: definition.and_then(|definition| definition.default_deletion_policy),
            held: Vec::new(),
        }
    }

    fn terms(&self, claim: &Object) -> Value {
        let own = |field: &str| claim["spec"].get(field).cloned();
        let inherited = claim.annotation(keys::RETAIN_FOR).map(Value::from);
        json!({"spec": {
            "retainFor": own("retainFor").or(inherited).unwrap_or_else(|| json!(self.retain_for)),
            "deletionPolicy": own("deletionPolicy").unwrap_or_else(|| json!(self.deletion_policy)),
        }})
    }
}

/// A `spec` with the `retainFor` and `deletionPolicy` that a claim has under its definition.
pub fn retention_terms(claim: &Object, definition: Option<&ClaimDefinitionSpec>) -> Value {
    Defaults::of(definition).terms(claim)
}
