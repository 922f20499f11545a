//! Corbel's own claims: children are marked with a label, listed in the status, and deleted in order.

mod adoption;
mod body;
mod children;
mod claim;
mod connection;
mod converge;
mod drift;
mod erasures;
mod history;
mod holds;
mod jobs;
mod next_step;
mod pass;
pub(crate) mod plan;
mod render;
mod report;
mod retention;
mod reverts;
pub(crate) mod selection;
mod sizes;
mod teardown;
mod tracking;
mod unready;
mod view;

pub use body::release_patch;
pub use drift::{needs_apply, with_digest};
pub use history::Chronicle;
pub use next_step::plan;
pub use pass::{Pass, RecordLookup};
pub use plan::Plan;
pub(crate) use retention::orphaning;
pub use retention::{
    expiry::{Expiration, expire},
    terms::retention_terms,
};
pub use reverts::{lasting_setting, with_dropped_reset};
pub use selection::{Binding, Candidate, select};
pub use tracking::own_labels;
