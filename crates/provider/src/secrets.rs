//! The password Secret, the state Secret and the connection Secret of a managed resource.
//!
//! They are marked with a label that derives from the object's kind, namespace and name. An owner reference would let
//! the garbage collector take the password while the database lives on.

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{
    Object, ObjectKey, Reason, TypeRef,
    naming::{self, ClaimRef},
};
use corbel_runtime::{Api, Cache, Runtime, Waker};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use crate::{
    config::read,
    credentials::Details,
    error::{Error, Result},
    managed::FINALIZER,
    password::{Entry, Keyring},
    usage::is_in_use_finalizer,
};

/// Label on a Secret: the id of the managed resource that writes it.
pub(crate) const OWNER_ID: &str = "corbel.dev/managed-id";
/// Annotation on a Secret: that resource, as `KIND.GROUP/NAMESPACE/NAME`.
pub(crate) const OWNER: &str = "corbel.dev/managed-resource";
/// Annotation on a connection Secret: what is needed to rebuild the password Secret from it.
const PASSWORD_RECORD: &str = "corbel.dev/password-record";
/// Finalizer on a state Secret while its object exists. A namespace's deletion would otherwise take the state first.
const STATE_FINALIZER: &str = "corbel.dev/state";

/// A namespace that cannot be deleted.
const KEPT_IN: &str = "kube-system";

/// The Secret whose key `state` holds what a kind keeps for `object`.
pub fn state_secret(object: &Object) -> ObjectKey {
    ObjectKey::new(object.namespace(), &own_name("state", &ClaimRef::of(object)))
}

fn own_name(purpose: &str, owner: &ClaimRef) -> String {
    naming::derive(&format!("{purpose}-{}", owner.key.name), &[&owner.id()], 63)
}

/// `SCHEME://USER:PASSWORD@HOST:PORT/DATABASE`, with every part escaped.
pub fn connection_uri(scheme: &str, user: &str, password: &str, host: &str, port: &str, database: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let escape = |text| utf8_percent_encode(text, RESERVED).to_string();
    let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { escape(host) };
    format!("{scheme}://{}:{}@{host}:{}/{}", escape(user), escape(password), escape(port), escape(database))
}

/// The Secrets of one object.
pub(crate) struct Secrets<'a> {
    runtime: &'a Runtime,
    cache: &'a Cache,
    waker: Waker,
    owner: ClaimRef,
    id: String,
    keyring_name: String,
    state_name: String,
}

impl<'a> Secrets<'a> {
    pub(crate) fn of(runtime: &'a Runtime, cache: &'a Cache, waker: Waker, object: &Object) -> Self {
        Self::owned_by(runtime, cache, waker, ClaimRef::of(object))
    }

    pub(crate) fn owned_by(runtime: &'a Runtime, cache: &'a Cache, waker: Waker, owner: ClaimRef) -> Self {
        let id = owner.id();
        let [keyring_name, state_name] = ["password", "state"].map(|it| own_name(it, &owner));
        Self { runtime, cache, waker, owner, id, keyring_name, state_name }
    }

    /// The content of the password Secret.
    pub(crate) fn keyring(&self) -> Option<Keyring> {
        Keyring::read(&self.own(&self.keyring_name)?.secret_data())
    }

    /// The password of the connection Secret.
    pub(crate) fn published(&self) -> Option<Entry> {
        let entry =
            |secret: &Object| Entry::read(secret.secret_data().get("password"), secret.annotation(PASSWORD_RECORD));
        self.all().iter().find_map(entry)
    }

    pub(crate) async fn store(&self, keyring: &Keyring) -> Result<()> {
        self.write(&self.keyring_name, &keyring.data(), None).await
    }

    /// What the kind has asked to keep.
    pub(crate) fn state(&self) -> Option<String> {
        self.own(&self.state_name).or_else(|| self.own_at(&self.kept_key()))?.secret_data().remove("state")
    }

    /// Copies the state of a retained resource to where the deletion of its namespace cannot take it.
    pub(crate) async fn keep_state(&self, state: &str) -> Result<()> {
        self.write_at(self.kept_key(), &[("state".to_owned(), state.to_owned())].into(), None).await
    }

    /// For when the object has its state again.
    pub(crate) async fn drop_kept_state(&self) -> Result<()> {
        if let Some(kept) = self.own_at(&self.kept_key()).filter(|kept| !kept.is_deleting()) {
            self.cache.delete(&kept).await?;
        }
        Ok(())
    }

    /// Changes the state of a retained resource, for which no object stands.
    pub(crate) async fn replace_kept_state(&self, state: &str) -> Result<()> {
        self.keep_state(state).await?;
        self.delete(|name| name == self.state_name).await
    }

    fn kept_key(&self) -> ObjectKey {
        ObjectKey::new(Some(KEPT_IN), &format!("corbel-state-{}", self.id))
    }

    pub(crate) async fn store_state(&self, state: String) -> Result<()> {
        self.write(&self.state_name, &[("state".to_owned(), state)].into(), None).await
    }

    /// For when an object comes from another shard, whose last writes the cache may not show yet.
    pub(crate) async fn refresh(&self, connection_secret: Option<&str>) -> Result<()> {
        for name in [&*self.keyring_name, &self.state_name].into_iter().chain(connection_secret) {
            self.cache.refresh(&self.key(name)).await?;
        }
        Ok(())
    }

    /// For when the object has left the cache. `elsewhere` is asked whether another shard has it. Says whether the
    /// state Secret is being deleted, and must still wait for that shard's object.
    pub(crate) async fn let_state_go(&self, elsewhere: Option<&Api>) -> Result<bool> {
        let Some(secret) = self.own(&self.state_name).filter(|it| it.has_finalizer(STATE_FINALIZER)) else {
            return Ok(false);
        };
        if let Some(objects) = elsewhere
            && let Some(object) = objects.get(&self.owner.key).await?
            && (!object.is_deleting() || object.has_finalizer(FINALIZER))
        {
            return Ok(secret.is_deleting());
        }
        self.cache.set_finalizer(&secret, STATE_FINALIZER, false).await?;
        Ok(false)
    }

    /// Whether the object has a Secret of this name.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.own(name).is_some()
    }

    /// Writes the connection Secret.
    pub(crate) async fn publish(&self, name: &str, details: &Details, password: Option<&Entry>) -> Result<()> {
        if name == self.keyring_name || name == self.state_name {
            let message = format!("Secret {name} is where the password or the state is kept");
            return Err(Error::stop(Reason::SecretConflict, message));
        }
        // Options change how clients connect, so a `uri` that they have without any does not gain them unasked.
        let (mut details, stored) = (details.clone(), self.own(name).and_then(|it| it.secret_data().remove("uri")));
        if let Some(uri) = details.get_mut("uri").filter(|_| stored.is_some_and(|stored| !stored.contains('?'))) {
            uri.truncate(uri.find('?').unwrap_or(uri.len()));
        }
        self.write(name, &details, password.map(Entry::record_json)).await
    }

    /// Deletes connection Secrets other than `wanted`.
    pub(crate) async fn prune(&self, wanted: Option<&str>) -> Result<()> {
        self.delete(|name| name != self.keyring_name && name != self.state_name && Some(name) != wanted).await
    }

    pub(crate) async fn delete_all(&self) -> Result<()> {
        self.delete(|_| true).await?;
        self.drop_kept_state().await
    }

    /// One value of a Secret that someone else keeps in the object's namespace.
    pub(crate) async fn input(&self, name: &str, key: &str) -> Result<Option<String>> {
        let secret = read(self.runtime, &self.waker, TypeRef::secret(), &self.key(name)).await?;
        Ok(secret.and_then(|secret| secret.secret_data().remove(key)))
    }

    /// A password that is given in such a Secret.
    pub(crate) async fn given(&self, name: &str, key: &str) -> Result<String> {
        self.input(name, key).await?.filter(|value| !value.is_empty()).ok_or_else(|| {
            Error::retry(Reason::NoPassword, format!("no Secret {name} with a key {key:?} holds the password"))
        })
    }

    async fn delete(&self, unwanted: impl Fn(&str) -> bool) -> Result<()> {
        for secret in self.all().into_iter().filter(|secret| unwanted(secret.name()) && !secret.is_deleting()) {
            self.cache.delete(&secret).await?;
        }
        Ok(())
    }

    async fn write(&self, name: &str, data: &Details, record: Option<String>) -> Result<()> {
        self.write_at(self.key(name), data, record).await
    }

    async fn write_at(&self, key: ObjectKey, data: &Details, record: Option<String>) -> Result<()> {
        let name = key.name.as_str();
        let encoded: Map<String, Value> =
            data.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value).into())).collect();
        let mut body = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "namespace": key.namespace,
                "name": name,
                "labels": {OWNER_ID: self.id},
                "annotations": {OWNER: self.owner.to_string()},
            },
        });
        if let Some(record) = &record {
            body["metadata"]["annotations"][PASSWORD_RECORD] = record.as_str().into();
        }
        let current = self.own_at(&key);
        let is_guarded = current.as_ref().is_some_and(|current| current.has_finalizer(STATE_FINALIZER));
        let needs_guard = name == self.state_name && !is_guarded;
        if needs_guard {
            let finalizers = current.as_ref().map(|current| current.finalizers_with(STATE_FINALIZER));
            body["metadata"]["finalizers"] = finalizers.unwrap_or(vec![STATE_FINALIZER]).into();
        }
        let written = match current {
            Some(current) if current.is_deleting() && !is_guarded => return self.hasten(&current).await,
            Some(current)
                if !needs_guard
                    && current.secret_data() == *data
                    && current.annotation(PASSWORD_RECORD) == record.as_deref() =>
            {
                return Ok(());
            }
            // A patch of this very version: a password must never be replaced on the word of a stale cache.
            Some(current) => {
                let old_keys =
                    current["data"].as_object().into_iter().flatten().map(|(key, _)| (key.clone(), Value::Null));
                body["data"] = old_keys.chain(encoded).collect();
                body["metadata"]["annotations"][PASSWORD_RECORD] = record.into();
                self.cache.patch(&current, body).await
            }
            None => {
                // Nobody else has a use for the state's name, so only a refusal is worth a look.
                if name != self.state_name {
                    self.require_unclaimed(&key).await?;
                }
                body["data"] = encoded.into();
                let created = self.cache.post(&body).await;
                if matches!(created, Err(corbel_runtime::Error::Conflict(_))) {
                    self.require_unclaimed(&key).await?;
                }
                created
            }
        };
        match written {
            Ok(_) => Ok(()),
            // The server's words may quote the data.
            Err(corbel_runtime::Error::Invalid(_)) => {
                Err(Error::stop(Reason::Rejected, format!("the API server refused Secret {key}; is its name legal?")))
            }
            Err(corbel_runtime::Error::Forbidden(message)) if message.contains("being terminated") => {
                Err(terminating())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn require_unclaimed(&self, key: &ObjectKey) -> Result<()> {
        let existing = read(self.runtime, &self.waker, TypeRef::secret(), key).await?;
        if existing.is_some_and(|secret| secret.label(OWNER_ID) != Some(&self.id)) {
            let message = format!("Secret {key} exists and belongs to someone else, so it is left alone");
            return Err(Error::stop(Reason::SecretConflict, message));
        }
        Ok(())
    }

    /// Lets a deleted Secret go although a provider config uses it, since it is about to be written anew.
    async fn hasten(&self, secret: &Object) -> Result<()> {
        let namespaces = self.runtime.api(&TypeRef::new("v1", "Namespace")).await?;
        let namespace = namespaces.get(&ObjectKey::new(None, secret.namespace().unwrap_or_default())).await?;
        if namespace.is_none_or(|namespace| namespace.is_deleting()) {
            return Err(terminating());
        }
        if !secret.finalizers().any(is_in_use_finalizer) {
            let message = format!("{secret:?} is being deleted, and waits for a finalizer");
            return Err(Error::wait(Reason::SecretDeleting, message));
        }
        let others: Vec<_> = secret.finalizers().filter(|finalizer| !is_in_use_finalizer(finalizer)).collect();
        self.cache.patch(secret, json!({"metadata": {"finalizers": others}})).await?;
        Err(Error::wait(Reason::Outdated, "the Secret is written next"))
    }

    /// The label can be copied to another namespace, where it means nothing.
    fn all(&self) -> Vec<Object> {
        let mut secrets = self.cache.marked(&self.id);
        secrets.retain(|secret| secret.namespace() == self.owner.key.namespace.as_deref());
        secrets
    }

    fn own(&self, name: &str) -> Option<Object> {
        self.own_at(&self.key(name))
    }

    fn own_at(&self, key: &ObjectKey) -> Option<Object> {
        self.cache.get(key).filter(|secret| secret.label(OWNER_ID) == Some(&self.id))
    }

    fn key(&self, name: &str) -> ObjectKey {
        ObjectKey::new(self.owner.key.namespace.as_deref(), name)
    }
}

fn terminating() -> Error {
    Error::wait(Reason::NamespaceTerminating, "the namespace is being deleted")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_data_in_a_uri() {
        let uri = connection_uri("postgresql", "a@b", "p:/?#% é", "::1", "5432", "d/b?sslmode=disable");
        assert_eq!(uri, "postgresql://a%40b:p%3A%2F%3F%23%25%20%C3%A9@[::1]:5432/d%2Fb%3Fsslmode%3Ddisable");
    }
}
