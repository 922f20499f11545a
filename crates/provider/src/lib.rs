//! The provider kit: one reconciler over observe, create, update and delete.
//!
//! A provider implements [`Provider`] once, and gives [`Kinds`] a [`Kind`] or a [`DynamicKind`] for each managed
//! resource. The kit owns finalizers, ownership marks, policies, provider configs, conditions, polling, passwords and
//! Secrets.

mod adopted;
mod change;
mod config;
mod context;
mod controller;
mod crd;
mod credentials;
mod dynamic;
mod error;
mod expiry;
mod kind;
mod kinds;
mod managed;
mod marks;
mod pass;
mod password;
mod polls;
mod preview;
mod provider;
mod reconcile;
mod secrets;
mod start;
mod typed;
mod usage;

pub use change::{Difference, Differences, EFFECTS_ANNOTATION, FieldChange, effect_of};
pub use config::{config_of, connect};
pub use context::{Context, Observed, State, Types};
pub use controller::Options;
pub use corbel_api::{Effect, OnClaimDeletion, Reason};
pub use credentials::{Credentials, Details, SecretRef};
pub use dynamic::{Description, DynamicKind, Reading, Replacement, Request, Search, Untyped, Written};
pub use error::{Error, Result};
pub use kind::Kind;
pub use kinds::Kinds;
pub use managed::{CREATE_PENDING, FINALIZER, ROTATE_PASSWORD};
pub use marks::{ATTRIBUTION, Marks, attribution};
pub use password::{Password, PasswordSpec, SecretKeyRef};
pub use provider::Provider;
pub use secrets::{connection_uri, state_secret};
pub use start::synced_cache;
