//! Crossplane's own files.

pub(crate) mod check;
mod observed;
mod places;
pub(crate) mod render;
mod selection;
mod status;
