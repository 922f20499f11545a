//! Children that have left the composition's output, but whose deletion could cost data.

use std::collections::BTreeSet;

use corbel_api::{ClaimStatus, Health, InventoryEntry, Reason, ResourceId, Start, keys};

use super::{
    children::{Child, Children},
    claim::Claim,
    render::Desired,
    retention::fates::{needed_by, vanished},
};
use crate::{
    address::Address,
    safeguards,
    secrets::{CONNECTION_SECRET, SEED_SECRET},
};

pub(super) struct Holds<'a> {
    /// Those that hold data.
    stores: Vec<&'a Child>,
    /// The stores whose objects someone has deleted, and that live on outside the cluster.
    pub(super) lost: Vec<&'a InventoryEntry>,
    /// Those that a store which stays was last written with, such as its key.
    supports: Vec<&'a Child>,
    /// The UIDs of the stores that stay, and of all that they depend on.
    needed: BTreeSet<&'a str>,
}

impl<'a> Holds<'a> {
    pub(super) fn of(
        claim: &'a Claim<'_>,
        children: &'a Children,
        dropped: &[&'a Child],
        resources: &[Desired<'_>],
    ) -> Self {
        // What an object stands for outlives it if someone else has deleted it.
        let lives_on = |child: &Child| {
            !child.is_leaving()
                || child.external_name().is_some()
                    && (child.is_left_running() || claim.missed(&child.address).is_some())
        };
        // It was made to find a store under a wrong `movedFrom`, and has found none.
        let was_only_sought = |child: &Child| {
            let has_found = match child.is_nested(claim) {
                true => ClaimStatus::of(&child.object).resources.iter().any(|entry| entry.external_name.is_some()),
                false => child.external_name().is_some(),
            };
            child.is_superseded && child.obeys_orders(claim) && Start::of(&child.object).must_exist && !has_found
        };
        let is_at_stake = |it: &&Child| lives_on(it) && !was_only_sought(it) && !claim.approves(it.object.uid());
        let candidates = dropped.iter().copied().filter(is_at_stake);
        let (stores, mut supports): (Vec<&Child>, Vec<&Child>) = candidates.partition(|child| child.stateful);
        // An object that only holds what its template says may give way to another of the same resource.
        let has_successor = |child: &Child| {
            child.profile.traits.stateful == Some(false)
                && !child.profile.manages(&child.object)
                && resources.iter().any(|desired| desired.resource.id.name == child.id.name)
        };
        supports
            .retain(|it| !it.is_replaceable() && !it.is_superseded && it.id.name != SEED_SECRET && !has_successor(it));
        let mut needed = BTreeSet::new();
        if !supports.is_empty() {
            let gone: BTreeSet<&str> = dropped.iter().map(|child| child.object.uid()).collect();
            let own: Vec<&Child> = children.all.iter().filter(|child| !child.is_set_aside).collect();
            needed = needed_by(&own, |_| true, |child| child.stateful && !gone.contains(child.object.uid()));
            supports.retain(|child| needed.contains(child.object.uid()));
        }
        let is_wanted = |entry: &InventoryEntry| {
            resources.iter().any(|desired| match &desired.address {
                None => desired.resource.id.name == entry.resource,
                address => *address == Address::recorded_in(entry),
            })
        };
        let lost = vanished(claim, children).filter(|it| it.stateful && it.external_name.is_some() && !is_wanted(it));
        Self { stores, lost: lost.collect(), supports, needed }
    }

    /// The held resource for whose sake another is not written.
    pub(super) fn blocking(&self, desired: &Desired<'_>) -> Option<ResourceId> {
        let store = || self.stores.first().map(|child| child.id.clone()).or(self.lost.first().map(|entry| entry.id()));
        match desired.child {
            // The old data may be what the application should keep using, so nothing moves to its successor yet.
            _ if desired.resource.id.name == CONNECTION_SECRET => store(),
            None if desired.stateful => store(),
            // An update would erase the only record that the store needs it.
            Some(child) if self.needed.contains(child.object.uid()) => self.supports.first().map(|it| it.id.clone()),
            _ => None,
        }
    }

    pub(super) fn verdict_on_lost(entry: &InventoryEntry) -> Health {
        let [name, uid] = [&entry.external_name, &entry.uid].map(|text| text.as_deref().unwrap_or_default());
        let message = format!(
            "{name} holds data, has lost its object and is no longer in the composition's output; put it back, or \
             annotate the claim with {}={uid} to forget it and leave it running",
            keys::APPROVE_DELETION,
        );
        Health::stalled(Reason::DeletionHeld, message)
    }

    /// What to say of a dropped child, if it is held.
    pub(super) fn verdict_on(&self, child: &Child) -> Option<Health> {
        let is_it = |other: &&Child| other.address == child.address;
        let why = match (self.stores.iter().any(is_it), child.is_superseded) {
            (true, true) => "holds data that this claim had before spec.movedFrom was set; copy what you need, and",
            (true, false) => safeguards::HOLDS_DATA,
            _ if self.supports.iter().any(is_it) => {
                "is needed by a resource that holds data, and is no longer in the composition's output; put it back, or"
            }
            _ => return None,
        };
        Some(safeguards::held(&child.address, child.object.uid(), why, "claim"))
    }
}
