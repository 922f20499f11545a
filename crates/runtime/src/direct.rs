//! Requests for commands, which keep no cache.

use corbel_api::{Object, keys::FIELD_MANAGER};
use http::Method;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{Api, Error, api::selector_parameter};

impl Api {
    /// The objects of all namespaces that have a label, whatever its value; or all of them.
    pub async fn list_labelled(&self, label: Option<&str>) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        self.pages(None, &selector_parameter(label), |json| objects.push(self.parse(json.get()))).await?;
        Ok(objects)
    }

    /// Asks whether the API server would accept an apply of `body`. Nothing is stored.
    pub async fn apply_dry(&self, body: &Object) -> Result<(), Error> {
        let path = format!("{}?dryRun=All&force=true&fieldManager={FIELD_MANAGER}", self.object_path(&body.key())?);
        self.send::<IgnoredAny>(Method::PATCH, &path, Some(("application/apply-patch+yaml", body))).await.map(drop)
    }

    /// Sends a JSON merge patch, unless `current` has changed since it was read.
    pub async fn merge(&self, current: &Object, mut patch: Value) -> Result<(), Error> {
        patch["metadata"]["resourceVersion"] = current.resource_version().into();
        let path = format!("{}?fieldManager=corbel-cli", self.object_path(&current.key())?);
        self.send::<IgnoredAny>(Method::PATCH, &path, Some(("application/merge-patch+json", &patch))).await.map(drop)
    }

    /// Replaces the status, unless `current` has changed since it was read.
    pub async fn replace_status(&self, current: &Object, status: Value) -> Result<(), Error> {
        let mut body = current.clone().into_value();
        body["status"] = status;
        let path = format!("{}/status?fieldManager=corbel-cli", self.object_path(&current.key())?);
        self.send::<IgnoredAny>(Method::PUT, &path, Some(("application/json", &body))).await.map(drop)
    }
}
