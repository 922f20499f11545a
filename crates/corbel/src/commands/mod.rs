//! One module for each command.

pub(crate) mod dev;
pub(crate) mod run;
