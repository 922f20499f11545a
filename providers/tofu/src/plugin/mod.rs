//! A provider's process, and the calls of the plugin protocol.

mod calls;
mod confinement;
mod messages;
mod process;
mod schemas;

use std::fmt;

pub(crate) use calls::{Applied, Instance, Locator, Planned};
pub use confinement::confine;
pub(crate) use process::{Plugin, Surroundings};
pub(crate) use schemas::{Schemas, TypeSchema};

use crate::model::{Misfit, Step};

/// Why a call has failed.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The provider's own errors, whose paths are in its own names. They may quote secret values.
    Reported(Vec<Misfit>),
    /// No answer came that could be read. The call may have had its effect.
    Lost(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reported(errors) => f.write_str(&Vec::from_iter(errors.iter().map(Misfit::to_string)).join("; ")),
            Self::Lost(why) => f.write_str(why),
        }
    }
}

fn without_errors(diagnostics: Vec<messages::Diagnostic>) -> Result<(), Failure> {
    let error = |found: messages::Diagnostic| {
        let text = if found.detail.is_empty() { found.summary } else { format!("{}: {}", found.summary, found.detail) };
        Misfit { path: found.attribute.map(steps).unwrap_or_default(), message: text.trim().to_owned() }
    };
    let errors = diagnostics.into_iter().filter(|found| found.severity == messages::SEVERITY_ERROR);
    let errors: Vec<Misfit> = errors.map(error).collect();
    if errors.is_empty() { Ok(()) } else { Err(Failure::Reported(errors)) }
}

fn steps(path: messages::Path) -> Vec<Step> {
    let step = |step: messages::PathStep| match step.attribute.or(step.key) {
        Some(key) => Some(Step::Key(key)),
        None => step.index?.try_into().ok().map(Step::Index),
    };
    path.steps.into_iter().map_while(step).collect()
}
