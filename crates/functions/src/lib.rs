//! Calls composition functions over gRPC.
//!
//! A [`Client`] answers the calls that a pipeline of `corbel_crossplane` asks for. [`Addresses`] says where each
//! function listens.

mod address;
mod args;
mod client;
#[cfg(test)]
mod differential;
mod wire;

pub use address::{Addresses, is_function};
pub use args::FunctionArgs;
pub use client::{Client, Error};
use corbel_crossplane::step::Ambient;

/// The real time and a fresh secret seed, for one pass over a pipeline in a cluster.
pub fn live_ambient() -> Ambient {
    Ambient { now: jiff::Timestamp::now(), seed: rand::random(), ..Ambient::FIXED }
}
