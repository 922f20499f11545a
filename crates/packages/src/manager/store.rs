//! Objects that the manager keeps without a cache of their kind: a pod's surroundings, and roles.

use corbel_api::{Object, ObjectKey, Query, TypeRef};
use corbel_runtime::{Error, Waker};
use serde_json::{Value, json};

use super::Manager;

impl Manager {
    /// `waker` is woken when it changes.
    pub(super) async fn read(&self, kind: TypeRef, key: ObjectKey, waker: &Waker) -> Result<Option<Object>, Error> {
        Ok(self.runtime.read(&Query::named(kind, key), waker).await?.pop())
    }

    /// What is stored under the kind and name of `body`.
    pub(super) async fn stored(&self, body: &Object, waker: &Waker) -> Result<Option<Object>, Error> {
        self.read(body.type_ref(), body.key(), waker).await
    }

    pub(super) async fn secret(&self, name: &str, waker: &Waker) -> Result<Option<Object>, Error> {
        self.read(TypeRef::secret(), self.in_namespace(name), waker).await
    }

    pub(super) fn in_namespace(&self, name: &str) -> ObjectKey {
        ObjectKey::new(Some(&self.options.namespace), name)
    }

    /// Creates the object, or gives it those fields of `body` that it lacks.
    pub(super) async fn keep(&self, current: Option<Object>, body: Value) -> Result<Object, Error> {
        let body = Object::from(body);
        let api = self.runtime.api(&body.type_ref()).await?;
        match current {
            Some(current) if covers(&current, &body) => Ok(current),
            Some(current) => api.patch(&current, body.into_value()).await,
            None => match api.post(&body).await {
                Err(Error::NotFound(_)) if body.namespace().is_some() => {
                    let namespace =
                        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": body.namespace()}});
                    self.runtime.api(&TypeRef::new("v1", "Namespace")).await?.post(&namespace).await?;
                    api.post(&body).await
                }
                created => created,
            },
        }
    }

    pub(super) async fn delete(&self, object: &Object) -> Result<(), Error> {
        if !object.is_deleting() {
            self.runtime.api(&object.type_ref()).await?.delete(object).await?;
        }
        Ok(())
    }
}

/// Whether a merge patch of `wanted` would change nothing but what the server fills in.
pub(super) fn covers(stored: &Value, wanted: &Value) -> bool {
    match (wanted, stored) {
        (Value::Object(fields), _) => fields.iter().all(|(field, wanted)| covers(&stored[field], wanted)),
        (Value::Array(wanted), Value::Null) => wanted.is_empty(),
        (Value::Array(wanted), Value::Array(stored)) => {
            wanted.len() == stored.len() && stored.iter().zip(wanted).all(|(stored, wanted)| covers(stored, wanted))
        }
        _ => stored == wanted,
    }
}

/// The entries of some maps, of which the later win. Anything that is no map is skipped.
pub(super) fn joined<'a>(maps: impl IntoIterator<Item = &'a Value>) -> Value {
    maps.into_iter().filter_map(Value::as_object).flatten().map(|(key, value)| (key, value.clone())).collect()
}
