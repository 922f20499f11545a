//! The scenarios of `docs/public-reports.md` that no other test covers.

mod claims;
mod cloud;
