//! Children that a composite no longer wants, and those of a composite that is deleted.

use corbel_api::{Health, Object, Reason, ResourceId, keys as own_keys};
use corbel_compose::{Action, Facts, Manner, Write};
use corbel_crossplane::{is_described_as_stateful, keys};
use serde_json::{Value, json};

use super::{
    Halt, Plan, Subject,
    children::{self, Referenced},
    controller_of, is_controlled_by,
};

pub(super) fn is_stateful(facts: &Facts, object: &Object) -> bool {
    is_described_as_stateful(facts.profile(&object.type_ref()), object)
}

/// A child whose resource has left the composition's output.
pub(super) struct Dropped<'a> {
    pub(super) name: String,
    pub(super) child: &'a Referenced<'a>,
}

impl Dropped<'_> {
    /// Whether anything is left to do. A held child has no controller, so that it outlives the composite.
    pub(super) fn is_ours(&self, subject: Subject<'_>) -> bool {
        let (composite, object) = (subject.object, self.child.object);
        let has_label = object.label(keys::COMPOSITE).is_some_and(|top| composite.label(keys::COMPOSITE) == Some(top));
        let was_held = is_stateful(subject.facts, object) && controller_of(object).is_none() && has_label;
        !object.is_deleting() && (is_controlled_by(object, composite) || was_held)
    }

    pub(super) fn is_held(&self, subject: Subject<'_>) -> bool {
        let (approvals, object) =
            (subject.object.annotation(own_keys::APPROVE_DELETION).unwrap_or_default(), self.child.object);
        is_stateful(subject.facts, object) && !approvals.split([',', ' ', '\n']).any(|uid| uid == object.uid())
    }

    /// Plans to hold or, if `may_delete`, to delete the child. Returns what stands in the way.
    pub(super) fn plan(&self, subject: Subject<'_>, may_delete: bool, plan: &mut Plan) -> Option<Health> {
        let Referenced { address, object, .. } = self.child;
        if let Some(refusal) = subject.facts.refused.get(address) {
            plan.needs_retry = true;
            return Some(refusal.clone());
        }
        if self.is_held(subject) {
            if is_controlled_by(object, subject.object) {
                plan.actions.push(release(&self.name, self.child, subject.object));
            }
            let message = format!(
                "{address} holds data and is no longer in the composition's output; \
                 put it back, or annotate the claim or composite with {}={} to delete it",
                own_keys::APPROVE_DELETION,
                object.uid(),
            );
            return Some(Health::stalled(Reason::DeletionHeld, message));
        }
        if may_delete {
            // A Usage that has lost these labels does not wait for the resource that uses.
            let labels = json!({keys::COMPOSITE: null, keys::CLAIM_NAME: null, keys::CLAIM_NAMESPACE: null});
            let is_usage = object.kind().ends_with("Usage") && object.type_ref().group().ends_with(".crossplane.io");
            let patch = is_usage.then(|| json!({"metadata": {"labels": labels}}));
            plan.actions.push(action(&self.name, self.child, Write::Delete((*object).clone(), patch)));
        }
        None
    }
}

/// The garbage collector deletes a composite's children, as under Crossplane, unless its whole kind is going.
pub(super) fn teardown(subject: Subject<'_>) -> Result<Plan, Halt> {
    if !subject.object.has_finalizer(super::COMPOSITE_FINALIZER) || !subject.is_kind_being_deleted()? {
        return Ok(Plan::finished());
    }
    let mut plan = Plan::default();
    for child in children::gather(subject)?.iter().filter(|child| is_controlled_by(child.object, subject.object)) {
        if let Some(refusal) = subject.facts.refused.get(&child.address) {
            return Ok(Plan::retrying(refusal.clone()));
        }
        let name = child.object.annotation(own_keys::RESOURCE_NAME).unwrap_or(child.object.name());
        plan.actions.push(release(name, child, subject.object));
    }
    Ok(Plan { finished: plan.actions.is_empty(), ..plan })
}

fn release(name: &str, child: &Referenced<'_>, composite: &Object) -> Action {
    let owners = child.object.owner_references().iter();
    let others: Vec<&Value> = owners.filter(|owner| owner["uid"] != composite.uid()).collect();
    action(name, child, Write::Release(child.object.clone(), json!({"metadata": {"ownerReferences": others}})))
}

fn action(name: &str, child: &Referenced<'_>, write: Write) -> Action {
    Action { resource: ResourceId::single(name), address: child.address.clone(), write, manner: Manner::default() }
}
