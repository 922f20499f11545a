//! Errors, typed by what the reconciler does next.

use corbel_api::{Health, Reason};

/// The result of a call to an external system.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pass could not go on. `reason` is one word for programs; `message` should be the external system's own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "every variant has the same two fields")]
pub enum Error {
    /// Nothing is wrong, and nothing was changed: something is busy or not there yet.
    #[error("{message}")]
    Wait { reason: Reason, message: String },
    /// A fault that is likely to pass. If the call was a write, it may have happened.
    #[error("{message}")]
    Retry { reason: Reason, message: String },
    /// A refusal that needs a person. The call is repeated slowly, or when the spec changes.
    #[error("{message}")]
    Stop { reason: Reason, message: String },
}

impl Error {
    /// See [`Error::Wait`].
    pub fn wait(reason: Reason, message: impl Into<String>) -> Self {
        Self::Wait { reason, message: message.into() }
    }

    /// See [`Error::Retry`].
    pub fn retry(reason: Reason, message: impl Into<String>) -> Self {
        Self::Retry { reason, message: message.into() }
    }

    /// See [`Error::Stop`].
    pub fn stop(reason: Reason, message: impl Into<String>) -> Self {
        Self::Stop { reason, message: message.into() }
    }

    /// The one word for programs.
    pub fn reason(&self) -> &Reason {
        let (Self::Wait { reason, .. } | Self::Retry { reason, .. } | Self::Stop { reason, .. }) = self;
        reason
    }
}

impl From<Error> for Health {
    fn from(error: Error) -> Self {
        match error {
            Error::Wait { reason, message } => Self::Progressing { reason, message },
            Error::Retry { reason, message } => Self::Retrying { reason, message },
            Error::Stop { reason, message } => Self::Stalled { reason, message },
        }
    }
}

impl From<corbel_runtime::Error> for Error {
    fn from(error: corbel_runtime::Error) -> Self {
        match error.health() {
            // The next pass reads the newer version, so this is no failure.
            _ if matches!(error, corbel_runtime::Error::Conflict(_)) => Self::wait(Reason::Outdated, error.to_string()),
            Health::Stalled { reason, message } => Self::Stop { reason, message },
            other => Self::retry(other.reason().clone(), other.message()),
        }
    }
}
