//! How a claim or a resource is doing, in one word.

use std::{fmt, str::FromStr};

use corbel_api::{Health, Object, Reason};
use corbel_plan::readiness;
use serde::Serialize;

use crate::words::choices;

/// From the least to the most telling as a cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    /// It has accepted its spec, and is usable.
    Ready,
    /// It cannot be read.
    #[default]
    Unknown,
    /// It waits for something else.
    Waiting,
    /// It is being deleted.
    Deleting,
    /// It is being created or changed.
    Progressing,
    /// It has existed, and is gone.
    Missing,
    /// It has met an error that is probably temporary.
    Retrying,
    /// Someone has paused it.
    Paused,
    /// It waits for an approval.
    Held,
    /// It has met an error that needs a person.
    Failed,
}

impl State {
    /// Those that a claim can be in, the worst first.
    pub const OF_CLAIMS: [Self; 8] = {
        use State::*;
        [Failed, Held, Paused, Retrying, Progressing, Deleting, Waiting, Ready]
    };

    /// An object's own verdict, with its message.
    pub(crate) fn of(object: &Object) -> (Self, String) {
        let health = if object.is_paused() { Health::Paused } else { readiness(object) };
        let state = match health {
            Health::Ready => Self::Ready,
            Health::Progressing { .. } if object.is_deleting() => Self::Deleting,
            Health::Progressing { .. } => Self::Progressing,
            Health::Retrying { .. } => Self::Retrying,
            Health::Stalled { .. } => Self::Failed,
            Health::Paused => Self::Paused,
        };
        (state, health.message().to_owned())
    }

    /// The same where no tree shows the resources, so that the claim's word must tell what they do.
    pub(crate) fn of_claim(claim: &Object) -> (Self, String) {
        let (state, message) = Self::of(claim);
        let state = match (state, claim.reason("Ready")) {
            (Self::Failed, Some(Reason::DeletionHeld | Reason::ErasureHeld | Reason::ReplacementHeld)) => Self::Held,
            (Self::Progressing, Some(Reason::Waiting)) => Self::Waiting,
            _ => state,
        };
        (state, message)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for State {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let found = Self::OF_CLAIMS.into_iter().find(|state| state.to_string().eq_ignore_ascii_case(typed));
        let known = Self::OF_CLAIMS.iter().map(Self::to_string).chain(["NotReady".to_owned()]);
        found.ok_or_else(|| format!("there is no state {typed:?}; {}", choices(typed, known)))
    }
}
