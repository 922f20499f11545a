//! Reads files, and checks, renders and tests what they hold.

mod check;
mod document;
mod json_schema;
mod kinds;
mod project;
mod read;
mod report;
mod source;
mod yaml;

pub use document::Document;
pub use json_schema::{combined_json_schema, json_schema};
pub use kinds::served_schemas;
pub use project::Project;
pub use read::{Reading, read_documents, read_paths};
pub use report::Report;
pub use source::{Position, Source};
pub use yaml::to_yaml;
