//! Running in production: several processes, metrics, traces, `corbel status` and narrow rights.

mod failover;
mod monitoring;
mod polls;
mod privileges;
mod provider_shards;
mod sharding;
mod stage;
mod status;

use crate::support::Kind;

const LEASE: Kind = ("coordination.k8s.io/v1", "Lease");
const PARAMETER_GROUP: Kind = ("aws.corbel.dev/v1alpha1", "DBParameterGroup");

/// A composition with one ConfigMap, which repeats the claim's text.
const SETTINGS: &str = r#"
resources:
- {name: settings, template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{claim.spec.text}}"}}}
"#;

/// A composition whose stateful Part drops out when the claim is not `enabled`.
const DATA: &str = r#"
resources:
- {name: settings, template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{claim.spec.text}}"}}}
- name: data
  stateful: true
  when: "{{claim.spec.enabled}}"
  readyWhen: "{{claim.spec.enabled}}"
  template: {apiVersion: test.example.org/v1, kind: Part, spec: {size: 1}}
"#;

fn parameter_group(parameters: serde_json::Value) -> serde_json::Value {
    serde_json::json!({"region": "us-east-1", "family": "postgres16", "parameters": parameters})
}
