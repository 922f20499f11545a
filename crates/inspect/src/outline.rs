//! The part of an object that lists and findings read. A fleet of whole objects would take ten times the memory.

use corbel_api::{Object, keys};
use serde_json::{Map, Value, json};

const METADATA: [&str; 8] =
    ["name", "namespace", "uid", "generation", "labels", "finalizers", "creationTimestamp", "deletionTimestamp"];
const ANNOTATIONS: [&str; 4] = [keys::CLAIM, keys::EXTERNAL_NAME, keys::PAUSED, keys::RELEASED];
const SPEC: [&str; 4] = ["claimRef", "compositionRef", "compositionRevisionRef", "crossplane"];
const STATUS: [&str; 7] =
    ["observedGeneration", "conditions", "composition", "revision", "pending", "heldErasures", "replacement"];

/// A Secret's values are not part of it.
pub(crate) fn outline(object: Object) -> Object {
    let pick = |from: &Value, fields: &[&str]| -> Value {
        Map::from_iter(fields.iter().filter_map(|field| Some(((*field).to_owned(), from.get(field)?.clone())))).into()
    };
    let mut metadata = pick(&object["metadata"], &METADATA);
    metadata["annotations"] = pick(&object["metadata"]["annotations"], &ANNOTATIONS);
    if let Some(controller) = object.controller() {
        metadata["ownerReferences"] = json!([controller]);
    }
    let (mut spec, mut status) = (pick(&object["spec"], &SPEC), pick(&object["status"], &STATUS));
    if let Some(region) = object["spec"]["forProvider"].get("region") {
        spec["forProvider"] = json!({"region": region});
    }
    // When the spec was edited matters only while no controller has seen it.
    if status["observedGeneration"] != object.generation() {
        metadata["managedFields"] = object["metadata"]["managedFields"].clone();
    }
    let resources = object["status"]["resources"].as_array().into_iter().flatten();
    status["resources"] = resources.filter(|entry| entry["state"] == "Held").cloned().collect();
    let mut kept = pick(&object, &["apiVersion", "kind"]);
    (kept["metadata"], kept["spec"], kept["status"]) = (metadata, spec, status);
    kept.into()
}
