//! Writes. Each carries a precondition, so that none reaches an object other than the one that was read.

use std::sync::Arc;

use corbel_api::{Object, ObjectKey, keys::FIELD_MANAGER};
use http::Method;
use serde_json::{Value, json, value::RawValue};

use crate::{Cache, Error, api::encode, fence::FENCE, store::version_number};

const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const JSON: &str = "application/json";

/// In whose name writes are made, where that is not Corbel's.
#[derive(Clone, Default)]
pub(crate) struct Author {
    manager: Option<Arc<str>>,
    user: Option<Arc<str>>,
}

impl Cache {
    /// The same cache, whose writes go under another field manager than Corbel's if one is given.
    #[must_use]
    pub fn managed_by(self, manager: Option<&str>) -> Self {
        Self(self.0, Author { manager: manager.map(Into::into), ..self.1 })
    }

    /// The same cache, whose writes have only the rights of `user` if one is given.
    #[must_use]
    pub fn written_as(self, user: Option<&str>) -> Self {
        Self(self.0, Author { user: user.map(Into::into), ..self.1 })
    }

    /// Creates an object that merge patches will maintain, or fails with [`Error::Conflict`] if the name is taken.
    ///
    /// Unlike an apply, this drops unknown fields instead of refusing them.
    pub async fn post(&self, body: &Value) -> Result<Object, Error> {
        let collection = self.api().collection_path(body["metadata"]["namespace"].as_str())?;
        let path = format!("{collection}?{}", self.parameters());
        self.write(&key_of(body), Method::POST, &path, JSON, &self.0.contents.filter.stamp(body.clone())).await
    }

    /// Creates an object, or fails with [`Error::Conflict`] if the name is taken.
    ///
    /// This is a server-side apply, so that a later [`Cache::apply`] removes the fields that it leaves out.
    pub async fn create(&self, body: Value) -> Result<Object, Error> {
        let key = key_of(&body);
        // The server ignores the version when it creates, and no existing object has this one.
        self.send_apply(&key, with_metadata(body, "resourceVersion", "1")).await
    }

    /// Makes `body` the whole of what Corbel manages in `current`, and leaves other managers' fields alone.
    pub async fn apply(&self, current: &Object, body: Value) -> Result<Object, Error> {
        // Without the UID the server would recreate a deleted object, or merge into its successor.
        match self.send_apply(&current.key(), with_metadata(body, "uid", current.uid())).await {
            Err(Error::Invalid(message)) if message.contains("metadata.uid") => Err(Error::Conflict(message)),
            result => result,
        }
    }

    /// Sends a JSON merge patch, unless `current` has changed since it was read.
    pub async fn patch(&self, current: &Object, patch: Value) -> Result<Object, Error> {
        let path = format!("{}?{}", self.api().object_path(&current.key())?, self.parameters());
        let patch = with_metadata(patch, "resourceVersion", current.resource_version());
        self.write(&current.key(), Method::PATCH, &path, MERGE, &patch).await
    }

    /// Adds or removes a finalizer. It writes nothing if there is nothing to change.
    pub async fn set_finalizer(&self, current: &Object, finalizer: &str, present: bool) -> Result<Object, Error> {
        if current.has_finalizer(finalizer) == present {
            return Ok(current.clone());
        }
        let others = current.finalizers().filter(|other| *other != finalizer);
        let finalizers: Vec<&str> = others.chain(present.then_some(finalizer)).collect();
        self.patch(current, json!({"metadata": {"finalizers": finalizers}})).await
    }

    /// Replaces the status, unless `current` has changed since it was read. It writes nothing if that is equal.
    pub async fn set_status(&self, current: &Object, status: Value) -> Result<Object, Error> {
        if current["status"] == status {
            return Ok(current.clone());
        }
        let mut body = copy_without(current, &["metadata", "status"]);
        body["metadata"] = copy_without(&current["metadata"], &["managedFields"]);
        body["status"] = status;
        let path = format!("{}/status?{}", self.api().object_path(&current.key())?, self.parameters());
        self.write(&current.key(), Method::PUT, &path, JSON, &body).await
    }

    /// Deletes this very object, leaving its dependents to the garbage collector. One that is gone is no error.
    pub async fn delete(&self, current: &Object) -> Result<(), Error> {
        self.delete_with(current, false, false).await
    }

    /// As [`Cache::delete`]. `in_foreground` keeps the object until its dependents are gone, and `if_unchanged` refuses
    /// if `current` has changed since it was read.
    pub async fn delete_with(&self, current: &Object, in_foreground: bool, if_unchanged: bool) -> Result<(), Error> {
        let policy = if in_foreground { "Foreground" } else { "Background" };
        let mut preconditions = json!({"uid": current.uid()});
        if if_unchanged {
            preconditions["resourceVersion"] = current.resource_version().into();
        }
        self.send_delete(current, &json!({"propagationPolicy": policy, "preconditions": preconditions})).await
    }

    /// As [`Cache::delete`], unless `current` has changed since it was read.
    pub async fn delete_unchanged(&self, current: &Object) -> Result<(), Error> {
        self.delete_with(current, false, true).await
    }

    /// Replaces the whole object, unless it has changed since the version that `body` names.
    pub async fn replace(&self, body: &Value) -> Result<Object, Error> {
        let key = key_of(body);
        self.write(&key, Method::PUT, &format!("{}?{}", self.api().object_path(&key)?, self.parameters()), JSON, body)
            .await
    }

    async fn send_delete(&self, current: &Object, options: &Value) -> Result<(), Error> {
        let key = current.key();
        let reply = self.write(&key, Method::DELETE, &self.api().object_path(&key)?, JSON, options).await;
        match reply.inspect(|_| log_deletion(current)) {
            Ok(reply) if reply.is_deleting() => return Ok(()),
            Ok(_) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
        self.hide(current);
        Ok(())
    }

    /// Reads an object from the API server, where a stale answer would do harm, and updates the cache with it.
    pub async fn refresh(&self, key: &ObjectKey) -> Result<Option<Object>, Error> {
        let cached = self.get(key);
        let live = self.api().get(key).await?;
        match (&live, cached) {
            (Some(live), _) => self.remember(live, &live.to_string()),
            (None, Some(cached)) => self.hide(&cached),
            (None, None) => {}
        }
        Ok(live)
    }

    /// Nobody would read the warnings of field validation, for which the server parses an apply a second time.
    fn parameters(&self) -> String {
        format!("fieldValidation=Ignore&fieldManager={}", encode(self.1.manager.as_deref().unwrap_or(FIELD_MANAGER)))
    }

    async fn send_apply(&self, key: &ObjectKey, body: Value) -> Result<Object, Error> {
        let path = format!("{}?{}&force=true", self.api().object_path(key)?, self.parameters());
        self.write(key, Method::PATCH, &path, APPLY, &self.0.contents.filter.stamp(body)).await
    }

    async fn write(
        &self,
        key: &ObjectKey,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Object, Error> {
        FENCE.pass().await;
        tracing::debug!(%method, path, "write");
        let mut open = self.0.contents.open_write(key);
        let reply: Box<RawValue> =
            self.api().transport.send(self.1.user.as_deref(), method, path, Some((content_type, body))).await?;
        let object = self.api().parse(reply.get());
        if is_finalized(&object) {
            self.hide(&object);
        } else {
            self.remember(&object, reply.get());
            open.reply = Some(object.clone());
        }
        Ok(object)
    }

    fn remember(&self, object: &Object, json: &str) {
        let contents = &self.0.contents;
        let mark = contents.filter.mark;
        if !contents.filter.is_in_share(object) {
            contents.store.lock().left(&object.key(), version_number(object.resource_version()));
        } else if let Some(entry) = contents.entry(json).filter(|entry| entry.mark.is_some() || mark.is_none()) {
            contents.store.lock().replied(entry);
        }
    }

    fn hide(&self, object: &Object) {
        self.0.contents.store.lock().deleted(&object.key(), object.uid());
    }
}

/// Every deletion that a controller sends comes by here.
pub(crate) fn log_deletion(object: &Object) {
    if !object.is_deleting() {
        tracing::info!(?object, claim = object.annotation(corbel_api::keys::CLAIM), "deleted");
    }
}

/// Whether nothing keeps a deleted object any longer. Namespaces and pods have further ways to linger.
pub(crate) fn is_finalized(object: &Object) -> bool {
    object.is_deleting()
        && object.finalizers().next().is_none()
        && object["spec"]["finalizers"].is_null()
        && object["metadata"]["deletionGracePeriodSeconds"].as_i64().unwrap_or_default() == 0
}

fn key_of(body: &Value) -> ObjectKey {
    let text = |field: &str| body["metadata"][field].as_str().filter(|text| !text.is_empty());
    ObjectKey::new(text("namespace"), text("name").unwrap_or_default())
}

fn copy_without(object: &Value, left_out: &[&str]) -> Value {
    let kept = object.as_object().into_iter().flatten().filter(|(field, _)| !left_out.contains(&field.as_str()));
    kept.map(|(field, value)| (field, value.clone())).collect()
}

fn with_metadata(mut body: Value, field: &str, value: &str) -> Value {
    let metadata = body.as_object_mut().map(|fields| fields.entry("metadata").or_insert_with(|| json!({})));
    if let Some(metadata) = metadata.and_then(Value::as_object_mut) {
        metadata.insert(field.to_owned(), value.into());
    }
    body
}
