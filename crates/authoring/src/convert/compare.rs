//! The differences between what Crossplane's composition and Corbel's render, apart from each one's own marks.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{ClaimStatus, Object, keys::RESOURCE_NAME};
use corbel_compose::FieldPath;
use corbel_crossplane::{keys, shared_status};
use corbel_plan::CONNECTION_SECRET;
use serde_json::{Value, json};

use crate::{project::Project, rendered::Rendered};

const BOOKKEEPING: [&str; 4] = [RESOURCE_NAME, keys::COMPOSITE, keys::CLAIM_NAME, keys::CLAIM_NAMESPACE];

/// `original` holds Crossplane's resources, under their new names.
pub(super) fn resources(project: &Project, original: BTreeMap<String, &Value>, native: &Rendered) -> Vec<String> {
    let made = native.resources.iter().filter(|(id, _)| id.name != CONNECTION_SECRET);
    let made: BTreeMap<String, &Value> = made.map(|(id, body)| (id.name.clone(), body)).collect();
    let mut found = Vec::new();
    for name in original.keys().chain(made.keys()).collect::<BTreeSet<_>>() {
        let (Some(before), Some(after)) = (original.get(name), made.get(name)) else {
            let waiting = native.unsettled.iter().find(|entry| entry.resource == *name);
            let why = waiting.map(|entry| format!(": it is {}", entry.message)).unwrap_or_default();
            let maker = if made.contains_key(name) { "the converted composition" } else { "the original" };
            found.push(format!("only {maker} makes the resource `{name}`{why}"));
            continue;
        };
        let [before, mut after] =
            [before, after].map(|body| essence(corbel_sim::as_stored(project, Value::clone(body))));
        // A generated name differs by design, and files do not tell whether every kind has a namespace.
        for field in ["name", "namespace"].into_iter().filter(|field| before["metadata"][field].is_null()) {
            after["metadata"][field] = Value::Null;
        }
        let changes = differences(&before, &after, &FieldPath::root(), before["kind"] == "Secret");
        found.extend(changes.iter().map(|it| format!("resource `{name}`: {it}")));
    }
    found
}

pub(super) fn status(original: &Rendered, native: &Rendered) -> Vec<String> {
    let mut after = native.claim["status"].as_object().cloned().unwrap_or_default();
    after.retain(|field, _| !ClaimStatus::FIELDS.contains(&field.as_str()));
    let before = json!(shared_status(&original.claim));
    differences(&before, &after.into(), &FieldPath::root().key("status"), false)
}

/// Nothing, where the converted claim cannot have a connection Secret; the conversion says so itself.
pub(super) fn connection_details(original: &Rendered, native: &Rendered) -> Vec<String> {
    if native.claim["spec"]["writeConnectionSecretToRef"].is_null() {
        return Vec::new();
    }
    let secret = native.resources.iter().find(|(id, _)| id.name == CONNECTION_SECRET);
    let after = secret.map(|(_, body)| Object::from(body.clone()).secret_data()).unwrap_or_default();
    differences(&json!(original.connection_details), &json!(after), &FieldPath::root().key("connectionDetails"), true)
}

/// A resource without what its composer adds for itself.
fn essence(body: Object) -> Value {
    let mut body = body.into_value();
    body["status"] = Value::Null;
    let mut metadata = json!({"name": body["metadata"]["name"], "namespace": body["metadata"]["namespace"]});
    for field in ["labels", "annotations"] {
        let entries = body["metadata"][field].as_object().into_iter().flatten();
        let own = entries.filter(|(key, _)| !BOOKKEEPING.contains(&key.as_str()) && !key.starts_with("corbel.dev/"));
        metadata[field] = own.map(|(key, value)| (key, value.clone())).collect();
    }
    body["metadata"] = metadata;
    body
}

/// A field that is null counts as absent, since the API server drops it.
fn differences(before: &Value, after: &Value, path: &FieldPath, hides_values: bool) -> Vec<String> {
    let inner = |before: &Value, after: &Value, path: FieldPath| differences(before, after, &path, hides_values);
    let shown = |value: &Value| match value {
        Value::Null => "absent".to_owned(),
        _ if hides_values => "(hidden)".to_owned(),
        _ => corbel_api::naming::truncate(&value.to_string(), 200).to_owned(),
    };
    match (before, after) {
        (Value::Object(a), Value::Object(b)) => {
            let mut keys: BTreeSet<&String> = a.keys().chain(b.keys()).collect();
            // Crossplane writes null for two empty lists that it joins.
            keys.retain(|key| a.get(*key) != Some(&Value::Null) || after[*key] != json!([]));
            keys.into_iter().flat_map(|key| inner(&before[key], &after[key], path.key(key))).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).flat_map(|index| inner(&a[index], &b[index], path.index(index))).collect()
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64() => Vec::new(),
        _ if before == after => Vec::new(),
        _ => vec![format!("`{path}` was {}, and is now {}", shown(before), shown(after))],
    }
}
