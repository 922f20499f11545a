//! Reads files, and checks, renders and tests what they hold.

mod check;
mod convert;
mod crossplane;
mod document;
mod json_schema;
mod kinds;
mod misfit;
mod placeholders;
pub mod preview;
mod project;
mod read;
mod render;
mod rendered;
mod report;
mod source;
mod testing;
mod yaml;

pub use convert::{Conversion, Proof};
pub use document::Document;
pub use json_schema::{combined_json_schema, json_schema};
pub use kinds::served_schemas;
pub use project::Project;
pub use read::{
    files::read_paths,
    objects::{Reading, read_documents},
};
pub use render::Reach;
pub use rendered::{OFFLINE_INSTALLATION, Rendered};
pub use report::Report;
pub use source::{Position, Source};
pub use testing::{TestResult, TestRun, Verdict, run_tests};
pub use yaml::to_yaml;
