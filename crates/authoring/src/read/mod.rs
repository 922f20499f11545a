//! Reads YAML and JSON files to the values that kubectl would send.

pub(crate) mod files;
pub(crate) mod objects;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
