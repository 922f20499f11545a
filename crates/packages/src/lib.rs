//! Crossplane's packages: their format, the package manager, and the move of a cluster from Crossplane and back.

pub mod archive;
mod content;
mod dependency;
mod kind;
pub mod lock_file;
mod manager;
pub mod migration;
mod pull;
mod signature;

pub use content::{Content, crd_of};
pub use corbel_registry::{Error, Login, Reference, Result};
pub use dependency::{Dependency, Needs, TofuDependency};
pub use kind::Kind;
pub use manager::{DependencyChanges, Options, run};
use serde_json::Value;

/// Crossplane 1 puts this before a name that has no host.
const DEFAULT_REGISTRY: &str = "xpkg.crossplane.io";

/// Reads a package's name.
pub fn reference(text: &str) -> Result<Reference> {
    Reference::parse(text, Some(DEFAULT_REGISTRY))
}

fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
