//! Compiles, checks, renders and plans compositions.
//!
//! Everything here is pure: there is no async, clock, randomness or client, so the same inputs give the same plan
//! offline and in a cluster.

mod check;
mod conversion;
mod diagnostic;
mod eval;
mod functions;
mod kinds;
mod limits;
mod plan;
mod program;
mod rendering;
pub mod rollout;
pub mod schema;
mod syntax;

pub use check::check;
pub use conversion::{Converter, SchemaEdit};
pub use diagnostic::{Diagnostic, FieldPath, Segment, Severity, did_you_mean};
pub use plan::{
    Action, Address, Ancestry, Binding, CONNECTION_SECRET, Candidate, Facts, KindFacts, Manner, Need, Pass, Plan,
    SEED_SECRET, Write, encode_string_data, holds_data, is_intact_for, is_managed_kind, needs_apply, owned_fields,
    plan, readiness, release_patch, select, with_digest, without_secret_values,
};
pub use plan::{Draft, Revised};
pub use program::Program;
pub use rendering::{Answers, Inputs, Outcome, Rendering, Resource};
