//! Unmodified OpenTofu providers, as kinds of managed resources.

mod all_types;
mod cases;
mod catalog;
mod faults;
mod installation;
mod life_cycle;
mod oracle;
mod ownership;
mod secrets;
mod tools;
mod wiretap;

use serde_json::{Value, json};

use crate::support::{COMPOSITION, DEFINITION, Kind, SECRET, Sandbox, name_of};

const AWS: &str = "aws.tofu.corbel.dev/v1alpha1";
const AWS_CONFIG: Kind = (AWS, "ClusterProviderConfig");
const ROLE: Kind = (AWS, "IamRole");
const TOPIC: Kind = (AWS, "SnsTopic");
const PARAMETER: Kind = (AWS, "SsmParameter");
const PASSWORD: Kind = ("random.tofu.corbel.dev/v1alpha1", "Password");
const EXTERNAL_NAME: &str = "crossplane.io/external-name";
const PAUSED: &str = "crossplane.io/paused";
const TRUST: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}]}"#;

/// An object that names a resource which exists.
fn importing(kind: Kind<'_>, name: &str, external_name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "annotations": {EXTERNAL_NAME: external_name}});
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})
}

impl Sandbox {
    /// A copy of a provider's `default` config with further fields, under the namespace's name. Returns a reference.
    async fn own_config(&self, kind: Kind<'_>, fields: Value) -> Value {
        let mut spec = self.get(kind, "default").await["spec"].take();
        json_patch::merge(&mut spec, &fields);
        self.apply_spec(kind, &self.namespace, spec).await;
        json!({"name": self.namespace})
    }

    /// Defines a kind of claim with one resource, in a group of this test's own. Returns its `apiVersion`.
    async fn define_api(&self, kind: &str, template: Value) -> String {
        let (group, plural) = (format!("{}.example.org", self.namespace), format!("{}s", kind.to_lowercase()));
        let version = json!({"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let spec = json!({"group": group, "names": {"kind": kind, "plural": plural}, "versions": [version]});
        self.apply_spec(DEFINITION, &format!("{plural}.{group}"), spec).await;
        self.apply_value(self.composition_with(kind, template)).await;
        self.ready(COMPOSITION, &self.namespace).await;
        format!("{group}/v1")
    }

    fn composition_with(&self, kind: &str, template: Value) -> Value {
        let composite = json!({"apiVersion": format!("{}.example.org/v1", self.namespace), "kind": kind});
        let spec = json!({"compositeTypeRef": composite, "resources": [{"name": "it", "template": template}]});
        json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": {"name": self.namespace}, "spec": spec})
    }

    async fn pause(&self, kind: Kind<'_>, name: &str) {
        self.patch(kind, name, json!({"metadata": {"annotations": {PAUSED: "true"}}})).await;
        self.reports(kind, name, "ReconcilePaused").await;
    }

    async fn resume(&self, kind: Kind<'_>, name: &str) {
        self.patch(kind, name, json!({"metadata": {"annotations": {PAUSED: null}}})).await;
    }

    /// The name of an object's state Secret.
    async fn state_secret(&self, kind: Kind<'_>, name: &str) -> String {
        let owner = format!("{}.{}/{}/{name}", kind.1, kind.0.split('/').next().unwrap(), self.namespace);
        let is_it = |secret: &&Value| {
            secret["metadata"]["annotations"]["corbel.dev/managed-resource"] == *owner
                && name_of(secret).starts_with("state-")
        };
        name_of(self.list(SECRET).await.iter().find(is_it).expect("a state Secret")).to_owned()
    }

    /// An object's state, as an instance of a state file.
    async fn state(&self, kind: Kind<'_>, name: &str) -> Value {
        let text = &self.secret(&self.state_secret(kind, name).await).await["state"];
        text.parse::<Value>().unwrap()["instance"].take()
    }
}
