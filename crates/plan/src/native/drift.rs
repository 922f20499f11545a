//! Whether applying a body would change anything, decided without asking the API server.
//!
//! Comparing values alone would not do: the server rewrites some (`1000m` becomes `1`) and fills in others. But a field
//! that someone else edits or removes leaves our entry in `managedFields`. So a child is in step when its digest shows
//! that this body was applied, and each field of the body is either still ours or still equal.

use std::{borrow::Cow, collections::HashMap};

use corbel_api::{Object, keys, naming};
use serde_json::{Map, Value, json};

use crate::action::Write;

/// Adds the annotation by which [`needs_apply`] recognises this body.
pub fn with_digest(mut body: Value) -> Value {
    let mut digested = Cow::Borrowed(&body);
    // Metadata is readable by more people than a Secret's values, and a digest would let them test guesses.
    if is_secret(&body)
        && let Some(Value::Object(data)) = digested.to_mut().get_mut("data")
    {
        data.values_mut().for_each(|value| *value = Value::Null);
    }
    let digest = naming::digest(&digested);
    body["metadata"]["annotations"][keys::APPLIED] = digest.into();
    body
}

/// Whether `body`, which has been through [`with_digest`], must be applied to `current`.
pub fn needs_apply(body: &Value, current: &Object) -> bool {
    is_outdated(body, current) || has_drifted(body, current)
}

/// Whether `current` was last given another body.
pub(super) fn is_outdated(body: &Value, current: &Object) -> bool {
    let mut secret_data = body["data"].as_object().filter(|_| is_secret(body)).into_iter().flatten();
    body["metadata"]["annotations"][keys::APPLIED].as_str() != current.annotation(keys::APPLIED)
        || secret_data.any(|(key, value)| current["data"][key] != *value)
        || names_owner_at_another_version(body, current)
}

/// The garbage collector cannot follow a reference to a version that is no longer served.
fn names_owner_at_another_version(body: &Value, current: &Object) -> bool {
    body["metadata"]["ownerReferences"].as_array().into_iter().flatten().any(|wanted| {
        let mut owners = current.owner_references().iter();
        owners.any(|owner| owner["uid"] == wanted["uid"] && owner["apiVersion"] != wanted["apiVersion"])
    })
}

pub(super) fn has_drifted(body: &Value, current: &Object) -> bool {
    !is_intact(body, current, current.applied_fields(keys::FIELD_MANAGER))
}

/// The write that takes a child's fields back from a backup tool, if one has created it. While that shares them, a
/// field that leaves the body would stay. Whoever else owns the mark has copied the whole object.
pub(super) fn reclaim(body: &Value, current: &Object) -> Option<Write> {
    let mark = format!("f:{}", keys::CLAIM_ID);
    let has_mark = |fields: &Value| fields["f:metadata"]["f:labels"][&mark].is_object();
    let (copiers, others): (Vec<&Value>, Vec<&Value>) = (current["metadata"]["managedFields"].as_array()?.iter())
        .partition(|entry| entry["manager"] != keys::FIELD_MANAGER && has_mark(&entry["fieldsV1"]));
    if copiers.is_empty() {
        None
    } else if has_mark(current.applied_fields(keys::FIELD_MANAGER)) {
        Some(Write::Adopt(current.clone(), json!({"metadata": {"managedFields": others}})))
    } else {
        Some(Write::Update(current.clone(), body.clone()))
    }
}

/// `owned` is the node of our field set for this place, or null where nothing here is ours.
fn is_intact(wanted: &Value, actual: &Value, owned: &Value) -> bool {
    let owned_below = owned.as_object().filter(|fields| fields.keys().any(|field| field != "."));
    match (wanted, owned_below) {
        // The whole value is ours, so it is as the server made it from our body.
        (_, None) if owned.is_object() => true,
        (Value::Object(fields), _) => {
            fields.iter().all(|(key, value)| is_intact(value, &actual[key], &owned[format!("f:{key}")]))
                && (owned_below.is_some() || fields.is_empty() || !is_atomic_and_grown(fields, actual))
        }
        (Value::Array(items), Some(owned)) => are_items_intact(items, actual, owned),
        (Value::Array(items), None) => {
            let actual = actual.as_array().map_or(&[][..], Vec::as_slice);
            items.len() == actual.len() && items.iter().zip(actual).all(|(item, at)| is_intact(item, at, &Value::Null))
        }
        (Value::Null, _) => true,
        (Value::Number(number), _) => number.as_f64() == actual.as_f64(),
        _ => wanted == actual,
    }
}

/// A flat map of which nothing is ours any more, and which has gained keys: a selector that someone has narrowed.
fn is_atomic_and_grown(wanted: &Map<String, Value>, actual: &Value) -> bool {
    let grown = actual.as_object().filter(|actual| actual.len() > wanted.len());
    grown.is_some_and(|actual| actual.values().all(Value::is_string))
}

/// Lists that merge are owned item by item: as `v:VALUE` in a set, and as `k:KEY` in a map.
fn are_items_intact(wanted: &[Value], actual: &Value, owned: &Map<String, Value>) -> bool {
    let parse = |prefix: &'static str| {
        owned
            .iter()
            .filter_map(move |(name, node)| Some((serde_json::from_str(name.strip_prefix(prefix)?).ok()?, node)))
    };
    let values: HashMap<Value, &Value> = parse("v:").collect();
    let keys: Vec<(Value, &Value)> = parse("k:").collect();
    let actual = actual.as_array().map_or(&[][..], Vec::as_slice);
    // A key may have a field that the server defaulted, such as a port's protocol.
    let has_key = |item: &Value, key: &Value| {
        key.as_object().into_iter().flatten().all(|(field, value)| item.get(field).is_none_or(|own| own == value))
    };
    wanted.iter().all(|item| {
        let mut owned_keys = keys.iter().filter(|(key, _)| has_key(item, key));
        values.contains_key(item)
            || owned_keys.any(|(key, node)| actual.iter().any(|at| has_key(at, key) && is_intact(item, at, node)))
            || actual.contains(item)
    })
}

fn is_secret(body: &Value) -> bool {
    body["apiVersion"] == "v1" && body["kind"] == "Secret"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drifted(wanted: Value, actual: Value, owned: Value) -> bool {
        let entry = json!({"manager": "corbel", "operation": "Apply", "fieldsV1": {"f:spec": owned}});
        has_drifted(&json!({"spec": wanted}), &json!({"metadata": {"managedFields": [entry]}, "spec": actual}).into())
    }

    #[test]
    fn quiet_at_rest_what_the_server_rewrote_is_no_drift() {
        assert!(!drifted(json!({"cpu": "1000m"}), json!({"cpu": "1", "other": 2}), json!({"f:cpu": {}})));
        assert!(!drifted(json!({"paused": false}), json!({}), json!({"f:paused": {}})));
        assert!(!drifted(
            json!({"ports": [{"port": 80}]}),
            json!({"ports": [{"port": 81, "protocol": "TCP"}, {"port": 80, "protocol": "TCP"}]}),
            json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}}),
        ));
    }

    #[test]
    fn an_edited_or_removed_field_is_drift() {
        let owned = json!({"f:a": {}});
        assert!(drifted(json!({"a": 1, "b": 2}), json!({"a": 1, "b": 3}), owned.clone()));
        assert!(drifted(json!({"a": 1, "b": 2}), json!({"a": 1}), owned.clone()));
        assert!(drifted(json!({"a": 1, "b": [1]}), json!({"a": 1, "b": [1, 2]}), owned.clone()));
        assert!(drifted(json!({"a": 1, "b": {"x": "1"}}), json!({"a": 1, "b": {"x": "1", "y": "2"}}), owned.clone()));
        assert!(!drifted(json!({"a": 1, "b": 2}), json!({"a": 1, "b": 2}), owned));
        assert!(drifted(
            json!({"env": [{"name": "A", "value": "1"}]}),
            json!({"env": [{"name": "A", "value": "2"}]}),
            json!({"f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:name": {}}}}),
        ));
    }

    #[test]
    fn a_secrets_digest_says_nothing_of_its_values_yet_a_new_value_is_noticed() {
        let secret = |value: &str| with_digest(json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": value}}));
        assert_eq!(secret("YQ==")["metadata"], secret("Yg==")["metadata"]);
        assert!(is_outdated(&secret("YQ=="), &secret("Yg==").into()));
        assert!(!needs_apply(&secret("YQ=="), &secret("YQ==").into()));
    }
}
