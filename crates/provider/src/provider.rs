//! An external system.

use std::time::Duration;

use corbel_api::{Object, TypeRef};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    credentials::{Credentials, SecretRef},
    error::Result,
};

/// An external system, and how its provider configs lead to it.
pub trait Provider: Send + Sync + 'static {
    /// The API group of the provider's kinds, which are served at `v1alpha1`, unless [`crate::Kinds::in_group`] gives one.
    const GROUP: &'static str;
    /// How long reads may lag behind a write. For that long an accepted write is not sent again.
    const READ_LAG: Duration = Duration::ZERO;
    /// CEL rules and their messages for the `spec` of a namespaced `ProviderConfig`. The API server may hold older
    /// rules, so [`Provider::connect`] must check them too.
    const NAMESPACED_RULES: &'static [(&'static str, &'static str)] = &[];

    /// Whether a namespace may bring a `ProviderConfig` of its own.
    const HAS_NAMESPACED_CONFIGS: bool = true;

    /// The `spec` of both provider configs. The kit adds `allowedNamespaces` and `allowAdoption`.
    type Config: DeserializeOwned + JsonSchema + Send + Sync;
    /// What the kinds make their calls with.
    type Connection: Send + Sync;

    /// The Secrets that `config` needs. The kit reads them, watches them and keeps them from being deleted.
    fn secrets(config: &Self::Config) -> Vec<&SecretRef>;

    /// Called on every pass, so connections should be cached under [`Credentials::fingerprint`].
    fn connect(
        &self,
        config: &Self::Config,
        credentials: &Credentials,
    ) -> impl Future<Output = Result<Self::Connection>> + Send;

    /// How many calls a second the polls of settled resources may make in one account; any number, if nothing.
    fn poll_rate(_config: &Self::Config) -> Option<f64> {
        None
    }

    /// Where `connection` looks for the resource of `object`, such as `account 123`. One that is not found is taken to
    /// be gone only where it was last seen.
    fn location(
        _connection: &Self::Connection,
        _object: &Object,
    ) -> impl Future<Output = Result<Option<String>>> + Send {
        async { Ok(None) }
    }
}

pub(crate) const VERSION: &str = "v1alpha1";

pub(crate) fn type_ref(group: &str, kind: &str) -> TypeRef {
    TypeRef::new(format!("{group}/{VERSION}"), kind)
}
