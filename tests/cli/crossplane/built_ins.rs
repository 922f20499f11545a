//! The built-in functions that no differential test covers.

use serde_json::{Value, json};

use super::*;

const NOTE: &str = "{apiVersion: example.org/v1, kind: XNote, metadata: {name: a, namespace: team}}";

fn disk(name: &str) -> Value {
    let annotations = json!({
        "gotemplating.fn.crossplane.io/composition-resource-name": name,
        "crossplane.io/composition-resource-name": name,
    });
    json!({"apiVersion": "example.org/v1", "kind": "Disk", "metadata": {"name": name, "annotations": annotations}})
}

/// Renders the disks `first` and `second` through further steps. Those with a phase are observed, and say Ready.
fn render(steps: &[(&str, Value)], phases: &[&str]) -> Vec<Value> {
    let mut composition = templated("XNote", &format!("{}\n---\n{}", disk("first"), disk("second")));
    for (name, input) in steps {
        composition += &format!("  - {{step: {name}, functionRef: {{name: function-{name}}}, input: {input}}}\n");
    }
    let observe = |(name, phase): (&str, &&str)| {
        let mut disk = disk(name);
        disk["metadata"]["namespace"] = "team".into();
        disk["status"] = json!({"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]});
        format!("---\n{disk}\n")
    };
    let folder = Folder::empty();
    folder.write("in.yaml", format!("---\n{NOTE}\n---\n{composition}"));
    folder.write("observed", ["first", "second"].into_iter().zip(phases).map(observe).collect::<String>());
    let flags = if phases.is_empty() { &[][..] } else { &["--observed", "observed"] };
    folder.corbel(&[&["render", "in.yaml"], flags].concat()).exits(0).objects()
}

#[test]
fn a_sequence_waits_for_a_rule_in_cel_and_orders_the_deletion() {
    let rules = json!({"example.org_v1_Disk": "object.status.phase == 'Synced'"});
    let ready = json!({"apiVersion": "autoready.fn.crossplane.io/v1beta1", "kind": "Input", "celHealthCheckCustomization": rules});
    let order = json!({
        "apiVersion": "sequencer.fn.crossplane.io/v1beta1",
        "kind": "Input",
        "enableDeletionSequencing": true,
        "rules": [{"sequence": ["first", "sec.*"]}],
    });
    let steps = [("auto-ready", ready), ("sequencer", order)];
    assert_eq!(kinds(&render(&steps, &[])), "XNote Disk");
    assert_eq!(kinds(&render(&steps, &["Copying"])), "XNote Disk");
    assert_eq!(kinds(&render(&steps, &["Synced"])), "XNote Disk Disk");
    // What exists is never held back, which would delete it.
    let whole = render(&steps, &["Copying", "Synced"]);
    assert_eq!(kinds(&whole), "XNote Disk Disk Usage");
    assert_eq!(["of", "by"].map(|side| &whole[3]["spec"][side]["resourceRef"]["name"]), ["first", "second"]);
}

#[test]
fn a_schema_keyword_that_crossplane_drops_gets_a_warning() {
    let folder = Folder::empty();
    let spec = json!({"type": "object", "properties": {"mail": {"type": "string"}}, "anyOf": [{"required": ["mail"]}]});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let versions = json!([{"name": "v1", "served": true, "referenceable": true, "schema": schema}]);
    let spec = json!({"group": "example.org", "names": {"kind": "Alert", "plural": "alerts"}, "versions": versions});
    let metadata = json!({"name": "alerts.example.org"});
    let xrd = json!({"apiVersion": "apiextensions.crossplane.io/v2", "kind": "CompositeResourceDefinition", "metadata": metadata, "spec": spec});
    folder.write("xrd.json", format!("{xrd:#}"));
    folder.corbel(&["check", "."]).exits(0).says(&folder.place_of("xrd.json", "\"anyOf\""));
    folder.corbel(&["check", "--strict", "."]).exits(1);
}
