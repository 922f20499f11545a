//! Data that waits: what claims hold back, and what deleted claims have left.

use corbel_api::{
    ClaimStatus, Erasure, Expiry, InventoryEntry, LeftAs, Leftover, Object, ObjectKey, RecordPhase, ResourceState,
    RetainedClaim, RetainedClaimSpec, TypeRef,
};
use jiff::Timestamp;

use crate::{Cluster, Result};

/// A `RetainedClaim`.
pub struct Record {
    /// The whole object.
    pub object: Object,
    /// Its spec.
    pub spec: RetainedClaimSpec,
}

/// How long a leftover stays.
#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    /// Until this time.
    Until(Timestamp),
    /// Until someone purges it.
    Purged,
    /// Corbel cannot delete it.
    DeletedByHand,
    /// Its claim is still letting go of it.
    Deleting,
    /// A claim is getting it back.
    Returning,
    /// It is being deleted.
    Expiring,
}

impl Record {
    /// Nothing if the object is not one.
    pub fn read(object: Object) -> Option<Self> {
        Some(Self { spec: object.parse::<RetainedClaim>().ok()?.spec, object })
    }

    /// By their claims, and then the earliest first.
    pub(crate) fn all(objects: &[Object]) -> Vec<Self> {
        let mut records: Vec<Self> = objects.iter().cloned().filter_map(Self::read).collect();
        records.sort_by_key(|record| (record.claim(), record.spec.since));
        records
    }

    /// Where its claim was.
    pub fn claim(&self) -> ObjectKey {
        self.spec.claim.claim_ref().key
    }

    /// The leftovers that a person cares about.
    pub fn telling(&self) -> Vec<&Leftover> {
        let all = &self.spec.resources;
        let is_telling = |it: &&Leftover| (it.stateful || it.external_name.is_some()) && it.state != LeftAs::Inside;
        let some: Vec<&Leftover> = all.iter().filter(is_telling).collect();
        if some.is_empty() { all.iter().collect() } else { some }
    }

    /// How long one of them stays.
    pub fn term(&self, item: &Leftover) -> Term {
        match (self.spec.phase, item.expiry) {
            (RecordPhase::Deleting, _) => Term::Deleting,
            (RecordPhase::Returning, _) => Term::Returning,
            (_, Some(Expiry::Impossible)) => Term::DeletedByHand,
            (_, Some(Expiry::Archived | Expiry::Never)) | (RecordPhase::Ended, _) => Term::Purged,
            (RecordPhase::Expiring, _) => Term::Expiring,
            (RecordPhase::Retained, _) => self.spec.until.map_or(Term::Purged, Term::Until),
        }
    }
}

impl Cluster {
    /// The records of one namespace's claims, or of all.
    pub async fn records(&self, namespace: Option<&str>) -> Result<Vec<Record>> {
        let mut records = Record::all(&self.list(&TypeRef::of::<RetainedClaim>(), None, None).await?);
        records.retain(|record| namespace.is_none() || record.spec.claim.namespace.as_deref() == namespace);
        Ok(records)
    }
}

/// The resources that a claim keeps until someone approves their deletion.
pub fn held_resources(claim: &Object) -> Vec<InventoryEntry> {
    ClaimStatus::of(claim).resources.into_iter().filter(|entry| entry.state == ResourceState::Held).collect()
}

/// A change that waits for approval, with its resource.
pub fn describe(erasure: &Erasure) -> String {
    format!("`{}` {erasure}", erasure.resource.as_deref().unwrap_or("the claim"))
}
