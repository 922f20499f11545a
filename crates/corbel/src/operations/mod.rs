//! What `corbel run` shows to those who operate it.

pub(crate) mod endpoints;
pub(crate) mod logs;
pub(crate) mod traces;
