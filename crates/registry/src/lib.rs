//! Downloads with bounds on their time and size, and OCI registries on top of them.
//!
//! Whatever a server sends is untrusted. The usual client crate reads manifests and tokens without a limit, and sends
//! credentials wherever a challenge says, which is why this one exists.

pub mod http;
mod login;
mod reference;
mod repository;

pub use login::Login;
pub use reference::Reference;
pub use repository::{Manifest, Repository, digest_of};

/// Why something could not be fetched or pushed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Another try may work.
    #[error("{0}")]
    Unavailable(String),
    /// It does not exist, is not allowed, or is not what it should be.
    #[error("{0}")]
    Invalid(String),
}

/// The result of a request.
pub type Result<T> = std::result::Result<T, Error>;
