//! Sums a claim's resources up into a plan.

use corbel_api::{Cause, Health, InventoryEntry, PendingChange, Reason, ResourceId, ResourceState, naming::truncate};
use serde::Deserialize;
use serde_json::Value;

use super::{body::release_patch, children::Child, claim::Claim, plan::Plan};
use crate::{
    action::{Action, Write},
    address::{Address, inventory_entry},
    secrets::{CONNECTION_SECRET, SEED_SECRET},
};

#[derive(Default)]
pub(super) struct Report {
    pub(super) actions: Vec<Action>,
    pub(super) desired: Vec<(ResourceId, Value)>,
    pub(super) needs_retry: bool,
    inventory: Vec<InventoryEntry>,
    pub(super) pending: Vec<PendingChange>,
    /// The most telling verdict so far, and its rank.
    cause: Option<(u8, Health)>,
}

impl Report {
    pub(super) fn write(&mut self, resource: &ResourceId, address: &Address, write: Write) {
        self.actions.push(Action::new(resource.clone(), address, write));
    }

    /// Plans to release `child` if `now`. Returns the refusal, if this pass has tried that already.
    pub(super) fn release(&mut self, claim: &Claim<'_>, child: &Child, now: bool) -> Option<Health> {
        let refusal = claim.pass.facts.refused.get(&child.address).cloned();
        self.needs_retry |= refusal.is_some();
        if now && refusal.is_none() {
            self.write(&child.id, &child.address, Write::Release(child.object.clone(), release_patch(&child.object)));
        }
        refusal
    }

    /// Adds one resource. Of equally telling verdicts the first wins, which is the one that the others wait for.
    pub(super) fn add(&mut self, mut entry: InventoryEntry, health: Health, child: Option<&Child>) {
        let id = entry.id();
        entry.message = truncate(health.message(), InventoryEntry::MESSAGE_LIMIT).to_owned();
        let rank = match (&health, entry.state) {
            (Health::Ready, _) => 0,
            (Health::Stalled { .. }, _) => 5,
            (Health::Retrying { .. }, _) => 4,
            (_, ResourceState::Waiting) => 1,
            (_, ResourceState::Deleting) => 2,
            _ => 3,
        };
        if rank > self.cause.as_ref().map_or(0, |(rank, _)| *rank) {
            self.cause = Some((rank, health.map_message(|message| format!("{}: {message}", label(&id)))));
        }
        let pending =
            child.and_then(|child| Vec::<PendingChange>::deserialize(&child.object["status"]["pending"]).ok());
        self.pending.extend(pending.into_iter().flatten().map(|mut change| {
            change.resource = Some(change.resource.map_or_else(|| id.to_string(), |inner| format!("{id}/{inner}")));
            change
        }));
        self.inventory.push(entry);
    }

    pub(super) fn add_child(&mut self, claim: &Claim<'_>, child: &Child, state: ResourceState, health: Health) {
        let mut entry = inventory_entry(&child.id, &child.address.type_ref, Some(&child.address), state);
        entry.uid = Some(child.object.uid().to_owned());
        entry.stateful = child.stateful;
        entry.cause = (*health.reason() == Reason::Pruning).then_some(Cause::OtherWrites);
        entry.protected = child.was_protected(claim);
        entry.finished = claim.recorded(&child.address).is_some_and(|it| it.finished && it.uid == entry.uid);
        entry.external_name = child.external_name().filter(|_| entry.stateful || entry.protected);
        self.add(entry, health, Some(child));
    }

    pub(super) fn finish(self, claim: &Claim<'_>) -> Plan {
        Plan {
            actions: self.actions,
            inventory: self.inventory,
            health: self.cause.map_or(Health::Ready, |(_, health)| health),
            status: None,
            pending: self.pending,
            held_erasures: Vec::new(),
            accepted_spec: claim.stored.accepted_spec.clone(),
            provenance: claim.stored.provenance.clone(),
            desired: self.desired,
            needs_retry: self.needs_retry,
            finished: false,
            warnings: Vec::new(),
            ttl: None,
        }
    }
}

fn label(id: &ResourceId) -> String {
    match id.name.as_str() {
        CONNECTION_SECRET => "connection Secret".to_owned(),
        SEED_SECRET => "seed Secret".to_owned(),
        _ => id.to_string(),
    }
}
