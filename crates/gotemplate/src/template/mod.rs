//! Go's `text/template` with Sprig and the additions of function-go-templating.
//!
//! Real templates change maps in place (`set`, `merge`) and tell `int` from `int64`, so values are our own. A template
//! that is cut short would delete resources, so the parser refuses whatever Go's does.

mod budget;
mod eval;
mod library;
mod literal;
mod parser;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::ops::Range;

pub use library::{EXTRA_RESOURCES, TEMPLATED_RESOURCE_NAME, VersionRange, parse_duration, parse_version};
pub use syntax::Template;

/// What is wrong, and where in the source.
#[derive(Debug, PartialEq)]
pub struct Error {
    /// The bytes of the source that it is about.
    pub span: Range<usize>,
    /// What is wrong.
    pub message: String,
}

/// What a field that a map lacks gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingKey {
    /// No value, whose fields are no value too.
    #[default]
    Invalid,
    /// Nil.
    Zero,
    /// An error.
    Error,
}

/// The message for a feature that only the real function has.
pub fn lacking(what: &str) -> String {
    format!(
        "{what} is not built in; run the real function-go-templating, and give its address in a Function object \
         or with --function NAME=ADDRESS"
    )
}
