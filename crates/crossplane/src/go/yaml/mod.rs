//! YAML as Go's libraries read and write it.

mod read;
pub mod scalar;
mod write;

pub(crate) use read::{read_first, read_manifests};
pub(crate) use write::write;
