//! A local control plane, database and emulated AWS on loopback.
//!
//! [`Launch`] starts a supervisor process, which runs [`serve`] and owns every other process.
//! The two are joined by a pipe: unless it is detached, the sandbox ends with its launcher.

pub mod aws;
mod bootstrap;
mod cluster;
mod environment;
mod kubernetes;
mod launch;
mod pki;
mod ports;
mod postgres;
mod process;
mod programs;
mod state;
mod supervisor;
mod tofu;

pub use bootstrap::Manifests;
pub use cluster::{Cluster, condition, is_ready, parse_yaml};
pub use environment::Environment;
pub use launch::{Launch, stop};
pub use process::{Process, ProcessGroup, tail};
pub use programs::Installer;
pub use state::{Info, Login, Options, StateDir};
pub use supervisor::serve;
pub use tofu::PROVIDERS;
