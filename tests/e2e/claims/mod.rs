//! The definition, composition and claim controllers. Tests of a promise start with its name.

mod children;
mod definitions;
mod deletion;
mod ownership;
mod requests;
mod revisions;

/// `settings` needs `data`, which is stateful.
const SETTINGS_AND_DATA: &str = r#"
resources:
- name: data
  stateful: true
  when: "{{claim.spec.enabled}}"
  template: {apiVersion: test.example.org/v1, kind: Part, spec: {size: "{{claim.spec.count}}"}}
- name: settings
  dependsOn: [data]
  template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{claim.spec.text}}"}}
connectionDetails: {text: "{{claim.spec.text}}"}
"#;

/// One ConfigMap.
fn settings(data: &str) -> String {
    format!("resources: [{{name: settings, template: {{apiVersion: v1, kind: ConfigMap, data: {data}}}}}]")
}
