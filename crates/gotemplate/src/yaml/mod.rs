//! YAML as Go's libraries read and write it.

mod read;
pub mod scalar;
mod write;

pub use read::{height, read_first, read_manifests};
pub use write::write;
