//! Crossplane's formats and built-in functions.
//!
//! Everything here is pure. What a composition needs from outside, it asks for as a [`pipeline::Need`].

mod check;
mod child;
mod claim;
mod composition;
mod conditions;
pub mod convert;
mod definition;
mod environment;
pub mod functions;
pub mod keys;
pub mod kinds;
mod merge;
mod native;
mod patch;
mod path;
pub mod pipeline;
mod reader;
pub mod step;
mod template;
#[cfg(test)]
mod tests;

pub use check::{Known, check_composition};
pub use child::{controller_reference, is_described_as_stateful};
pub use claim::shared_status;
pub use composition::{Child, Composed, Composition};
pub use conditions::Conditions;
use corbel_gotemplate as go;
pub use definition::{Definition, Scope};
pub use environment::config_type;
pub use go::{
    template::{VersionRange, parse_version},
    yaml,
};
pub use native::{Draft, Revised, check_pipeline, run_pipeline};
