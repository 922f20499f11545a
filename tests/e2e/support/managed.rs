//! Managed resources of any provider.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::{Kind, Sandbox};

impl Sandbox {
    /// Applies a managed resource whose spec has only `forProvider`.
    pub(crate) async fn manage(&self, kind: Kind<'_>, name: &str, for_provider: Value) {
        self.apply_spec(kind, name, json!({"forProvider": for_provider})).await;
    }

    pub(crate) async fn apply_spec(&self, kind: Kind<'_>, name: &str, spec: Value) {
        self.try_apply_spec(kind, name, spec).await.unwrap_or_else(|error| panic!("{error}"));
    }

    pub(crate) async fn try_apply_spec(&self, kind: Kind<'_>, name: &str, spec: Value) -> Result<Value, String> {
        let object = json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}, "spec": spec});
        self.try_apply_value(object).await
    }

    /// Merges fields into `forProvider`.
    pub(crate) async fn edit_parameters(&self, kind: Kind<'_>, name: &str, fields: Value) {
        self.patch(kind, name, json!({"spec": {"forProvider": fields}})).await;
    }

    /// Has the provider look at the resource now, and not at the next poll.
    pub(crate) async fn ask_for_a_look(&self, kind: Kind<'_>, name: &str) {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let annotations = json!({"example.org/look": NEXT.fetch_add(1, Ordering::Relaxed).to_string()});
        self.patch(kind, name, json!({"metadata": {"annotations": annotations}})).await;
    }

    /// Returns when a new pass has found the resource Ready. The spec changes in form, so that the status shows it.
    pub(crate) async fn ready_again(&self, kind: Kind<'_>, name: &str) -> Value {
        let is_spelled_out = self.get(kind, name).await["spec"]["managementPolicies"].is_array();
        let policies = (!is_spelled_out).then_some(["*"]);
        self.patch(kind, name, json!({"spec": {"managementPolicies": policies}})).await;
        self.ready(kind, name).await
    }

    /// The name of the resource in its own system, once it is Ready.
    pub(crate) async fn external_name(&self, kind: Kind<'_>, name: &str) -> String {
        self.ready(kind, name).await["status"]["externalName"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn delete_and_wait(&self, kind: Kind<'_>, name: &str) {
        self.delete(kind, name).await;
        self.gone(kind, name).await;
    }
}
