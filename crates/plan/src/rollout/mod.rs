//! Rollouts: which claims may move to a composition's new revision, and when.
//!
//! The composition's controller calls [`aim`] and [`advance`], and stores the result in the composition's status. Each
//! claim's controller reads that through [`route`]. Nothing else connects the two, so either can stop at any moment.

mod commands;
mod course;
mod member;
mod progress;
mod safety;
#[cfg(test)]
mod tests;
mod waves;

pub use commands::{Command, Misfit};
pub use course::{Route, aim, health, memo, recall, route};
pub use member::{Member, is_staying_behind, stays_behind};
pub use progress::{Moment, Reading, advance};
pub use safety::danger_of_going_back;
