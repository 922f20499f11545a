//! A provider config and its Secrets, as a provider reads them.

use std::collections::BTreeMap;

use corbel_api::{Object, ObjectKey, Reason, naming};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Error, Result};

/// The keys and values of a connection Secret.
pub type Details = BTreeMap<String, String>;

/// A Secret that a provider config needs.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace. A ClusterProviderConfig must give one, and a ProviderConfig can name only its own.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
}

impl SecretRef {
    pub(crate) fn key(&self, config: &Object) -> Result<ObjectKey> {
        let invalid =
            |why: &str| Error::stop(Reason::InvalidProviderConfig, format!("{config:?}: Secret {} {why}", self.name));
        match (config.namespace(), self.namespace.as_deref()) {
            (Some(own), Some(named)) if own != named => Err(invalid("is in another namespace")),
            (None, None) => Err(invalid("needs a namespace")),
            (own, named) => Ok(ObjectKey::new(own.or(named), &self.name)),
        }
    }
}

/// A provider config, with the Secrets that it names.
pub struct Credentials {
    pub(crate) config: Object,
    pub(crate) secrets: Vec<(SecretRef, Object)>,
}

impl Credentials {
    /// The config itself.
    pub fn config(&self) -> &Object {
        &self.config
    }

    /// Whether this is a `ClusterProviderConfig`. Only such a one may use the controller's own identity.
    pub fn is_cluster_wide(&self) -> bool {
        self.config.namespace().is_none()
    }

    /// Whether the config or one of its Secrets is being deleted.
    pub(crate) fn is_going(&self) -> bool {
        self.config.is_deleting() || self.secrets.iter().any(|(_, secret)| secret.is_deleting())
    }

    /// The data of one of [`crate::Provider::secrets`].
    pub fn secret(&self, reference: &SecretRef) -> Details {
        let found = self.secrets.iter().find(|(named, _)| named == reference);
        found.map(|(_, secret)| secret.secret_data()).unwrap_or_default()
    }

    /// One key of one of [`crate::Provider::secrets`], or an error that names it.
    pub fn value(&self, reference: &SecretRef, key: &str) -> Result<String> {
        self.secret(reference).remove(key).ok_or_else(|| {
            let message = format!("{:?}: Secret {} has no key {key:?}", self.config, reference.name);
            Error::stop(Reason::InvalidProviderConfig, message)
        })
    }

    /// Changes whenever the config's spec or the data of one of its Secrets does.
    pub fn fingerprint(&self) -> String {
        let data: Vec<_> = self.secrets.iter().map(|(_, secret)| &secret["data"]).collect();
        naming::digest(&json!([self.config.namespace(), self.config["spec"], data]))
    }
}
