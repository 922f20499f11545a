//! Crossplane's composites and claims: children are known by their owner references, listed in `resourceRefs`, and
//! deleted all at once.

mod children;
mod claim;
mod composite;
mod converge;
mod drift;
mod handover;
mod own;
mod plan;
mod prune;
mod secret;
mod selection;
mod subject;
mod teardown;
#[cfg(test)]
mod tests;

pub use children::{key_of, references};
pub use claim::{new_composite_name, plan_claim};
pub use composite::{compose, plan_composed, plan_composite};
pub use drift::Sent;
pub use plan::{Plan, RESERVED_CONDITIONS, Verdict};
pub use secret::published;
pub use selection::{Selected, Wish, pinned_revision, revision_selector};
pub use subject::{CLAIM_FINALIZER, COMPOSITE_FINALIZER, Subject, claim_of};
