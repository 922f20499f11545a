//! What becomes of each child when its claim lets go.

use std::collections::BTreeSet;

use corbel_api::{Expiry, Health, InventoryEntry, LeftAs, OnClaimDeletion, Reason};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::record::address_of;
use crate::{
    address::Address,
    native::{
        children::{Child, Children},
        claim::Claim,
    },
    readiness::deletion_health,
    secrets::CONNECTION_SECRET,
};

const PASSING_FAULT: SignedDuration = SignedDuration::from_mins(1);

/// How a claim lets go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Parting {
    /// Everything runs on.
    HandOver,
    /// The data runs on, with what it needs.
    Orphan,
    /// The data can be had back for a while.
    Retain,
    /// Nothing is kept.
    Discard,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It is left running, and never expires.
    Release,
    /// It is left running until the retention ends.
    Keep,
    /// Its object is deleted, and its provider keeps the resource until the retention ends.
    Close,
    /// It is deleted, and may leave a snapshot.
    Delete,
}

impl Fate {
    pub(crate) fn spares_object(self) -> bool {
        matches!(self, Self::Release | Self::Keep)
    }
}

/// Each child that is the claim's to let go, with its fate.
pub(crate) fn decide<'a>(claim: &Claim<'_>, children: &'a Children, parting: Parting) -> Vec<(&'a Child, Fate)> {
    let record = claim.own_record();
    let own: Vec<&Child> = children.all.iter().filter(|child| !child.is_set_aside).collect();
    let listed = |child: &Child| record?.spec.resources.iter().rev().find(|item| item.uid == child.object.uid());
    // A namespace may have taken the object that knew what the data depends on.
    let has_store_without_object = |state: LeftAs| {
        let mut items = record.iter().flat_map(|it| it.offered());
        items.any(|item| item.stateful && item.state == state && children.at(&address_of(item)).is_none())
    };
    // One that lives inside another is not lost with its object, which a deletion whose reply was lost may have taken.
    let is_inside = |entry: &InventoryEntry| {
        let mut items = record.iter().flat_map(|it| &it.spec.resources);
        items.any(|item| item.state == LeftAs::Inside && entry.uid.as_ref() == Some(&item.uid))
    };
    let has_lost_a_store = vanished(claim, children).any(|entry| entry.stateful && !is_inside(entry))
        || has_store_without_object(LeftAs::Running);
    // A store that is closed goes before what it depends on, and cannot be deleted by this claim any longer.
    let has_closed_a_store = has_store_without_object(LeftAs::Closed);
    let is_listed_to_stay =
        |child: &Child| listed(child).is_some_and(|item| matches!(item.state, LeftAs::Running | LeftAs::Closed));
    let serves_closed_store = |child: &Child| has_closed_a_store && is_listed_to_stay(child);
    let served_lost_store =
        |child: &Child| has_lost_a_store && (child.was_protected(claim) || is_listed_to_stay(child));
    // The application may still be at work on a store whose deletion is called off.
    let is_called_off = own.iter().any(|child| child.stateful && child.is_leaving() && child.obeys_orders(claim))
        || claim.pass.claim.reason("Stalled") == Some(Reason::DeletionProtected);

    let runs_on = |child: &Child| {
        let was_released = child.is_left_running() && listed(child).is_none_or(|it| it.expiry == Some(Expiry::Never));
        was_released
            || child.was_held(claim)
            || is_unfound(claim, child)
            || match parting {
                Parting::HandOver => true,
                Parting::Orphan if child.id.name == CONNECTION_SECRET => is_called_off || listed(child).is_some(),
                Parting::Orphan => child.stateful || served_lost_store(child) || is_stuck(claim, child),
                Parting::Retain | Parting::Discard => false,
            }
    };
    let running = needed_by(&own, |_| true, runs_on);
    let leaves_copy = |child: &Child| {
        child.stateful && (child.profile.kit == Some(OnClaimDeletion::Snapshot) || child.is_nested(claim))
    };
    let retains = parting == Parting::Retain;
    let is_kept = |child: &Child| {
        let stays = matches!(child.profile.kit, None | Some(OnClaimDeletion::Keep)) && !child.is_nested(claim);
        child.is_left_running()
            || serves_earlier_data(claim, child)
            || serves_closed_store(child)
            || retains && (child.stateful && stays && !child.is_inside() || served_lost_store(child))
    };
    let kept = needed_by(&own, |_| true, is_kept);
    let is_irreplaceable = |child: &Child| !child.stateful && !child.is_inside() && !child.is_replaceable();
    let for_copies = needed_by(&own, is_irreplaceable, |child| retains && leaves_copy(child));

    let fate = |child: &Child| match child.object.uid() {
        _ if is_past_recall(child) => Fate::Delete,
        uid if running.contains(uid) => Fate::Release,
        uid if !kept.contains(uid) && (leaves_copy(child) || !for_copies.contains(uid)) => Fate::Delete,
        _ if child.profile.kit.is_some() && !child.is_left_running() => Fate::Close,
        _ => Fate::Keep,
    };
    own.iter().map(|child| (*child, fate(child))).collect()
}

/// The UIDs of the roots, and of those that they depend on, as far as `follows` allows.
pub(crate) fn needed_by<'a>(
    children: &[&'a Child],
    follows: impl Fn(&Child) -> bool,
    is_root: impl Fn(&Child) -> bool,
) -> BTreeSet<&'a str> {
    let mut found: Vec<&Child> = children.iter().copied().filter(|child| is_root(child)).collect();
    let (mut uids, mut names) = (BTreeSet::new(), BTreeSet::new());
    while let Some(child) = found.pop() {
        uids.insert(child.object.uid());
        for name in child.depends_on.iter().filter(|name| names.insert(*name)) {
            found.extend(children.iter().filter(|other| other.id.name == *name && follows(other)));
        }
    }
    uids
}

/// The stored entries whose objects are gone, though the claim has not deleted them.
pub(crate) fn vanished<'a>(claim: &'a Claim<'_>, children: &'a Children) -> impl Iterator<Item = &'a InventoryEntry> {
    let unseen = claim.stored.resources.iter().filter_map(Address::recorded_in).filter(|at| children.at(at).is_none());
    unseen.filter_map(|address| claim.missed(&address))
}

/// Whether the cloud is deleting the store already. Its provider must then stay to record the snapshot.
fn is_past_recall(child: &Child) -> bool {
    child.profile.kit == Some(OnClaimDeletion::Snapshot)
        && child.is_leaving()
        && !child.is_left_running()
        && child.object.reason("Reconciling") == Some(Reason::Deleting)
}

/// Whether a provider has given up deleting the child, or has failed at it for longer than a passing fault lasts.
fn is_stuck(claim: &Claim<'_>, child: &Child) -> bool {
    let is_lasting = |synced: &Value| {
        let since = synced["lastTransitionTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        synced["status"] == "False" && since.is_some_and(|since| claim.pass.now.duration_since(since) >= PASSING_FAULT)
    };
    child.profile.kit.is_some()
        && child.is_leaving()
        && (matches!(deletion_health(&child.object), Health::Stalled { .. })
            || child.object.condition("Synced").is_some_and(is_lasting))
}

/// A store that its new object has not found may be somewhere else, where deleting the object would not reach it.
fn is_unfound(claim: &Claim<'_>, child: &Child) -> bool {
    let had_one = claim.missed(&child.address).is_some_and(|entry| entry.stateful && entry.external_name.is_some());
    had_one && !child.is_provisioned() && !child.is_leaving()
}

/// A claim that started empty shares such things as a role with the data that it did not want.
pub(crate) fn serves_earlier_data(claim: &Claim<'_>, child: &Child) -> bool {
    !child.stateful
        && claim.untaken().any(|(record, item)| {
            matches!(item.state, LeftAs::Running | LeftAs::Closed)
                && record.offers_data()
                && address_of(item) == child.address
        })
}
