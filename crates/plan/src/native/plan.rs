//! A claim's plan, and what of it is stored in the claim.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use corbel_api::{
    AcceptedSpec, ClaimStatus, CommonStatus, Erasure, Health, InventoryEntry, Object, PendingChange, Provenance,
    ResourceId, ResourceState, keys,
};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::selection::Binding;
use crate::{
    action::{Action, Write},
    address::Address,
    facts::Facts,
};

/// What to write next, and how the claim stands until then.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// Writes that are independent of each other.
    pub actions: Vec<Action>,
    /// The claim's resources. See [`Plan::must_be_stored_first`].
    pub inventory: Vec<InventoryEntry>,
    /// The claim's verdict.
    pub health: Health,
    /// The status fields that the composition writes, or `None` to keep the stored ones.
    pub status: Option<Map<String, Value>>,
    /// The children's deferred changes, and the edits that the claim itself still needs.
    pub pending: Vec<PendingChange>,
    /// The changes that wait for approval.
    pub held_erasures: Vec<Erasure>,
    /// What the resources are made from.
    pub accepted_spec: Option<AcceptedSpec>,
    /// Where the resources have come from.
    pub provenance: Provenance,
    /// What each resource that rendered should be, whether or not it is written now.
    pub desired: Vec<(ResourceId, Value)>,
    /// Whether the claim waits on something that no watch will announce.
    pub needs_retry: bool,
    /// Whether a deleted claim has nothing left, so that its finalizer may go.
    pub finished: bool,
    /// What the steps of the pipeline have warned of.
    pub warnings: Vec<String>,
    /// How soon a function wants to run again.
    pub ttl: Option<Duration>,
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
            held_erasures: stored.held_erasures.clone(),
            accepted_spec: stored.accepted_spec.clone(),
            provenance: stored.provenance.clone(),
            desired: Vec::new(),
            needs_retry: false,
            finished: false,
            warnings: Vec::new(),
            ttl: None,
        }
    }

    /// Whether no data is at stake, and each child could be found again by its kind and mark in the claim's namespace.
    pub fn holds_nothing(&self, claim: &Object, facts: &Facts) -> bool {
        let is_plain = |entry: &InventoryEntry| {
            let is_at_home = entry.name.is_none() || entry.namespace.as_deref() == claim.namespace();
            is_at_home
                && !entry.stateful
                && !entry.protected
                && facts.profile(&entry.type_ref).traits.grows_only.is_empty()
        };
        // Only a plan that has rendered puts the kinds into the claim's annotation.
        self.status.is_some()
            && claim.namespace().is_some()
            && self.accepted_spec.is_none()
            && self.inventory.iter().all(is_plain)
    }

    /// Whether the inventory must be stored before the actions are carried out, so that a crash loses track of nothing:
    /// a child that is created must be named, as must what outlives its object, and a store that is deleted must not
    /// seem to have vanished. A Job must be known to have finished before it can go, and an edit to have been accepted
    /// before the next one undoes it.
    ///
    /// A new claim that holds nothing is spared naming its children, since a pass that finds no inventory searches.
    pub fn must_be_stored_first(&self, claim: &Object, facts: &Facts) -> bool {
        if self.actions.is_empty() {
            return false;
        }
        let stored = ClaimStatus::of(claim);
        let can_be_searched_for = stored.resources.is_empty() && self.holds_nothing(claim, facts);
        let may_exist = stored.resources.iter().filter(|entry| entry.state != ResourceState::Deleting);
        let recorded: BTreeMap<Address, &InventoryEntry> =
            may_exist.filter_map(|entry| Some((Address::recorded_in(entry)?, entry))).collect();
        self.actions.iter().any(|action| match (&action.write, recorded.get(&action.address)) {
            (Write::Create(_), entry) => entry.is_none() && !can_be_searched_for,
            (Write::Release(object, _), entry) if object.is_deleting() => {
                let now = self.inventory.iter().find(|now| now.uid.as_deref() == Some(object.uid()));
                now.is_some_and(|now| now.external_name.as_ref() != entry.and_then(|it| it.external_name.as_ref()))
            }
            (Write::Update(child, _), entry) => {
                let has_finished = |entry: &InventoryEntry| entry.finished && entry.uid.as_deref() == Some(child.uid());
                self.accepted_spec != stored.accepted_spec
                    || !entry.is_some_and(|it| has_finished(it))
                        && child.kind() == "Job"
                        && self.inventory.iter().any(has_finished)
            }
            (Write::Delete(..), Some(entry)) => entry.stateful || entry.external_name.is_some(),
            _ => false,
        })
    }

    /// The merge patch by which a restored claim finds its composition and children, and by which deletion waits.
    pub fn metadata_patch(&self, claim: &Object, binding: Option<&Binding>, facts: &Facts) -> Option<Value> {
        if claim.is_paused() || claim.is_deleting() {
            return None;
        }
        let mut annotations =
            Map::from_iter(binding.map(|it| (keys::BINDING.to_owned(), json!(it).to_string().into())));
        // A plan that did not render has not looked for every child either.
        if self.status.is_some() {
            let kinds = self.inventory.iter().map(|entry| &entry.type_ref);
            let served = kinds.filter(|kind| facts.is_served(kind));
            let names: BTreeSet<String> = served.map(|kind| format!("{}/{}", kind.api_version, kind.kind)).collect();
            annotations.insert(keys::CHILD_KINDS.to_owned(), Vec::from_iter(names).join(",").into());
        }
        annotations.retain(|key, value| claim.annotation(key) != value.as_str());
        (!claim.has_finalizer(keys::CLAIM_FINALIZER) || !annotations.is_empty()).then(|| {
            json!({"metadata": {"annotations": annotations, "finalizers": claim.finalizers_with(keys::CLAIM_FINALIZER)}})
        })
    }

    /// The claim's whole status. Without a `binding`, the stored composition and revision stay.
    pub fn status_of(&self, claim: &Object, binding: Option<&Binding>, now: Timestamp) -> Value {
        let stored = ClaimStatus::of(claim);
        let ours = ClaimStatus {
            common: CommonStatus::derive(claim, &self.health, now),
            composition: binding.map_or(stored.composition, |binding| Some(binding.composition.clone())),
            revision: binding.map_or(stored.revision, |binding| binding.revision.clone()),
            resources: self.inventory.clone(),
            pending: self.pending.clone(),
            held_erasures: self.held_erasures.clone(),
            accepted_spec: self.accepted_spec.clone(),
            claim_history: stored.claim_history,
            provenance: self.provenance.clone(),
        };
        let mut fields = self.status.as_ref().or(claim["status"].as_object()).cloned().unwrap_or_default();
        fields.retain(|field, _| !ClaimStatus::FIELDS.contains(&field.as_str()));
        if let Value::Object(ours) = json!(ours) {
            fields.extend(ours);
        }
        fields.into()
    }
}
