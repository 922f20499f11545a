//! The records that concern one claim.

use std::{cmp::Reverse, collections::BTreeSet};

use corbel_api::{
    API_VERSION, LeftAs, Leftover, Object, ObjectKey, RecordPhase, RetainedClaimSpec, TypeRef, keys, naming::ClaimRef,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{action::Action, address::Address, native::pass::RecordLookup};

/// A `RetainedClaim`.
pub(crate) struct Record {
    pub(crate) object: Object,
    pub(crate) spec: RetainedClaimSpec,
}

impl Record {
    pub(crate) fn read(object: Object) -> Option<Self> {
        Some(Self { spec: RetainedClaimSpec::deserialize(&object["spec"]).ok()?, object })
    }

    /// The records that any of `terms` finds, the latest first.
    pub(crate) fn find(lookup: RecordLookup<'_>, terms: impl IntoIterator<Item = String>) -> Vec<Self> {
        let mut found: Vec<Self> = terms.into_iter().flat_map(|term| lookup(&term)).filter_map(Self::read).collect();
        found.sort_by_cached_key(|record| (Reverse(record.spec.since), record.object.name().to_owned()));
        found.dedup_by(|a, b| a.object.name() == b.object.name());
        found
    }

    pub(crate) fn create(name: &str, spec: &RetainedClaimSpec, consent: Option<&str>) -> Action {
        let mut body =
            json!({"apiVersion": API_VERSION, "kind": "RetainedClaim", "metadata": {"name": name}, "spec": spec});
        if let Some(successor) = consent {
            body["metadata"]["annotations"] = json!({keys::MOVE_TO: successor});
        }
        Action::create_aside(body)
    }

    /// The write that makes `spec` the record's, or deletes a record that has nothing left to say.
    pub(crate) fn update(&self, spec: &RetainedClaimSpec) -> Action {
        if spec.resources.is_empty() && spec.phase != RecordPhase::Deleting {
            return Action::delete_aside(&self.object);
        }
        let mut spec = RetainedClaimSpec { earlier_marks: BTreeSet::new(), ..spec.clone() };
        spec.earlier_marks = &self.spec.marks() - &spec.marks();
        let stored = self.object["spec"].as_object().into_iter().flatten();
        let mut fields: serde_json::Map<_, _> = stored.map(|(field, _)| (field.clone(), Value::Null)).collect();
        fields.extend(json!(spec).as_object().cloned().unwrap_or_default());
        Action::patch_aside(&self.object, json!({"spec": fields}))
    }

    /// What a claim gets back by itself.
    pub(crate) fn offered(&self) -> impl DoubleEndedIterator<Item = &Leftover> {
        self.spec.resources.iter().filter(|item| item.is_offered())
    }

    pub(crate) fn offers_data(&self) -> bool {
        self.offered().any(|item| item.stateful)
    }

    /// Whether the resources were `claim`'s, or have their names from it.
    pub(crate) fn stems_from(&self, claim: &ClaimRef) -> bool {
        [self.spec.claim.claim_ref(), self.spec.origin()].contains(claim)
    }

    /// Whether this very claim is the last to have asked for the resources.
    pub(crate) fn is_taken_by(&self, claim: &Object) -> bool {
        self.spec.taken_by.as_ref().is_some_and(|taker| taker.uid == claim.uid())
    }

    /// Whether `mark` is that of a claim which has had these resources.
    pub(crate) fn has_mark(&self, mark: Option<&str>) -> bool {
        mark.is_some_and(|mark| self.spec.marks().contains(mark))
    }

    /// Whether `object` is the one that `item` records, and is still as its claim left it.
    pub(crate) fn has_left(&self, item: &Leftover, object: &Object) -> bool {
        object.uid() == item.uid && object.is_released() && self.has_mark(object.label(keys::CLAIM_ID))
    }

    /// Whether `item` is in the namespace that its claim has left, so that `claim` must make its object anew.
    pub(crate) fn is_elsewhere(&self, item: &Leftover, claim: &ClaimRef) -> bool {
        let was_home = [self.spec.claim.claim_ref(), self.spec.origin()].map(|it| it.key.namespace);
        item.namespace != claim.key.namespace && was_home.contains(&item.namespace)
    }

    /// Where `claim` has the object of `item`.
    pub(crate) fn address_for(&self, item: &Leftover, claim: &ClaimRef) -> Address {
        let namespace = if self.is_elsewhere(item, claim) { &claim.key.namespace } else { &item.namespace };
        Address { type_ref: item.type_ref.clone(), key: ObjectKey::new(namespace.as_deref(), &item.name) }
    }
}

pub(crate) fn address_of(item: &Leftover) -> Address {
    Address { type_ref: item.type_ref.clone(), key: item.object_key() }
}

/// The records of the claims that have had this claim's name or resources.
pub(crate) struct Records {
    /// The one whose resources the claim is getting back.
    pub(crate) taken: Option<Record>,
    /// The rest, the latest first.
    pub(crate) others: Vec<Record>,
}

impl Records {
    pub(crate) fn of(lookup: RecordLookup<'_>, claim: &ClaimRef, named_after: Option<&ClaimRef>) -> Self {
        let mut others =
            Record::find(lookup, [Some(claim), named_after].into_iter().flatten().map(ClaimRef::to_string));
        let is_taken = |record: &Record| {
            record.spec.phase == RecordPhase::Returning
                && record.spec.taken_by.as_ref().is_some_and(|taker| taker.claim_ref() == *claim)
        };
        let taken = others.iter().position(is_taken).map(|at| others.remove(at));
        Self { taken, others }
    }

    /// The kinds of the objects that the taken record may bring.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = TypeRef> {
        let items = self.taken.iter().flat_map(Record::offered);
        items.filter(|item| matches!(item.state, LeftAs::Running | LeftAs::Nested)).map(|item| item.type_ref.clone())
    }
}
