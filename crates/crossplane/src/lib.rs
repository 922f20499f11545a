//! Crossplane's formats and built-in functions.
//!
//! Everything here is pure. What a composition needs from outside, it asks for as a [`pipeline::Need`].

pub mod functions;
pub mod pipeline;
pub mod step;
