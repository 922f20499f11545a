//! Reading and writing objects of any kind, as JSON, in the test's namespace.

use std::collections::BTreeMap;

use anyhow::Result;
use kube::api::{Api, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, PropagationPolicy};
use serde_json::{Value, json};

use super::{Kind, Sandbox, name_of, rights};

impl Sandbox {
    pub(crate) async fn api(&self, (api_version, kind): Kind<'_>) -> Api<DynamicObject> {
        self.cluster.api(api_version, kind, Some(&self.namespace)).await.unwrap()
    }

    /// Applies every document on the server and returns the last as stored. The text `$NAMESPACE`
    /// stands for the test's namespace, to make cluster-wide names and API groups its own.
    pub(crate) async fn apply(&self, yaml: &str) -> Value {
        self.try_apply(yaml).await.unwrap_or_else(|error| panic!("{error}"))
    }

    pub(crate) async fn try_apply(&self, yaml: &str) -> Result<Value, String> {
        let documents = corbel_sandbox::parse_yaml(&yaml.replace("$NAMESPACE", &self.namespace)).unwrap();
        let mut last = Value::Null;
        for document in documents {
            last = self.try_apply_value(document).await?;
        }
        Ok(last)
    }

    pub(crate) async fn apply_value(&self, object: Value) -> Value {
        self.try_apply_value(object).await.unwrap_or_else(|error| panic!("{error}"))
    }

    pub(crate) async fn try_apply_value(&self, mut object: Value) -> Result<Value, String> {
        // The server drops the namespace of a cluster-scoped object.
        if object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = json!(self.namespace);
        }
        rights::grant_kinds_of(&self.cluster, &self.info, &object).await;
        self.cluster.apply(&object).await.map_err(|error| format!("{error:#}"))
    }

    /// The object; null if there is none.
    pub(crate) async fn get(&self, kind: Kind<'_>, name: &str) -> Value {
        let object = json!(self.api(kind).await.get_opt(name).await.unwrap());
        self.testimony.saw(&object);
        object
    }

    pub(crate) async fn list(&self, kind: Kind<'_>) -> Vec<Value> {
        self.select(kind, "").await
    }

    /// The objects that match a label selector.
    pub(crate) async fn select(&self, kind: Kind<'_>, labels: &str) -> Vec<Value> {
        let list = self.api(kind).await.list(&ListParams::default().labels(labels)).await.unwrap();
        let typed = |item| {
            let mut object = json!(item);
            (object["apiVersion"], object["kind"]) = (json!(kind.0), json!(kind.1));
            object
        };
        list.items.iter().map(typed).collect()
    }

    /// Sends a JSON merge patch.
    pub(crate) async fn patch(&self, kind: Kind<'_>, name: &str, patch: Value) -> Value {
        self.try_patch(kind, name, patch).await.unwrap_or_else(|error| panic!("{error}"))
    }

    pub(crate) async fn try_patch(&self, kind: Kind<'_>, name: &str, patch: Value) -> Result<Value, String> {
        let stored = self.api(kind).await.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await;
        stored.map(|object| json!(object)).map_err(|error| error.to_string())
    }

    /// Merges `status` into the status subresource, in the place of a kind's controller.
    pub(crate) async fn patch_status(&self, kind: Kind<'_>, name: &str, status: Value) -> Value {
        let patch = Patch::Merge(json!({"status": status}));
        json!(self.api(kind).await.patch_status(name, &PatchParams::default(), &patch).await.unwrap())
    }

    /// Sends a PUT.
    pub(crate) async fn replace(&self, kind: Kind<'_>, object: &Value) -> Value {
        let body = serde_json::from_value(object.clone()).unwrap();
        json!(self.api(kind).await.replace(name_of(object), &PostParams::default(), &body).await.unwrap())
    }

    /// Asks for deletion in the background, and does not wait for it.
    pub(crate) async fn delete(&self, kind: Kind<'_>, name: &str) {
        self.delete_with(kind, name, PropagationPolicy::Background).await;
    }

    pub(crate) async fn delete_with(&self, kind: Kind<'_>, name: &str, policy: PropagationPolicy) {
        let params = DeleteParams { propagation_policy: Some(policy), ..DeleteParams::default() };
        self.api(kind).await.delete(name, &params).await.unwrap();
    }

    /// A Secret's values, once it exists.
    pub(crate) async fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let read = async || self.cluster.secret(&self.namespace, name).await.unwrap();
        self.eventually(&format!("the Secret {name} exists"), read, Option::is_some).await.unwrap_or_default()
    }
}
