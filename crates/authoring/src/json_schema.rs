//! JSON Schemas for editors, made from CRDs' schemas.

use corbel_api::TypeRef;
use corbel_compose::schema::object_meta_schema;
use serde_json::{Map, Value, json};

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

/// The schema of one kind. Like kubectl, it refuses unknown fields.
pub fn json_schema(type_ref: &TypeRef, structural: &Value) -> Value {
    let mut schema = of_kind(type_ref, structural);
    schema["$schema"] = DRAFT.into();
    schema
}

/// One schema for files that mix kinds. It lets objects of other kinds pass.
pub fn combined_json_schema(kinds: &[(TypeRef, &Value)]) -> Value {
    let branch = |(type_ref, structural): &(TypeRef, &Value)| {
        let head = json!({"apiVersion": {"const": type_ref.api_version}, "kind": {"const": type_ref.kind}});
        json!({"if": {"required": ["apiVersion", "kind"], "properties": head}, "then": of_kind(type_ref, structural)})
    };
    json!({"$schema": DRAFT, "allOf": kinds.iter().map(branch).collect::<Vec<_>>()})
}

fn of_kind(type_ref: &TypeRef, structural: &Value) -> Value {
    let mut schema = convert(structural);
    schema["properties"]["apiVersion"] = json!({"const": type_ref.api_version});
    schema["properties"]["kind"] = json!({"const": type_ref.kind});
    schema["properties"]["metadata"] = convert(&object_meta_schema());
    let own = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let required: std::collections::BTreeSet<&str> = own.chain(["apiVersion", "kind", "metadata"]).collect();
    schema["required"] = json!(required);
    schema
}

fn convert(structural: &Value) -> Value {
    let Some(keywords) = structural.as_object() else { return structural.clone() };
    let mut schema = Map::new();
    for (keyword, value) in keywords {
        let value = match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name, convert(field))).collect()
            }
            ("items" | "additionalProperties" | "not", _) => convert(value),
            ("allOf" | "anyOf" | "oneOf", Value::Array(alternatives)) => alternatives.iter().map(convert).collect(),
            // The API server fills these in before it looks for them.
            ("required", Value::Array(names)) => {
                let has_default =
                    |name: &Value| !structural["properties"][name.as_str().unwrap_or("")]["default"].is_null();
                names.iter().filter(|name| !has_default(name)).cloned().collect()
            }
            ("nullable" | "exclusiveMinimum" | "exclusiveMaximum", _) | (_, Value::Null) => continue,
            _ if keyword.starts_with("x-kubernetes-") => continue,
            _ => value.clone(),
        };
        schema.insert(keyword.clone(), value);
    }
    let mut schema = Value::from(schema);
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if structural[exclusive] == true && structural[bound].is_number() {
            schema[exclusive] = structural[bound].clone();
        }
    }
    let mut types: Vec<&str> = structural["type"].as_str().into_iter().collect();
    if structural["x-kubernetes-int-or-string"] == true {
        types = vec!["integer", "string"];
    }
    if structural["nullable"] == true && !types.is_empty() {
        types.push("null");
    }
    if types.len() > 1 {
        schema["type"] = types.into();
    }
    let is_open = structural["x-kubernetes-preserve-unknown-fields"] == true
        || structural["x-kubernetes-embedded-resource"] == true;
    if structural["type"] == "object" && !is_open && structural["additionalProperties"].is_null() {
        schema["additionalProperties"] = false.into();
    }
    schema
}
