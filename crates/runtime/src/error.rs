//! Failures of the API server, typed by what the caller does next.

use corbel_api::{Health, Reason, TypeRef};

/// Why a request failed. The API server's words may echo what was sent, so mind Secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The object, or its namespace, does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The object exists already, or is not the version that the write was based on. Read it again.
    #[error("{0}")]
    Conflict(String),
    /// The cluster has no such kind.
    #[error("the cluster does not serve {0}; is its CRD installed?")]
    NotServed(TypeRef),
    /// RBAC, a quota, an admission policy or a terminating namespace refused.
    #[error("{0}")]
    Forbidden(String),
    /// The body is wrong, and will stay wrong.
    #[error("{0}")]
    Invalid(String),
    /// The server is away or overloaded. A write may have happened all the same.
    #[error("the API server is unavailable: {0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn of_reply(code: u16, message: String) -> Self {
        match code {
            404 => Self::NotFound(message),
            409 => Self::Conflict(message),
            403 => Self::Forbidden(message),
            400 | 405 | 413 | 415 | 422 => Self::Invalid(message),
            // Server-side apply reports a body that does not fit the schema as an internal error.
            500 if message.starts_with("failed to create typed patch object") => Self::Invalid(message),
            _ => Self::Unavailable(message),
        }
    }

    pub(crate) fn unavailable(cause: impl std::error::Error) -> Self {
        Self::Unavailable(with_causes(&cause))
    }

    /// What metrics and traces may say of it. Its message could echo a Secret.
    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::NotFound(_) | Self::NotServed(_) => "not_found",
            Self::Conflict(_) => "conflict",
            Self::Forbidden(_) => "forbidden",
            Self::Invalid(_) => "invalid",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// How this shows in the status of the object whose pass it ended.
    pub fn health(&self) -> Health {
        let message = self.to_string();
        match self {
            Self::Forbidden(_) => Health::stalled(Reason::Forbidden, message),
            Self::Invalid(_) => Health::stalled(Reason::Rejected, message),
            Self::NotServed(_) => Health::retrying(Reason::KindNotServed, message),
            Self::NotFound(_) | Self::Conflict(_) | Self::Unavailable(_) => {
                Health::retrying(Reason::RequestFailed, message)
            }
        }
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::of_reply(status.code, status.message),
            other => Self::unavailable(other),
        }
    }
}

/// An error's message with those of its sources. The last is often the only one that says what happened.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string) {
        // Many errors repeat their source.
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
