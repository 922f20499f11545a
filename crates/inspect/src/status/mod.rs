//! What needs a person, in one namespace or in all.

mod findings;
mod fleet;

pub use findings::{Finding, Problem};
pub use fleet::Fleet;
