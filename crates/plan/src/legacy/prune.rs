//! Children that a composite no longer wants.

use corbel_api::{Health, InventoryEntry, Object, ResourceId, ResourceState, TypeRef};
use corbel_crossplane::{is_described_as_stateful, keys};
use serde_json::{Value, json};

use super::{children::Referenced, plan::Plan, subject::Subject};
use crate::{
    action::{Action, Write},
    address::inventory_entry,
    facts::Facts,
    safeguards::{self, HOLDS_DATA},
};

pub(super) fn is_stateful(facts: &Facts, object: &Object) -> bool {
    is_described_as_stateful(facts.profile(&object.type_ref()), object)
}

pub(super) fn is_usage(kind: &TypeRef) -> bool {
    kind.kind.ends_with("Usage") && kind.group().ends_with(".crossplane.io")
}

/// A child whose resource has left the composition's output.
pub(super) struct Dropped<'a> {
    pub(super) name: &'a str,
    pub(super) child: &'a Referenced,
}

impl Dropped<'_> {
    /// Whether anything is left to do. A held child has no controller, so that it outlives the composite.
    pub(super) fn is_ours(&self, subject: Subject<'_>) -> bool {
        let (composite, object) = (subject.object, &self.child.object);
        let has_label = object.label(keys::COMPOSITE).is_some_and(|top| composite.label(keys::COMPOSITE) == Some(top));
        let was_held = is_stateful(subject.facts, object) && object.controller().is_none() && has_label;
        !object.is_deleting() && (object.is_controlled_by(composite) || was_held)
    }

    pub(super) fn is_held(&self, subject: Subject<'_>) -> bool {
        is_stateful(subject.facts, &self.child.object) && !safeguards::approves(subject.object, self.child.object.uid())
    }

    /// Plans to hold the child, or to delete it once the other resources can be and are written. Returns what stands in
    /// the way.
    pub(super) fn plan(
        &self,
        subject: Subject<'_>,
        is_whole: bool,
        is_written: bool,
        plan: &mut Plan,
    ) -> Option<Health> {
        let Referenced { address, object, .. } = self.child;
        if let Some(refusal) = subject.facts.refused.get(address) {
            plan.needs_retry = true;
            return Some(refusal.clone());
        }
        let held =
            self.is_held(subject).then(|| safeguards::held(address, object.uid(), HOLDS_DATA, "claim or composite"));
        let (state, message) = match &held {
            Some(health) => (ResourceState::Held, health.message().to_owned()),
            None if is_whole => (ResourceState::Deleting, "no longer wanted, and would be deleted".to_owned()),
            None => (ResourceState::Deleting, safeguards::not_yet_pruned().message().to_owned()),
        };
        let entry = inventory_entry(&ResourceId::single(self.name), &address.type_ref, Some(address), state);
        plan.unsettled.push(InventoryEntry { message, ..entry });
        if held.is_some() {
            plan.actions.extend(
                object.is_controlled_by(subject.object).then(|| release(self.name, self.child, subject.object)),
            );
        } else if is_whole && is_written {
            // A Usage that has lost these labels does not wait for the resource that uses.
            let labels = json!({keys::COMPOSITE: null, keys::CLAIM_NAME: null, keys::CLAIM_NAMESPACE: null});
            let patch = is_usage(&object.type_ref()).then(|| json!({"metadata": {"labels": labels}}));
            let deletion = Write::Delete(object.clone(), patch);
            plan.actions.push(Action::new(ResourceId::single(self.name), address, deletion));
        }
        held
    }
}

pub(super) fn release(name: &str, child: &Referenced, composite: &Object) -> Action {
    let owners = child.object.owner_references().iter();
    let others: Vec<&Value> = owners.filter(|owner| owner["uid"] != composite.uid()).collect();
    let patch = json!({"metadata": {"ownerReferences": others}});
    Action::new(ResourceId::single(name), &child.address, Write::Release(child.object.clone(), patch))
}
