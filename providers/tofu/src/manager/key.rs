//! The key that seals states.

use corbel_api::{Health, ObjectKey, Query, Reason, TypeRef};
use corbel_runtime::{Error, Runtime, Waker};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::json;

const KEY_LENGTH: usize = 43;

/// The Secret whose entry `key` it is.
pub(crate) fn key_secret(namespace: &str) -> ObjectKey {
    ObjectKey::new(Some(namespace), "corbel-tofu-key")
}

/// Makes the key if there is none. `in_use` is written back if the Secret has been deleted meanwhile.
pub(super) async fn ensure(
    runtime: &Runtime,
    namespace: &str,
    in_use: Option<&str>,
    waker: &Waker,
) -> Result<String, Health> {
    if let Some(key) = read(runtime, namespace, waker).await? {
        return Ok(key);
    }
    let place = key_secret(namespace);
    let key = in_use.map_or_else(|| Alphanumeric.sample_string(&mut rand::rng(), KEY_LENGTH), str::to_owned);
    let metadata = json!({"namespace": place.namespace, "name": place.name});
    let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": key}});
    let created = async { runtime.api(&TypeRef::secret()).await?.post(&body).await };
    created.await.map(|_| key).map_err(|error| failure(&place, &error))
}

/// Nothing while the Secret is missing.
pub(super) async fn read(runtime: &Runtime, namespace: &str, waker: &Waker) -> Result<Option<String>, Health> {
    let place = key_secret(namespace);
    let found = runtime.read(&Query::named(TypeRef::secret(), place.clone()), waker).await;
    let Some(secret) = found.map_err(|error| failure(&place, &error))?.pop() else { return Ok(None) };
    let lacking = || Health::stalled(Reason::BrokenState, format!("Secret {place} has no entry `key`"));
    secret.secret_data().remove("key").filter(|key| !key.is_empty()).map(Some).ok_or_else(lacking)
}

fn failure(place: &ObjectKey, error: &Error) -> Health {
    error.health().map_message(|why| format!("Secret {place}: {why}"))
}
