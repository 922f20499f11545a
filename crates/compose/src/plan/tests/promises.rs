//! Promises 1 to 4, as checks of each write and of the end state. What holds data, and what needs what, is known
//! here from the compositions, not from the planner's own marks.

use std::collections::BTreeSet;

use corbel_api::{ClaimStatus, Object, ResourceState, keys};

use super::{
    Version,
    cluster::{Cluster, view},
};
use crate::{Action, Address, CONNECTION_SECRET, Plan, Write};

fn resource(object: &Object) -> &str {
    object.annotation(keys::RESOURCE_NAME).unwrap_or_default()
}

fn holds_data(object: &Object) -> bool {
    object.kind() == "DBInstance" || resource(object) == "copy"
}

fn needs(dependent: &Object, other: &Object) -> bool {
    match other.kind() {
        "DBSubnetGroup" => dependent.kind() == "DBInstance" || resource(dependent) == "named",
        _ => resource(other) == "database" && resource(dependent) == "app",
    }
}

fn is_ours(object: &Object) -> bool {
    object.label(keys::CLAIM_ID).is_some()
}

fn held(claim: &Object) -> Vec<String> {
    let entries = ClaimStatus::of(claim).resources.into_iter();
    entries.filter(|entry| entry.state == ResourceState::Held).filter_map(|entry| entry.uid).collect()
}

impl Cluster {
    fn children(&self) -> impl Iterator<Item = Object> {
        self.objects.values().map(view).filter(is_ours)
    }

    /// Panics if this write, which is about to be made, breaks a promise.
    pub(super) fn judge(&mut self, claim: &Object, version: &Version, plan: &Plan, action: &Action) {
        let (address, name) = (&action.address, action.resource.name.as_str());
        let current = self.objects.get(address).map(view);
        let is_holding = !claim.is_deleting() && plan.inventory.iter().any(|it| it.state == ResourceState::Held);
        if matches!(action.write, Write::Create(_) | Write::Update(..) | Write::Repair(..)) {
            assert_ne!(Some(name), version.unrendered, "no data lost: {address} is written, but did not render");
            assert!(!is_holding || name != CONNECTION_SECRET, "no data lost: the Secret moves while data is held");
        }
        let child = match (&action.write, current) {
            (Write::Create(_), Some(_)) => return,
            (Write::Create(body), None) => return self.judge_creation(&view(body), is_holding),
            (_, current) => current.unwrap(),
        };
        assert!(is_ours(&child), "only what is ours: {address} is written");
        match action.write {
            Write::Delete(..) => self.judge_deletion(claim, version, &child),
            Write::Release(..) => self.judge_release(claim, &child),
            _ => {}
        }
    }

    fn judge_creation(&self, new: &Object, is_holding: bool) {
        assert!(!is_holding || !holds_data(new), "no data lost: {new:?} is created while data is held");
        let stored = ClaimStatus::of(&view(self.claim.as_ref().unwrap())).resources;
        let is_recorded = stored.iter().filter_map(Address::recorded_in).any(|it| it == Address::of(new));
        assert!(is_recorded, "exactly once: {new:?} is created before it is recorded");
        let key = |object: &Object| object.annotation(keys::RESOURCE_KEY).map(str::to_owned);
        let twin = self.children().find(|other| resource(other) == resource(new) && key(other) == key(new));
        assert!(twin.is_none(), "exactly once: {new:?} is created beside {twin:?}");
    }

    fn judge_deletion(&mut self, claim: &Object, version: &Version, child: &Object) {
        let is_approved = claim.annotation(keys::APPROVE_DELETION) == Some(child.uid());
        let is_deprovisioning = claim.is_deleting()
            && claim["spec"]["deletionPolicy"] == "Delete"
            && !self.is_crd_deleted
            && !held(claim).iter().any(|uid| uid == child.uid());
        assert!(!holds_data(child) || is_approved || is_deprovisioning, "no data lost: {child:?} is deleted");
        let is_complete = version.program.is_ok() && version.unrendered.is_none();
        assert!(claim.is_deleting() || is_complete, "no data lost: {child:?} is pruned by an incomplete pass");

        let dependent =
            self.children().find(|other| needs(other, child) && !(other.is_released() && other.is_deleting()));
        assert!(dependent.is_none(), "deletion in order: {child:?} goes before {dependent:?}");
        self.doomed.insert(child.uid().to_owned());
    }

    fn judge_release(&mut self, claim: &Object, child: &Object) {
        let is_meant = if claim.is_deleting() {
            claim["spec"]["deletionPolicy"] == "Orphan"
                || self.is_crd_deleted
                || !held(claim).is_empty()
                || self.seen.values().any(|other| view(other).is_released())
        } else {
            child.is_deleting() && !self.is_namespace_deleted
        };
        assert!(is_meant, "nothing leaks: {child:?} is released unasked");
        self.released.insert(Address::of(child));
    }

    /// The compositions know two databases, one of them under two names, and one network.
    pub(super) fn judge_cloud(&self) {
        let count = |kind: &str| self.cloud.iter().filter(|address| address.type_ref.kind == kind).count();
        let stores = self.cloud.iter().filter(|address| address.key.name.contains("store")).count();
        let is_once = stores <= 1 && count("DBInstance") - stores <= 1 && count("DBSubnetGroup") <= 1;
        assert!(is_once, "exactly once: the cloud has {:?}", self.cloud);
    }

    pub(super) fn assert_inventory_is_whole(&self) {
        let Some(claim) = self.claim.as_ref().map(view) else { return };
        let recorded: BTreeSet<Address> =
            ClaimStatus::of(&claim).resources.iter().filter_map(Address::recorded_in).collect();
        for child in self.children().filter(|child| !child.is_released()) {
            assert!(recorded.contains(&Address::of(&child)), "exactly once: {child:?} is not in the inventory");
        }
    }

    pub(super) fn assert_only_released_is_left(&self) {
        assert_eq!(self.claim, None, "deletion finishes");
        assert!(!self.is_namespace_deleted, "deletion finishes: the namespace stays");
        for child in self.children() {
            assert!(child.is_released(), "nothing leaks: {child:?} is left");
        }
        assert!(self.cloud.is_subset(&self.released), "nothing leaks: the cloud has {:?}", self.cloud);
    }
}
