//! What keeps data from being deleted by accident, for Corbel's claims and Crossplane's composites alike.

use corbel_api::{Health, Object, Reason, keys};

use crate::{
    address::Address,
    facts::{Facts, Halt},
};

/// Why a child is held that a composition has dropped.
pub(crate) const HOLDS_DATA: &str = "holds data and is no longer in the composition's output; put it back, or";

/// Whether `owner` can do without the object that has this UID.
pub(crate) fn approves(owner: &Object, uid: &str) -> bool {
    lists(owner.annotation(keys::APPROVE_DELETION).unwrap_or_default(), uid)
}

/// Whether the text of an approving annotation has this word.
pub(crate) fn lists(approvals: &str, word: &str) -> bool {
    approvals.split([',', ' ', '\n']).any(|approved| !approved.is_empty() && approved == word)
}

/// The verdict on a child that is kept until `approver` has the annotation.
pub(crate) fn held(address: &Address, uid: &str, why: &str, approver: &str) -> Health {
    let message = format!("{address} {why} annotate the {approver} with {}={uid} to delete it", keys::APPROVE_DELETION);
    Health::stalled(Reason::DeletionHeld, message)
}

/// The verdict on a dropped child while another resource cannot be written: a mistake must not cost a resource.
pub(crate) fn not_yet_pruned() -> Health {
    Health::progressing(Reason::Pruning, "no longer wanted; kept until the other resources are written")
}

/// Deleting a CRD deletes all its objects, and nobody means that to cost every team its database.
pub(crate) fn is_crd_being_deleted(facts: &Facts, name: &str) -> Result<bool, Halt> {
    let crd = Address::cluster_scoped("apiextensions.k8s.io/v1", "CustomResourceDefinition", name);
    Ok(facts.require_live(crd)?.is_some_and(Object::is_deleting))
}
