//! Compiles, checks, renders and plans compositions.
//!
//! Everything here is pure: there is no async, clock, randomness or client, so the same inputs give the same plan
//! offline and in a cluster.

mod rendering;

pub use rendering::{Answers, Inputs, Outcome, Rendering, Resource};
