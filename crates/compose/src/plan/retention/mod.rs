//! What keeps a claim's data when the claim goes, and what brings it back.
//!
//! A deleted or moved claim lists what it leaves in a `RetainedClaim`, before it lets go of anything. A later claim
//! takes that record, which stops its expiry, and ends it once it is Ready.

pub(super) mod arrival;
mod expiry;
pub(super) mod fates;
pub(super) mod leftovers;
pub(super) mod moves;
mod record;
pub(super) mod returning;
pub(super) mod safeguards;
pub(super) mod seed;
pub(super) mod volumes;

pub use expiry::{Expiration, expire};
pub(super) use record::{Record, Records, address_of};
