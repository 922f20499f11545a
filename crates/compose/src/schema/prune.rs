//! Removes and reports the fields that a schema does not know.

use serde_json::Value;

use super::{EMBEDDED, PRESERVE_UNKNOWN, field_schema, object_meta_schema, properties};
use crate::{Diagnostic, FieldPath, diagnostic::choose_from};

/// `is_object` says that `value` is a whole object, whose `apiVersion`, `kind` and `metadata` need no declaration.
pub(super) fn prune(schema: &Value, value: &mut Value, path: &FieldPath, is_object: bool, found: &mut Vec<Diagnostic>) {
    let is_object = is_object || schema[EMBEDDED] == true;
    let is_open = schema[PRESERVE_UNKNOWN] == true || schema["additionalProperties"] == true;
    match value {
        // A value of the wrong type is the validator's to report.
        Value::Object(fields) if schema["type"] == "object" || is_open => fields.retain(|name, value| {
            match (name.as_str(), field_schema(schema, name)) {
                ("apiVersion" | "kind", _) if is_object => {}
                ("metadata", _) if is_object => prune(&object_meta_schema(), value, &path.key(name), false, found),
                (_, Some(field)) => prune(field, value, &path.key(name), false, found),
                (_, None) if is_open => {}
                (_, None) => {
                    let path = path.key(name);
                    let unknown = Diagnostic::error(path.clone(), format!("unknown field `{path}`"));
                    found.push(unknown.at_unknown_field().with_help(unknown_field_help(schema, name)));
                    return false;
                }
            }
            true
        }),
        Value::Array(items) if !is_open => {
            for (index, item) in items.iter_mut().enumerate() {
                prune(&schema["items"], item, &path.index(index), false, found);
            }
        }
        _ => {}
    }
}

pub(crate) fn unknown_field_help(schema: &Value, unknown: &str) -> String {
    match properties(schema).find(|(_, child)| child["properties"].get(unknown).is_some()) {
        Some((parent, _)) if crate::did_you_mean(unknown, properties(schema).map(|(name, _)| name)).is_none() => {
            format!("did you mean to put it under `{parent}`?")
        }
        _ => choose_from(unknown, properties(schema).map(|(name, _)| name)),
    }
}
