//! Compiles, checks, renders and plans compositions.
//!
//! Everything here is pure: there is no async, clock, randomness or client, so the same inputs give the same plan
//! offline and in a cluster.

mod check;
mod diagnostic;
mod eval;
mod functions;
mod kinds;
mod limits;
mod plan;
mod program;
mod rendering;
pub mod schema;
mod syntax;

pub use check::check;
pub use diagnostic::{Diagnostic, FieldPath, Segment, Severity, did_you_mean};
pub use plan::{
    Action, Address, Binding, CONNECTION_SECRET, Candidate, Facts, KindFacts, Need, Pass, Plan, SEED_SECRET, Write,
    is_managed_kind, needs_apply, plan, readiness, release_patch, select, with_digest,
};
pub use program::Program;
pub use rendering::{Answers, Inputs, Outcome, Rendering, Resource};
