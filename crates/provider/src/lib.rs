//! The provider kit: one reconciler over observe, create, update and delete.
//!
//! A provider implements [`Provider`] once and [`Kind`] for each managed resource, and hands them to [`Controllers`].
//! The kit owns finalizers, ownership marks, policies, provider configs, conditions, polling, passwords and Secrets.

mod adopted;
mod change;
mod config;
mod controller;
mod crd;
mod error;
mod expiry;
mod kind;
mod managed;
mod marks;
mod pass;
mod password;
mod preview;
mod secrets;
mod usage;

pub use change::{Difference, Differences, EFFECTS_ANNOTATION, effect_of};
pub use config::{Credentials, SecretRef, connect};
pub use controller::{Controllers, Options};
pub use corbel_api::{Effect, OnClaimDeletion, Reason, keys::PART_OF};
pub use crd::{config_crds, crd};
pub use error::{Error, Result};
pub use kind::{Context, Details, Kind, Observed, Provider, State};
pub use managed::{FINALIZER, ROTATE_PASSWORD};
pub use marks::Marks;
pub use password::{Password, PasswordSpec, SecretKeyRef};
pub use preview::{FieldChange, changes};
pub use secrets::connection_uri;

const VERSION: &str = "v1alpha1";

fn type_ref<P: Provider>(kind: &str) -> corbel_api::TypeRef {
    corbel_api::TypeRef::new(format!("{}/{VERSION}", P::GROUP), kind)
}
