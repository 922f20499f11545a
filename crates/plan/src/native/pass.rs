//! What a claim's plan is made from.

use corbel_api::{ClaimDefinitionSpec, Erasure, Health, Object, keys};
use corbel_compose::Program;
use jiff::Timestamp;

use crate::{facts::Facts, safeguards::lists};

/// Finds the `RetainedClaim`s that have a term among their [`terms`](corbel_api::RetainedClaimSpec::terms).
pub type RecordLookup<'a> = &'a dyn Fn(&str) -> Vec<Object>;

/// Everything that one plan is made from.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// Names this installation in derived names.
    pub installation: &'a str,
    /// The claim. It gets its definition's defaults here.
    pub claim: &'a Object,
    /// The claim's definition, if it is known.
    pub definition: Option<&'a ClaimDefinitionSpec>,
    /// The name of the claim's composition; empty if it is not known.
    pub composition: &'a str,
    /// That composition's annotation `corbel.dev/approve-erasure`.
    pub approvals: &'a str,
    /// The revision in force, or why there is none. Deletion works without one.
    pub program: Result<&'a Program, &'a Health>,
    /// The claim's Namespace, or `kube-system` for a cluster-scoped claim. Children get a second owner reference to
    /// it, so that the garbage collector leaves their deletion to us.
    pub anchor: Option<&'a Object>,
    /// Becomes the seed of the claim's generated secrets, if it needs one and has none.
    pub entropy: &'a str,
    /// The time, from which a retention counts.
    pub now: Timestamp,
    /// What deleted claims have left.
    pub records: RecordLookup<'a>,
    /// The answers to earlier needs.
    pub facts: &'a Facts,
}

impl Pass<'_> {
    pub(crate) fn approves(&self, erasure: &Erasure) -> bool {
        let own = self.claim.annotation(keys::APPROVE_ERASURE).unwrap_or_default();
        lists(self.approvals, &erasure.id) || lists(own, &erasure.id)
    }
}
