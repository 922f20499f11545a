//! The structural schemas of a provider's types.

use serde_json::{Map, Value, json};

use super::{Block, Field, Type};

/// Objects further down are left untyped. With them, some of AWS's types are too large for the API server.
const TYPED_DEPTH: usize = 5;

/// Which schema is made of a block.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    /// `forProvider`.
    Spec,
    /// `atProvider`.
    Status,
    /// The `spec` of a ClusterProviderConfig, whose Secrets are in any namespace.
    Config,
}

/// No field at the top is required, since an object that only observes needs none. The provider checks them.
pub(crate) fn properties(block: &Block, side: Side) -> Map<String, Value> {
    fields(block, side, TYPED_DEPTH)
}

fn fields(block: &Block, side: Side, depth: usize) -> Map<String, Value> {
    let mut properties = Map::new();
    for field in block.fields() {
        if side == Side::Status {
            properties.extend((!field.is_secret).then(|| (field.key.clone(), schema(field.shown_type(), side, depth))));
            continue;
        }
        if field.takes_value() {
            properties.insert(field.key.clone(), described(schema(field.shown_type(), side, depth), field, ""));
        }
        if field.takes_reference() {
            let how = if field.of_type == Type::String { "From a Secret." } else { "From a Secret, as JSON." };
            properties.insert(field.reference_key.clone(), described(reference(side), field, how));
        }
    }
    properties
}

fn schema(of_type: &Type, side: Side, depth: usize) -> Value {
    match of_type {
        Type::String => json!({"type": "string"}),
        Type::Number => json!({"type": "number"}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Dynamic | Type::Tuple(_) => json!({"x-kubernetes-preserve-unknown-fields": true}),
        Type::List(item) | Type::Set(item) => json!({"type": "array", "items": schema(item, side, depth)}),
        Type::Map(item) => json!({"type": "object", "additionalProperties": schema(item, side, depth)}),
        Type::Object(_) if depth == 1 => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        Type::Object(block) => json!({"type": "object", "properties": fields(block, side, depth - 1)}),
    }
}

fn reference(side: Side) -> Value {
    let parts: &[&str] = if side == Side::Config { &["key", "name", "namespace"] } else { &["key", "name"] };
    let properties: Value = parts.iter().map(|part| (*part, json!({"type": "string", "minLength": 1}))).collect();
    json!({"type": "object", "required": parts, "properties": properties})
}

fn described(mut schema: Value, field: &Field, how: &str) -> Value {
    let flags = [(field.is_required, "Required."), (field.is_deprecated, "Deprecated.")];
    let notes = flags.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note);
    let parts: Vec<&str> = notes.chain([how, field.description.trim()]).filter(|part| !part.is_empty()).collect();
    if !parts.is_empty() {
        schema["description"] = parts.join(" ").into();
    }
    schema
}
