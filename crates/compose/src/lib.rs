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
pub use conversion::{Converter, SchemaEdit, UnknownVersion};
pub use diagnostic::{Diagnostic, FieldPath, Segment, Severity, did_you_mean};
pub use plan::{
    Action, Address, Ancestry, Aside, Binding, CONNECTION_SECRET, Candidate, Expiration, Facts, KindFacts, Manner,
    Need, Pass, Plan, RecordLookup, SEED_SECRET, Write, encode_string_data, expire, is_intact_for, needs_apply,
    owned_fields, plan, readiness, readiness_by, release_patch, select, with_digest, without_secret_values,
};
pub use plan::{Draft, Revised};
pub use program::Program;
pub use rendering::{Answers, Inputs, Outcome, Rendering, Resource};
