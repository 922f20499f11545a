//! Defaulting, and the removal of nulls that goes with it.

use corbel_api::Object;
use serde_json::Value;

use super::{field_schema, properties};

/// `claim` with the defaults of its `spec`, which is how templates see it. `schema` is that of the `spec`.
pub fn with_spec_defaults(schema: &Value, claim: &Object) -> Object {
    let mut spec = claim["spec"].clone();
    apply_defaults(schema, &mut spec);
    if spec == claim["spec"] {
        return claim.clone();
    }
    let mut claim = Value::clone(claim);
    claim["spec"] = spec;
    claim.into()
}

/// Fills in `schema`'s defaults, also inside a default. A null that is not `nullable` counts as left out.
pub fn apply_defaults(schema: &Value, value: &mut Value) {
    if value.is_null()
        && schema["nullable"] != true
        && let Some(default) = schema.get("default")
    {
        *value = default.clone();
    }
    match value {
        Value::Object(fields) => {
            for (name, property) in properties(schema).filter(|(_, property)| !property["default"].is_null()) {
                fields.entry(name).or_insert_with(|| property["default"].clone());
            }
            fields.retain(|name, value| {
                let Some(schema) = field_schema(schema, name) else { return true };
                apply_defaults(schema, value);
                !value.is_null() || schema["nullable"] == true
            });
        }
        Value::Array(items) => items.iter_mut().for_each(|item| apply_defaults(&schema["items"], item)),
        _ => {}
    }
}
