//! Views of a cluster's claims, for the command line and the console alike, and what a person can do to them.
//!
//! Everything is read with the user's own rights. A view that lacks some of them says what it has left out.

pub mod actions;
pub mod catalog;
mod cluster;
pub mod composition;
pub mod fields;
pub mod history;
pub mod inventory;
mod kinds;
mod mirror;
mod outline;
pub mod retained;
mod state;
pub mod status;
pub mod trace;
mod words;

pub use cluster::Cluster;
pub use corbel_runtime::{Api, Error};
pub use kinds::Kind;
pub use state::State;
pub use words::{age, counted};

/// The errors are the API server's, and a view's own refusals take the same forms.
pub type Result<T, E = Error> = std::result::Result<T, E>;
