//! One module for each command.

pub(crate) mod apis;
pub(crate) mod approve;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod confine;
pub(crate) mod convert;
pub(crate) mod demo;
pub(crate) mod dev;
pub(crate) mod export;
pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod list;
pub(crate) mod migrate;
pub(crate) mod package;
pub(crate) mod plan;
pub(crate) mod render;
pub(crate) mod retained;
pub(crate) mod rollout;
pub(crate) mod run;
pub(crate) mod status;
pub(crate) mod test;
pub(crate) mod trace;
pub(crate) mod ui;
