//! Makes the applier of a child the only owner of its fields, so that leaving one out removes it.
//!
//! A field that was created or merged, as under `mode: Resources`, belongs to that writer and outlasts any apply.

use corbel_api::{Object, keys};
use serde_json::{Map, Value, json};

/// The engines' own names for writes that are no applies, and the server's for a writer that it has forgotten.
const ENGINES: [&str; 3] = [keys::FIELD_MANAGER, "crossplane", "before-first-apply"];
/// The fields of a spec that the controller of a composite or a Usage fills in, under the engine's name.
const FILLED_IN: [&str; 11] = [
    "by",
    "claimRef",
    "compositionRef",
    "compositionRevisionRef",
    "compositionUpdatePolicy",
    "crossplane",
    "environmentConfigRefs",
    "of",
    "resourceRef",
    "resourceRefs",
    "writeConnectionSecretToRef",
];

/// Which of an earlier writer's fields pass to the applier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inherits {
    /// All that an engine has written, since it has rendered all of that at some time.
    AllOfTheEngines,
    /// Only what is rendered now: the child has a controller in the engine, which writes to it too.
    WhatIsRendered,
}

/// The merge patch that moves the fields, unless there are none to move.
pub(super) fn patch(child: &Object, body: &Value, applier: &str, inherits: Inherits) -> Option<Value> {
    let mut entries = child["metadata"]["managedFields"].as_array()?.clone();
    let is_own = |entry: &Value| entry["manager"] == applier && entry["operation"] == "Apply";
    let has_applied = entries.iter().any(is_own);
    let (mut moved, rendered) = (json!({}), rendered_fields(body, inherits));
    for entry in entries.iter_mut().filter(|entry| entry["operation"] == "Update" && entry["subresource"].is_null()) {
        let is_engine = ENGINES.iter().any(|name| entry["manager"] == *name);
        let Some(fields) = entry["fieldsV1"].as_object_mut().filter(|_| is_engine || !has_applied) else { continue };
        take_rendered(fields, &rendered, &mut moved);
        if is_engine && inherits == Inherits::AllOfTheEngines {
            let content = fields.keys().filter(|key| !["f:metadata", "f:status"].contains(&key.as_str()));
            for key in content.cloned().collect::<Vec<_>>() {
                json_patch::merge(&mut moved, &json!({&key: fields.remove(&key)}));
            }
        }
    }
    if moved == json!({}) {
        return None;
    }
    entries.retain(|entry| entry["fieldsV1"] != json!({}));
    match entries.iter_mut().find(|entry| is_own(entry)) {
        Some(own) => json_patch::merge(&mut own["fieldsV1"], &moved),
        None => entries.push(json!({
            "manager": applier,
            "operation": "Apply",
            "apiVersion": child["apiVersion"],
            "fieldsType": "FieldsV1",
            "fieldsV1": moved,
        })),
    }
    Some(json!({"metadata": {"managedFields": entries}}))
}

/// The body, less what the engine's other controllers write as well.
fn rendered_fields(body: &Value, inherits: Inherits) -> Value {
    let mut rendered = body.clone();
    rendered["metadata"] = json!({});
    for field in ["labels", "annotations"] {
        let mut entries = body["metadata"][field].as_object().cloned().unwrap_or_default();
        entries.retain(|key, _| !key.starts_with("crossplane.io/") && !key.starts_with("corbel.dev/"));
        rendered["metadata"][field] = entries.into();
    }
    if let Some(spec) = rendered["spec"].as_object_mut().filter(|_| inherits == Inherits::WhatIsRendered) {
        spec.retain(|field, _| !FILLED_IN.contains(&field.as_str()));
    }
    rendered
}

/// Moves the members of a field set that `rendered` has. A list, and a map that is atomic, move whole.
fn take_rendered(fields: &mut Map<String, Value>, rendered: &Value, moved: &mut Value) {
    for (field, value) in rendered.as_object().into_iter().flatten() {
        let key = format!("f:{field}");
        let Some(Value::Object(below)) = fields.get_mut(&key) else { continue };
        if value.is_object() && !below.is_empty() {
            let mut taken = json!({});
            take_rendered(below, value, &mut taken);
            if taken == json!({}) {
                continue;
            }
            json_patch::merge(moved, &json!({&key: taken}));
            // What is left would stand for the map as a whole, and keep an empty one there.
            if below.keys().any(|key| key != ".") {
                continue;
            }
        } else if *value == json!({}) {
            continue;
        } else {
            json_patch::merge(moved, &json!({&key: below}));
        }
        fields.remove(&key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners_after(fields: Value, manager: &str, body: Value, inherits: Inherits) -> Option<Vec<(Value, Value)>> {
        let entry = json!({"manager": manager, "operation": "Update", "fieldsV1": fields});
        let patch = patch(&json!({"metadata": {"managedFields": [entry]}}).into(), &body, "applier", inherits)?;
        let entries = patch["metadata"]["managedFields"].as_array().unwrap().iter();
        Some(entries.map(|entry| (entry["manager"].clone(), entry["fieldsV1"].clone())).collect())
    }

    #[test]
    fn only_what_is_ours_a_nested_composite_keeps_its_inventory_and_a_stranger_its_fields() {
        let fields = json!({"f:spec": {".": {}, "f:size": {}, "f:resourceRefs": {}}});
        let (body, size) = (json!({"spec": {"size": 1}}), json!({"f:spec": {"f:size": {}}}));
        let rest = json!({"f:spec": {".": {}, "f:resourceRefs": {}}});
        for (manager, inherits) in [("corbel", Inherits::WhatIsRendered), ("kubectl", Inherits::AllOfTheEngines)] {
            let owners = owners_after(fields.clone(), manager, body.clone(), inherits);
            assert_eq!(owners.unwrap(), [(json!(manager), rest.clone()), (json!("applier"), size.clone())]);
            assert_eq!(owners_after(rest.clone(), manager, body.clone(), inherits), None);
        }
        let owners = owners_after(fields.clone(), "crossplane", body, Inherits::AllOfTheEngines);
        assert_eq!(owners.unwrap(), [(json!("applier"), fields)]);
    }
}
