//! A provider's types and values, and their forms in Kubernetes. Nothing here does I/O.

pub(crate) mod names;
pub(crate) mod openapi;
mod propose;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod types;
mod value;

pub(crate) use propose::propose;
pub(crate) use spec::{Given, Reader, path_in_spec};
pub use spec::{Misfit, Step};
pub(crate) use status::{public, secrets_in};
pub(crate) use types::{Block, Field, Form, Type};
pub(crate) use value::Datum;
