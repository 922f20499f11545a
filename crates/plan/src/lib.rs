//! The planner: from an object and what is known of the cluster, the next writes and the object's status.
//!
//! A caller answers the planner's [`Need`]s in [`Facts`] until it gets a plan, carries the plan's [`Action`]s out, and
//! plans again. A plan without actions is final, and its status is true. The controllers answer from a cluster, and
//! `render`, `test` and `plan` from one in memory.
//!
//! [`native`] and [`legacy`] differ in how children are named, marked, listed, compared and deleted.

mod action;
mod address;
mod ancestry;
pub mod effects;
mod facts;
pub mod legacy;
pub mod native;
mod readiness;
pub mod rollout;
mod safeguards;
mod secrets;

pub use action::{Action, Aside, Manner, Write};
pub use address::Address;
pub use ancestry::Ancestry;
pub use facts::{Facts, KindFacts, Need};
pub use readiness::{readiness, readiness_by};
pub use secrets::{CONNECTION_SECRET, SEED_SECRET, encode_string_data, without_secret_values};
