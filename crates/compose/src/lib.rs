//! Compiles, checks and renders compositions.
//!
//! Everything here is pure: there is no async, clock, randomness or client, so the same inputs give the same result
//! offline and in a cluster.

mod check;
mod conversion;
mod diagnostic;
mod eval;
mod functions;
mod kinds;
mod limits;
mod program;
mod rendering;
pub mod schema;
mod syntax;

pub use check::check;
pub use conversion::{Converter, SchemaEdit, UnknownVersion};
pub use diagnostic::{Diagnostic, FieldPath, Segment, Severity, did_you_mean};
pub use eval::is_truthy;
pub use functions::ratio;
pub use program::Program;
pub use rendering::{Answers, Inputs, Outcome, Rendering, Resource};
