//! `Thing` claims, which each test composes in its own way.

use serde_json::{Value, json};

use super::{COMPOSITION, CRD, DEFINITION, Kind, Sandbox, condition};

pub(crate) const THING: Kind = ("test.example.org/v1", "Thing");
pub(crate) const PART: Kind = ("test.example.org/v1", "Part");

impl Sandbox {
    /// The shared sandbox, with `Thing` and `Part` served.
    pub(crate) async fn with_things() -> Self {
        let sandbox = Self::shared().await;
        sandbox.install_things().await;
        sandbox
    }

    pub(crate) async fn install_things(&self) {
        if self.get(DEFINITION, "things.test.example.org").await.is_null() {
            self.apply(include_str!("../fixtures/things.yaml")).await;
        }
        self.established("parts.test.example.org").await;
        self.ready(DEFINITION, "things.test.example.org").await;
    }

    pub(crate) async fn established(&self, crd: &str) {
        self.until(CRD, crd, "is established", |crd| condition(crd, "Established")["status"] == "True").await;
    }

    /// A Composition for `Thing` that is named after the test's namespace and has this YAML as its spec.
    pub(crate) fn composition(&self, spec: &str) -> Value {
        let mut spec = corbel_sandbox::parse_yaml(&spec.replace("$NAMESPACE", &self.namespace)).unwrap().remove(0);
        spec["compositeTypeRef"] = json!({"apiVersion": THING.0, "kind": THING.1});
        json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": {"name": self.namespace}, "spec": spec})
    }

    /// Applies [`Sandbox::composition`], which must be valid, and returns its revision.
    pub(crate) async fn compose(&self, spec: &str) -> String {
        self.apply_value(self.composition(spec)).await;
        let is_seen = |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
        let seen = self.until(COMPOSITION, &self.namespace, "is checked", is_seen).await;
        assert_ne!(condition(&seen, "Ready")["reason"], "Invalid", "{}", seen["status"]);
        seen["status"]["revision"].as_str().unwrap().to_owned()
    }

    /// A claim on the test's composition.
    pub(crate) fn thing_manifest(&self, name: &str, mut spec: Value) -> Value {
        spec["compositionRef"] = json!({"name": self.namespace});
        let metadata = json!({"name": name, "namespace": self.namespace});
        json!({"apiVersion": THING.0, "kind": THING.1, "metadata": metadata, "spec": spec})
    }

    pub(crate) async fn thing(&self, name: &str, spec: Value) -> Value {
        self.apply_value(self.thing_manifest(name, spec)).await
    }

    /// Waits until a `Thing` is Ready on a revision.
    pub(crate) async fn ready_on(&self, name: &str, revision: &str) -> Value {
        let holds = |claim: &Value| super::is_ready(claim) && claim["status"]["revision"] == revision;
        self.until(THING, name, &format!("is Ready on {revision}"), holds).await
    }

    /// The child that a claim's resource has, once there is one.
    pub(crate) async fn child_of(&self, kind: Kind<'_>, claim: &str, resource: &str) -> Value {
        let has_child = |claim: &Value| inventory_entry(claim, resource)["uid"].is_string();
        let claim = self.until(kind, claim, &format!("has a child for {resource}"), has_child).await;
        let text = |field: &str| inventory_entry(&claim, resource)[field].as_str().unwrap();
        self.exists((text("apiVersion"), text("kind")), text("name")).await
    }
}

/// A resource's entry in a claim's status; null if there is none.
pub(crate) fn inventory_entry<'a>(claim: &'a Value, resource: &str) -> &'a Value {
    let mut entries = claim["status"]["resources"].as_array().into_iter().flatten();
    entries.find(|entry| entry["resource"] == resource).unwrap_or(&Value::Null)
}

#[track_caller]
pub(crate) fn uid_of(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().expect("an object that exists")
}
