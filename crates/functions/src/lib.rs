//! Calls composition functions over gRPC.
//!
//! A [`Client`] answers the calls that a pipeline of `corbel_crossplane` asks for. [`Addresses`] says where each
//! function listens.

mod address;
mod args;
mod client;
mod wire;

pub use address::{Addresses, is_function};
pub use args::FunctionArgs;
pub use client::Client;
