//! What keeps a claim's data when the claim goes, and what brings it back.
//!
//! A deleted or moved claim lists what it leaves in a `RetainedClaim`, before it lets go of anything. A later claim
//! takes that record, which stops its expiry, and ends it once it is Ready.

pub(super) mod arrival;
pub(super) mod expiry;
pub(super) mod fates;
pub(super) mod leftovers;
pub(super) mod moves;
pub(crate) mod orphaning;
pub(super) mod record;
pub(super) mod returning;
pub(super) mod seed;
mod taking;
pub(super) mod terms;
pub(super) mod volumes;
