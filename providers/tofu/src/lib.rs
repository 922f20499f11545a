//! Managed resources from unmodified OpenTofu providers, which are spoken to over their plugin protocol.
//!
//! From the bottom up: `model` has schemas and values, `plugin` a provider's process, `package` its download, and
//! `program` joins those. `resource` is a kind on the provider kit, `manager` serves the `Provider` objects, and
//! `tools` is what the command line asks.

mod api;
mod config;
mod manager;
mod model;
mod package;
mod plugin;
mod pool;
mod program;
mod quirks;
mod resource;
mod tools;

pub use api::{Provider, crd, kinds_of, serves};
pub use manager::run;
pub use model::{Misfit, Step};
pub use package::InstallError;
pub use plugin::confine;
pub use resource::{Edit, Forecast};
pub use tools::{Imported, Installed, Outlook, StateFile};
