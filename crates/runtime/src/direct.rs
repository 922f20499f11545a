//! Requests that go through no cache.

use corbel_api::{Object, keys::FIELD_MANAGER, naming::truncate};
use http::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Api, Error,
    api::{encode, selector_parameter},
    fence::FENCE,
    writer::{is_finalized, log_deletion},
};

const BY_HAND: &str = "corbel-cli";
/// A field manager has at most 128 characters.
const LONGEST_USER: usize = 100;

impl Api {
    /// The objects in one namespace or in all that have a label, whatever its value; or all of them.
    pub async fn list_labelled(&self, namespace: Option<&str>, label: Option<&str>) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        self.each(namespace, label, |object| objects.push(object)).await.map(|()| objects)
    }

    /// As [`Api::list_labelled`], with one page in memory at a time.
    pub async fn each(
        &self,
        namespace: Option<&str>,
        label: Option<&str>,
        mut visit: impl FnMut(Object),
    ) -> Result<(), Error> {
        self.pages(namespace, &selector_parameter(label), |json| visit(self.parse(json))).await.map(drop)
    }

    /// The objects in one namespace or in all, of which a field that the server can select by has this value.
    pub async fn list_by_field(&self, namespace: Option<&str>, field: &str, value: &str) -> Result<Vec<Object>, Error> {
        let (mut objects, selector) = (Vec::new(), format!("&fieldSelector={}", encode(&format!("{field}={value}"))));
        self.pages(namespace, &selector, |json| objects.push(self.parse(json))).await?;
        Ok(objects)
    }

    /// Creates an object, or fails with [`Error::Conflict`] if the name is taken.
    pub async fn post(&self, body: &Value) -> Result<Object, Error> {
        let path = self.collection_path(body["metadata"]["namespace"].as_str())?;
        self.write(Method::POST, &format!("{path}?fieldManager={FIELD_MANAGER}"), "application/json", body).await
    }

    /// Sends a controller's JSON merge patch, unless `current` has changed since it was read.
    pub async fn patch(&self, current: &Object, mut patch: Value) -> Result<Object, Error> {
        patch["metadata"]["resourceVersion"] = current.resource_version().into();
        let path = format!("{}?fieldManager={FIELD_MANAGER}", self.object_path(&current.key())?);
        self.write(Method::PATCH, &path, "application/merge-patch+json", &patch).await
    }

    /// Deletes this very object, and returns it if finalizers keep it.
    pub async fn delete(&self, current: &Object) -> Result<Option<Object>, Error> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": current.uid()}});
        match self.write(Method::DELETE, &self.object_path(&current.key())?, "application/json", &options).await {
            Err(Error::NotFound(_)) => Ok(None),
            reply => {
                let reply = reply?;
                log_deletion(current);
                Ok(Some(reply).filter(|reply| reply.is_deleting() && !is_finalized(reply)))
            }
        }
    }

    async fn write(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Object, Error> {
        FENCE.pass().await;
        tracing::debug!(%method, path, "write");
        Ok(self.parse(self.send::<Box<RawValue>>(method, path, Some((content_type, body))).await?.get()))
    }

    /// Asks whether the API server would accept an apply of `body`. Nothing is stored.
    pub async fn apply_dry(&self, body: &Object) -> Result<(), Error> {
        let path = format!("{}?dryRun=All&force=true&fieldManager={FIELD_MANAGER}", self.object_path(&body.key())?);
        self.send::<IgnoredAny>(Method::PATCH, &path, Some(("application/apply-patch+yaml", body))).await.map(drop)
    }

    /// Asks whether the API server would create `body`, or replace the version that it names. Nothing is stored.
    pub async fn store_dry(&self, body: &Object) -> Result<(), Error> {
        let (method, path) = match body.resource_version() {
            "" => (Method::POST, self.collection_path(body.namespace())?),
            _ => (Method::PUT, self.object_path(&body.key())?),
        };
        let path = format!("{path}?dryRun=All&fieldValidation=Ignore");
        self.send::<IgnoredAny>(method, &path, Some(("application/json", body))).await.map(drop)
    }

    /// Replaces the whole object, unless it has changed since the version that `body` names.
    pub async fn replace(&self, body: &Object) -> Result<Object, Error> {
        let path = format!("{}?fieldManager={FIELD_MANAGER}", self.object_path(&body.key())?);
        self.write(Method::PUT, &path, "application/json", body).await
    }

    /// The first objects of all namespaces, as they are now.
    pub async fn list_first(&self, count: usize) -> Result<Vec<Object>, Error> {
        let (path, mut objects) = (format!("{}?limit={count}", self.collection_path(None)?), Vec::new());
        self.page(&path, |json| objects.push(self.parse(json))).await?;
        Ok(objects)
    }

    /// Sends a JSON merge patch, unless `current` has changed since it was read.
    pub async fn merge(&self, current: &Object, patch: Value) -> Result<(), Error> {
        self.merge_as(BY_HAND, current, patch).await
    }

    /// As [`Api::merge`], with the user's name in the field manager, since Kubernetes notes no user on an object.
    pub async fn merge_signed(&self, current: &Object, patch: Value) -> Result<(), Error> {
        let user = self.transport.user().await.map(|user| format!(" ({})", truncate(&user, LONGEST_USER)));
        let signature = user.unwrap_or_default().replace(|c: char| !matches!(c, ' '..='~'), "?");
        self.merge_as(&format!("{BY_HAND}{signature}"), current, patch).await
    }

    async fn merge_as(&self, manager: &str, current: &Object, mut patch: Value) -> Result<(), Error> {
        patch["metadata"]["resourceVersion"] = current.resource_version().into();
        let path = format!("{}?fieldManager={}", self.object_path(&current.key())?, encode(manager));
        self.send::<IgnoredAny>(Method::PATCH, &path, Some(("application/merge-patch+json", &patch))).await.map(drop)
    }

    /// Replaces the status, unless `current` has changed since it was read.
    pub async fn replace_status(&self, current: &Object, status: Value) -> Result<(), Error> {
        let mut body = current.clone().into_value();
        body["status"] = status;
        let path = format!("{}/status?fieldManager={BY_HAND}", self.object_path(&current.key())?);
        self.send::<IgnoredAny>(Method::PUT, &path, Some(("application/json", &body))).await.map(drop)
    }
}
