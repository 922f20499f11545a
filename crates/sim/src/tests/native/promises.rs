//! Promises 1 to 4, as checks of each write and of the end state. What holds data, and what needs what, is known
//! here from the compositions, not from the planner's own marks.

use std::collections::BTreeSet;

use corbel_api::{ClaimStatus, InventoryEntry, LeftAs, Object, Reason, RecordPhase, ResourceState, keys};
use corbel_plan::{Action, Address, Aside, CONNECTION_SECRET, Write, native::Plan};

use super::{
    Version,
    model::Model,
    provider::{address_of, spec_of},
};

fn resource(object: &Object) -> &str {
    object.annotation(keys::RESOURCE_NAME).unwrap_or_default()
}

fn holds_data(object: &Object) -> bool {
    is_store(object.kind()) || resource(object) == "copy"
}

fn is_store(kind: &str) -> bool {
    matches!(kind, "DBInstance" | "Database")
}

fn keeps_nothing(claim: &Object) -> bool {
    claim["spec"]["retainFor"] == "0s" && claim["spec"]["deletionPolicy"] == "Delete"
}

fn needs(dependent: &Object, other: &Object) -> bool {
    match other.kind() {
        "DBSubnetGroup" => is_store(dependent.kind()) || resource(dependent) == "named",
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

impl Model {
    fn children(&self) -> impl Iterator<Item = Object> {
        self.objects().into_iter().filter(is_ours)
    }

    /// Panics if this write, which is about to be made, breaks a promise.
    pub(super) fn judge(&mut self, claim: &Object, version: &Version, plan: &Plan, action: &Action) {
        let (address, name) = (&action.address, action.resource.name.as_str());
        let current = self.api.get(address).cloned();
        let is_held_data = |entry: &InventoryEntry| entry.state == ResourceState::Held && entry.resource != "link";
        let is_holding = !claim.is_deleting() && plan.inventory.iter().any(is_held_data);
        if matches!(action.write, Write::Create(_) | Write::Update(..) | Write::Repair(..)) {
            assert_ne!(Some(name), version.unrendered, "no data lost: {address} is written, but did not render");
            assert!(!is_holding || name != CONNECTION_SECRET, "no data lost: the Secret moves while data is held");
        }
        let child = match (&action.write, current) {
            (Write::Aside(_), None) => return,
            (Write::Aside(_), Some(other)) if ["RetainedClaim", "Box"].contains(&other.kind()) => return,
            (Write::Create(_), Some(_)) => return,
            (Write::Create(body), None) => return self.judge_creation(&body.clone().into(), is_holding),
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
        let claim = self.claim().unwrap();
        let stored = ClaimStatus::of(&claim).resources;
        let is_recorded = stored.iter().filter_map(Address::recorded_in).any(|it| it == Address::of(new));
        // A claim without an inventory searches for the kinds that it has noted.
        let is_searched_for = stored.is_empty()
            && !holds_data(new)
            && claim.has_finalizer(keys::CLAIM_FINALIZER)
            && claim.annotation(keys::CHILD_KINDS).is_some_and(|kinds| kinds.contains(new.kind()));
        assert!(is_recorded || is_searched_for, "exactly once: {new:?} is created before it is recorded");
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

        let is_listed = self.listed(claim, child).is_some();
        if is_approved || keeps_nothing(claim) {
            self.precious.remove(&Address::of(child));
        }
        assert!(
            is_listed || !self.precious.contains_key(&Address::of(child)),
            "no data lost: {child:?} is in no record"
        );

        // What is closed stays, so its order does not matter.
        let is_closed = self.listed(claim, child) == Some(LeftAs::Closed);
        let stays = |other: &Object| other.is_released() && other.is_deleting();
        let dependent = self.children().find(|other| needs(other, child) && !stays(other) && !is_closed);
        assert!(dependent.is_none(), "deletion in order: {child:?} goes before {dependent:?}");
        self.doomed.insert(child.uid().to_owned());
    }

    fn listed(&self, claim: &Object, child: &Object) -> Option<LeftAs> {
        let own = self.records().into_iter().map(|it| spec_of(&it)).filter(|spec| spec.claim.uid == claim.uid());
        let mut items = own.flat_map(|spec| spec.resources);
        items.find(|item| item.uid == child.uid()).map(|item| item.state)
    }

    fn judge_release(&mut self, claim: &Object, child: &Object) {
        let has_successor = self.old_claim().is_some_and(|other| !other.is_deleting());
        if claim.is_deleting() || claim.annotation(keys::MOVED_TO).is_some() && has_successor {
            assert_eq!(
                self.listed(claim, child),
                Some(LeftAs::Running),
                "nothing leaks: {child:?} is released with no record"
            );
        } else {
            let serves_a_record = self
                .records()
                .iter()
                .any(|record| spec_of(record).resources.iter().any(|it| address_of(it) == Address::of(child)));
            assert!(
                child.is_deleting() && !self.is_namespace_deleted || serves_a_record,
                "nothing leaks: {child:?} is released unasked"
            );
            self.released.insert(Address::of(child));
        }
    }

    /// Panics if a write of the controller of records comes before its time, or hits what a claim is using.
    pub(super) fn judge_expiry(&mut self, record: &Object, action: &Action) {
        let spec = spec_of(record);
        match &action.write {
            Write::Aside(Aside::Patch(_, patch))
                if spec.phase != RecordPhase::Expiring && patch["spec"]["phase"] == "Expiring" =>
            {
                assert!(spec.until.is_some_and(|until| until <= self.now), "no data lost: {record:?} expires early");
                let is_in_use = |address: &Address| self.api.get(address).is_some_and(|it| !it.is_released());
                let given_up: Vec<Address> =
                    spec.resources.iter().map(address_of).filter(|at| !is_in_use(at)).collect();
                self.precious.retain(|address, _| !given_up.contains(address));
            }
            Write::Aside(Aside::Delete(object)) if object.kind() != "RetainedClaim" => {
                assert!(
                    spec.phase == RecordPhase::Expiring && object.is_released(),
                    "no data lost: {object:?} expires"
                );
            }
            _ => {}
        }
    }

    /// The claim is Ready, so an application writes to its stores.
    pub(super) fn use_data(&mut self, plan: &Plan) {
        for address in plan.inventory.iter().filter(|it| is_store(&it.type_ref.kind)).filter_map(Address::recorded_in) {
            // The caches may show a child that is gone.
            let Some(&data) = self.cloud.get(&address) else { continue };
            let had = *self.precious.entry(address.clone()).or_insert(data);
            assert_eq!(had, data, "no data lost: the claim is Ready on other data than {address} had");
        }
    }

    /// Returns the data of a new store.
    pub(super) fn create_empty(&mut self, address: &Address) -> u32 {
        assert!(!self.precious.contains_key(address), "no data lost: {address} is created again, empty");
        let approved = self.claim().and_then(|claim| claim.annotation(keys::APPROVE_DELETION).map(String::from));
        let items = self.records().into_iter().map(|it| spec_of(&it)).flat_map(|spec| spec.resources);
        for given_up in items.filter(|item| Some(&item.uid) == approved.as_ref()) {
            self.precious.remove(&address_of(&given_up));
        }
        // An object that is still there was held until its deletion was approved.
        let left = self
            .precious
            .keys()
            .find(|other| self.api.get(other).is_none())
            .filter(|_| is_store(&address.type_ref.kind));
        assert!(left.is_none(), "exactly once: {address} is created beside {left:?}");
        self.api.created += 1;
        self.api.created
    }

    pub(super) fn judge_data(&self) {
        for (address, data) in &self.precious {
            let exists = self.cloud.values().chain(self.copies.values()).any(|held| held == data);
            assert!(exists, "no data lost: that of {address} is gone");
        }
    }

    /// The compositions know three databases, one of them under two names, and one network.
    pub(super) fn judge_cloud(&self) {
        let count = |kind: &str| self.cloud.keys().filter(|address| address.type_ref.kind == kind).count();
        let stores = self.cloud.keys().filter(|address| address.key.name.contains("store")).count();
        let is_once =
            stores <= 1 && count("DBInstance") - stores <= 1 && count("Database") <= 1 && count("DBSubnetGroup") <= 1;
        assert!(is_once, "exactly once: the cloud has {:?}", self.cloud);
    }

    pub(super) fn assert_inventory_is_whole(&self) {
        let Some(claim) = self.claim() else { return };
        // A claim that may write nothing keeps the inventory that it has.
        if claim.reason("Ready") == Some(Reason::LeftBehind) {
            return;
        }
        let recorded: BTreeSet<Address> =
            ClaimStatus::of(&claim).resources.iter().filter_map(Address::recorded_in).collect();
        for child in self.children().filter(|child| !child.is_released()) {
            assert!(recorded.contains(&Address::of(&child)), "exactly once: {child:?} is not in the inventory");
        }
    }

    pub(super) fn assert_only_released_is_left(&self) {
        assert_eq!(self.claim(), None, "deletion finishes");
        assert!(!self.is_namespace_deleted, "deletion finishes: the namespace stays");
        for child in self.children() {
            assert!(child.is_released(), "nothing leaks: {child:?} is left");
        }
        let items: Vec<_> = self.records().into_iter().map(|it| spec_of(&it)).flat_map(|spec| spec.resources).collect();
        for address in self.cloud.keys().filter(|address| !self.released.contains(address)) {
            assert!(items.iter().any(|item| address_of(item) == *address), "nothing leaks: no record has {address}");
        }
        for (address, data) in &self.precious {
            let has_it = |item: &&corbel_api::Leftover| {
                item.is_offered()
                    && item.copy.as_ref().map_or(self.cloud.get(address), |copy| self.copies.get(copy)) == Some(data)
            };
            assert!(
                items.iter().filter(has_it).any(|item| address_of(item) == *address),
                "no data lost: no record offers {address}"
            );
        }
    }

    /// After every retention has ended, only snapshots are left, and what was released for good.
    pub(super) fn assert_all_has_expired(&self) {
        for spec in self.records().into_iter().map(|it| spec_of(&it)) {
            assert!(spec.until.is_none() || spec.phase == RecordPhase::Ended, "expiry finishes: {spec:#?}");
        }
    }
}
