//! A cluster in memory, on which the planner runs without a real one.
//!
//! [`Cluster`] answers the planner and takes its writes. What becomes of a child that is created is its user's choice:
//! for `render` and `test` it stays absent ([`settle`]), for `plan` its status is made up ([`Forecast`]), and in the
//! model tests other controllers act on it, between faults.

mod absent;
mod cluster;
mod forecast;
pub mod made_up;
mod outlook;
mod sources;
#[cfg(test)]
mod tests;
mod writes;

pub use absent::{World, settle};
pub use cluster::{Cluster, Setup};
pub use forecast::{Forecast, problems};
pub use outlook::{Fate, Outlook};
pub use sources::{Before, Error, Platform, as_stored, merged};
