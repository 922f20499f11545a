//! What a change of files would do to the claims that exist, worked out by the controller's own planner.

mod checkout;
mod classes;
mod comparison;
mod crossplane;
mod diff;
mod existing;
mod fields;
mod fleet;
mod outcome;
mod snapshot;
mod subjects;

pub use checkout::Checkout;
pub use comparison::{Classifier, Obstacle, Setting, preview};
pub use corbel_sim::{
    Error,
    made_up::{UNKNOWN, is_known},
};
pub use existing::Existing;
pub use outcome::{Change, ClaimPreview, Class, Group, Preview};
