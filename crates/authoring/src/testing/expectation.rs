//! Compares what a test expects with what was rendered.

use corbel_api::{Cause, ClaimStatus, InventoryEntry, Object, ResourceState, TypeRef, keys};
use corbel_compose::{Diagnostic, FieldPath, Segment, did_you_mean};
use corbel_crossplane::keys as crossplane;
use corbel_plan::CONNECTION_SECRET;
use corbel_sim::merged;
use serde_json::{Map, Value, json};
use similar::TextDiff;

use crate::{rendered::Rendered, yaml::to_yaml};

const JSON: &str = "$json";

/// The result in the shape of `expect`. A Secret's values are there both as `data` and as `stringData`.
pub(super) fn actual(rendered: &Rendered) -> Value {
    let is_ready = rendered.claim.condition("Ready").is_some_and(|ready| ready["status"] == "True");
    let mut actual = json!({"status": rendered.claim["status"], "ready": is_ready});
    if !rendered.connection_details.is_empty() {
        actual["connectionDetails"] = json!(rendered.connection_details);
    }
    for (id, body) in &rendered.resources {
        let (object, mut body) = (Object::from(body.clone()), body.clone());
        if object.type_ref() == TypeRef::secret() {
            body["stringData"] = merged(json!(object.secret_data()), object.get("stringData").unwrap_or(&json!({})));
        }
        match id.name.as_str() {
            CONNECTION_SECRET => actual["connectionDetails"] = body["stringData"].take(),
            _ => actual["resources"][id.to_string()] = body,
        }
    }
    for entry in rendered.unsettled.iter().filter(|entry| entry.state != ResourceState::Deleting) {
        actual["waiting"][entry.id().to_string()] = entry.message.as_str().into();
    }
    if !rendered.errors.is_empty() {
        actual["error"] = rendered.errors.iter().map(|error| &*error.message).collect::<Vec<_>>().join("\n").into();
    } else if let Some(stalled) = rendered.claim.condition("Stalled") {
        actual["error"] = stalled["message"].clone();
    }
    actual
}

/// `actual`, with text parsed as JSON wherever `expected` has `$json`.
pub(super) fn unfolded(expected: &Value, actual: Value) -> Value {
    match actual {
        Value::String(text) if expected.get(JSON).is_some() => match serde_json::from_str(&text) {
            Ok(parsed) => json!({JSON: unfolded(&expected[JSON], parsed)}),
            Err(_) => text.into(),
        },
        Value::Object(fields) => {
            Value::Object(fields.into_iter().map(|(key, it)| (key.clone(), unfolded(&expected[key], it))).collect())
        }
        Value::Array(items) => items.into_iter().enumerate().map(|(at, item)| unfolded(&expected[at], item)).collect(),
        other => other,
    }
}

/// The resources that `expected` takes to be left out, and that only wait: each name, its message and the mistake.
pub(super) fn only_waiting(expected: &Value, rendered: &Rendered) -> Vec<(String, String, Diagnostic)> {
    let waits =
        |entry: &&InventoryEntry| entry.state == ResourceState::Waiting && entry.cause != Some(Cause::OtherWrites);
    let mistaken = |entry: &InventoryEntry| {
        let (name, root) = (entry.id().to_string(), FieldPath::root().key("expect"));
        // A list and its items stand for each other.
        let is_it = |key: &str| {
            key == name || key == entry.resource || entry.key.is_none() && key.starts_with(&format!("{name}["))
        };
        let mut resources = expected["resources"].as_object().into_iter().flatten();
        let path = match name.as_str() {
            CONNECTION_SECRET => expected.get("connectionDetails")?.is_null().then(|| root.key("connectionDetails")),
            _ => resources.find(|(key, said)| said.is_null() && is_it(key)).map(|it| root.key("resources").key(it.0)),
        };
        let path = path.filter(|_| expected["waiting"][&name].is_null())?;
        let mistake = Diagnostic::error(path, format!("`{name}` is not left out: it is {}", entry.message));
        Some((name, entry.message.clone(), mistake.with_help("if that is meant, expect it under `waiting`")))
    };
    rendered.unsettled.iter().filter(waits).filter_map(mistaken).collect()
}

/// An expectation of everything that the composition itself wrote.
pub(super) fn first_draft(actual: &Value) -> Value {
    if let Some(error) = actual.get("error") {
        return json!({"error": error});
    }
    let mut draft = actual.clone();
    let ours: Value = ClaimStatus::FIELDS.into_iter().map(|field| (field, Value::Null)).collect();
    draft["status"] = merged(draft["status"].take(), &ours);
    for body in draft["resources"].as_object_mut().into_iter().flat_map(Map::values_mut) {
        let added = [keys::RESOURCE_NAME, crossplane::COMPOSITE, crossplane::CLAIM_NAME, crossplane::CLAIM_NAMESPACE];
        let is_ours = |key: &str| key.starts_with("corbel.dev/") || added.contains(&key);
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.retain(|field, _| !["finalizers", "generateName", "ownerReferences"].contains(&field.as_str()));
            metadata.values_mut().filter_map(Value::as_object_mut).for_each(|map| map.retain(|key, _| !is_ours(key)));
            metadata.retain(|_, value| *value != json!({}));
        }
        if body.get("stringData").is_some() {
            *body = merged(body.take(), &json!({"data": null}));
        }
    }
    let parts = draft.as_object().into_iter().flatten();
    parts.filter(|(_, part)| !part.is_null() && **part != json!({})).map(|(key, part)| (key, part.clone())).collect()
}

/// `expected`, with the values that differ replaced. It still says nothing of the fields that it left out.
pub(super) fn mended(expected: &Value, actual: &Value) -> Value {
    mend(expected, actual, &FieldPath::root().key("expect"))
}

fn mend(expected: &Value, actual: &Value, path: &FieldPath) -> Value {
    match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().map(|(key, field)| (key, mend(field, &actual[key], &path.key(key)))).collect()
        }
        (Value::Array(wanted), Value::Array(items)) => {
            let item = |(index, item)| {
                wanted.get(index).map_or_else(|| Value::clone(item), |wanted| mend(wanted, item, &path.index(index)))
            };
            items.iter().enumerate().map(item).collect()
        }
        _ if holds(expected, actual, path) => expected.clone(),
        _ => actual.clone(),
    }
}

/// Each place in `expect` that does not hold.
pub(super) fn differences(expected: &Value, actual: &Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    compare(expected, actual, &FieldPath::root().key("expect"), &mut found);
    for difference in &mut found {
        // That a resource is missing says little; what it waits for says why.
        if let [_, Segment::Key(part), rest @ ..] = difference.path.segments() {
            let waiting = match (part.as_str(), rest) {
                ("resources", [Segment::Key(name)]) => actual["waiting"][name].as_str(),
                ("connectionDetails", []) => actual["waiting"][CONNECTION_SECRET].as_str(),
                _ => None,
            };
            difference.help = waiting.map(|why| format!("it is {why}")).or(difference.help.take());
        }
    }
    found
}

fn compare(expected: &Value, actual: &Value, path: &FieldPath, found: &mut Vec<Diagnostic>) {
    let name: FieldPath = path.segments()[1..].iter().cloned().collect();
    match (expected, actual) {
        (Value::Object(fields), _) if actual.is_object() || is_index(path) && actual.is_null() => {
            for (key, field) in fields {
                if actual[key].is_null() && !field.is_null() && !is_index(&path.key(key)) {
                    let missing = Diagnostic::error(path.key(key), format!("`{}` is absent", name.key(key)));
                    let present = actual.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str));
                    found.push(Diagnostic { help: did_you_mean(key, present), ..missing.at_key() });
                } else {
                    compare(field, &actual[key], &path.key(key), found);
                }
            }
        }
        (Value::Array(wanted), Value::Array(items)) if wanted.len() == items.len() => {
            for (index, (wanted, item)) in wanted.iter().zip(items).enumerate() {
                compare(wanted, item, &path.index(index), found);
            }
        }
        _ if holds(expected, actual, path) => {}
        _ if [expected, actual].into_iter().all(fits_a_line) => {
            let wanted = if expected.is_null() { "it to be absent".to_owned() } else { expected.to_string() };
            found.push(Diagnostic::error(path.clone(), format!("`{name}` is {actual}, but the test expects {wanted}")));
        }
        _ => {
            let (old, new) = (lines(expected), lines(&mend(expected, actual, path)));
            let diff = TextDiff::from_lines(&old, &new).unified_diff().header("expected", "rendered").to_string();
            let difference = Diagnostic::error(path.clone(), format!("`{name}` is not as expected"));
            found.push(difference.with_help(diff.trim_end()));
        }
    }
}

/// Whether `path` is one of the maps by resource name, which are left out of the result while empty.
fn is_index(path: &FieldPath) -> bool {
    matches!(path.segments(), [_, Segment::Key(part)] if part == "resources" || part == "waiting")
}

/// Messages need only contain the expected text.
fn holds(expected: &Value, actual: &Value, path: &FieldPath) -> bool {
    let is_message = matches!(path.segments(), [_, Segment::Key(part), ..] if part == "error" || part == "waiting");
    match (expected, actual) {
        (Value::String(part), Value::String(message)) if is_message => message.contains(part),
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => expected == actual,
    }
}

fn fits_a_line(value: &Value) -> bool {
    !value.is_object() && !value.is_array() && value.as_str().is_none_or(|text| !text.contains('\n'))
}

fn lines(value: &Value) -> String {
    value.as_str().map_or_else(|| to_yaml(value), |text| format!("{text}\n"))
}
