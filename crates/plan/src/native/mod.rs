//! Corbel's own claims: children are marked with a label, listed in the status, and deleted in order.

mod adoption;
mod body;
mod children;
mod claim;
mod converge;
mod drift;
mod holds;
mod next_step;
mod pass;
pub(crate) mod plan;
mod render;
mod report;
mod retention;
pub(crate) mod selection;
mod teardown;
mod tracking;
mod view;

pub use body::release_patch;
pub use drift::{needs_apply, with_digest};
pub use next_step::plan;
pub use pass::{Pass, RecordLookup};
pub use plan::Plan;
pub use retention::expiry::{Expiration, expire};
pub use selection::{Binding, Candidate, select};
