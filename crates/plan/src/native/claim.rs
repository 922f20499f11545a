//! What every step of a pass reads from its claim.

use std::{cell::Cell, collections::BTreeMap, time::Duration};

use corbel_api::{
    ClaimSpec, ClaimStatus, DeletionPolicy, Health, InventoryEntry, Leftover, ObjectKey, Reason, ResourceId,
    ResourceSpec, ResourceState, Retention, Start, keys,
    naming::{self, ClaimRef},
};
use jiff::{SignedDuration, Timestamp};

use super::{
    pass::Pass,
    retention::{
        record::{Record, Records},
        terms::Defaults,
    },
};
use crate::{action::Action, address::Address, facts::Halt, safeguards};

pub(super) struct Claim<'a> {
    pub(super) pass: Pass<'a>,
    pub(super) owner: ClaimRef,
    /// The value of the ownership label.
    pub(super) id: String,
    pub(super) spec: ClaimSpec,
    pub(super) stored: ClaimStatus,
    /// Where each recorded child stands in the stored inventory.
    pub(super) positions: BTreeMap<Address, usize>,
    pub(super) records: Records,
    pub(super) defaults: Defaults,
    /// The claim from which derived names derive.
    pub(super) origin: ClaimRef,
    /// Whether something of an origin that nothing records has been found. Only the children can tell.
    pub(super) is_proven: bool,
    /// The warnings of the steps and how soon they want to run again, which count however the plan ends.
    pub(super) step_notes: Cell<(Vec<String>, Option<Duration>)>,
}

impl<'a> Claim<'a> {
    pub(super) fn new(pass: Pass<'a>, spec: ClaimSpec, stored: ClaimStatus) -> Self {
        let owner = ClaimRef::of(pass.claim);
        let positions = stored.resources.iter().enumerate();
        let positions = positions.filter_map(|(at, entry)| Some((Address::recorded_in(entry)?, at))).collect();
        let named_after = stored.provenance.named_after.as_deref();
        let named_after = named_after.map(|key| ClaimRef { kind: owner.kind.clone(), key: ObjectKey::parse(key) });
        let records = Records::of(pass.records, &owner, named_after.as_ref());
        let origin = (records.taken.as_ref().map(|record| record.spec.origin()))
            .or(named_after)
            .or_else(|| spec.source(&owner))
            .unwrap_or_else(|| owner.clone());
        Self {
            defaults: Defaults::in_force(&pass, &stored),
            pass,
            id: owner.id(),
            owner,
            spec,
            stored,
            positions,
            records,
            origin,
            is_proven: false,
            step_notes: Cell::default(),
        }
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        self.owner.key.namespace.as_deref()
    }

    /// The composition's resources, if it is known.
    pub(super) fn templates(&self) -> impl Iterator<Item = &ResourceSpec> {
        self.pass.program.iter().flat_map(|program| &program.spec().resources)
    }

    /// The stored entry that names this child.
    pub(super) fn recorded(&self, address: &Address) -> Option<&InventoryEntry> {
        self.stored.resources.get(*self.positions.get(address)?)
    }

    /// That entry, if its child has existed and was not deleted on purpose.
    pub(super) fn missed(&self, address: &Address) -> Option<&InventoryEntry> {
        self.recorded(address).filter(|entry| {
            entry.state != ResourceState::Deleting && entry.uid.as_ref().is_some_and(|uid| !self.approves(uid))
        })
    }

    /// Halts with `actions` as the whole plan, unless there are none.
    pub(super) fn first(&self, actions: impl IntoIterator<Item = Action>, what: &str) -> Result<(), Halt> {
        let actions = Vec::from_iter(actions);
        match actions.iter().find_map(|action| self.pass.facts.refused.get(&action.address)) {
            Some(refusal) => Err(Halt::Retry(refusal.clone().map_message(|cause| format!("{what}: {cause}")))),
            None if actions.is_empty() => Ok(()),
            None => Err(Halt::First(actions, Health::progressing(Reason::Updating, what))),
        }
    }

    /// Whether the claim can do without the object that has this UID.
    pub(super) fn approves(&self, uid: &str) -> bool {
        safeguards::approves(self.pass.claim, uid)
    }

    /// The name that `claim` derives for a resource. It comes from the resource's first name, so that a cluster which
    /// is rebuilt after a rename finds the same child.
    pub(super) fn derived_name(&self, claim: &ClaimRef, id: &ResourceId, suffix: &str) -> String {
        let first_name = self.pass.program.ok().and_then(|program| program.first_name(&id.name));
        let id = ResourceId { name: format!("{}{suffix}", first_name.unwrap_or(&id.name)), key: id.key.clone() };
        claim.child_name(self.pass.installation, &id)
    }

    /// Whether a child has its name from another claim than the origin: from this one before it had `movedFrom`, or
    /// from one that the field named by mistake.
    pub(super) fn supersedes(&self, id: &ResourceId, address: &Address) -> bool {
        let is_left_elsewhere = |record: &Record| {
            record.offered().any(|item| item.id() == *id && item.type_ref == address.type_ref)
                && self.leftover_at(address).is_none()
        };
        let name = &address.key.name;
        self.origin != self.owner
            && (*name == self.derived_name(&self.owner, id, "")
                || naming::readable_part(name).is_some()
                    && *name != self.derived_name(&self.origin, id, "")
                    && self.records.taken.as_ref().is_some_and(is_left_elsewhere))
    }

    pub(super) fn orphans(&self) -> bool {
        self.spec.deletion_policy.or(self.defaults.deletion_policy) == Some(DeletionPolicy::Orphan)
            || self.pass.claim.is_released()
    }

    /// `retainFor` as the claim, the claim above it or its definition gives it.
    pub(super) fn stated_retention(&self) -> Option<&str> {
        let default = self.defaults.retain_for.as_ref();
        let own = self.spec.retain_for.as_ref().map(Retention::as_str);
        own.or(self.pass.claim.annotation(keys::RETAIN_FOR)).or(default.map(Retention::as_str))
    }

    fn retention(&self) -> SignedDuration {
        self.stated_retention().and_then(Retention::parse).unwrap_or(Retention::DEFAULT)
    }

    pub(super) fn keeps_nothing(&self) -> bool {
        !self.orphans() && self.retention().is_zero()
    }

    /// When a retention that begins now ends.
    pub(super) fn retained_until(&self) -> Timestamp {
        self.pass.now.saturating_add(self.retention()).unwrap_or(Timestamp::MAX)
    }

    pub(super) fn starts_empty(&self) -> bool {
        self.pass.claim.annotation(keys::START_EMPTY) == Some("true")
    }

    /// The external name that `spec.adopt` gives a resource.
    pub(super) fn adopts(&self, id: &ResourceId) -> Option<&str> {
        self.spec.adopt.as_ref()?.get(&id.to_string()).map(String::as_str)
    }

    /// The record that the claim writes as it lets go. One that it has taken goes on as that.
    pub(super) fn own_record(&self) -> Option<&Record> {
        self.records.taken.as_ref().or(self.written_record())
    }

    /// The record that this very claim has written.
    pub(super) fn written_record(&self) -> Option<&Record> {
        self.records.others.iter().find(|record| record.spec.claim.uid == self.pass.claim.uid())
    }

    /// What earlier claims have left and this one has not taken, each with its record.
    pub(super) fn untaken(&self) -> impl Iterator<Item = (&Record, &Leftover)> {
        let earlier = self.records.others.iter().filter(|record| record.spec.claim.uid != self.pass.claim.uid());
        earlier.flat_map(|record| record.spec.resources.iter().map(move |item| (record, item)))
    }

    /// What the taken record offers for the child at `address`.
    pub(super) fn leftover_at(&self, address: &Address) -> Option<&Leftover> {
        let record = self.records.taken.as_ref()?;
        record.offered().rev().find(|item| record.address_for(item, &self.owner) == *address)
    }

    /// The origin, if a record or the status vouches for it.
    pub(super) fn confirmed_origin(&self) -> Option<&ClaimRef> {
        (self.records.taken.is_some() || self.stored.provenance.named_after.is_some()).then_some(&self.origin)
    }

    /// The claim that `movedFrom` names, until its resources have been taken.
    pub(super) fn pending_move(&self) -> Option<ClaimRef> {
        self.spec.source(&self.owner).filter(|_| self.confirmed_origin().is_none())
    }

    /// Whether the claim, or the one above it, says that it was moved, and nothing vouches for that.
    pub(super) fn is_unconfirmed(&self) -> bool {
        self.pending_move().is_some() || self.records.taken.is_none() && Start::of(self.pass.claim).must_exist
    }

    pub(super) fn has_left_namespace(&self) -> bool {
        self.origin.key.namespace != self.owner.key.namespace
    }

    /// The namespace that the claim has left, if the child at `address` has come along.
    pub(super) fn former_namespace(&self, address: &Address) -> Option<&String> {
        let is_at_home = address.key.namespace == self.owner.key.namespace;
        self.origin.key.namespace.as_ref().filter(|_| is_at_home && self.has_left_namespace())
    }
}
