//! The keywords that a CRD's schema may use, and the types of their values.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{
    EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE_UNKNOWN, RULES, conform, items, properties, under,
};
use crate::{Diagnostic, FieldPath};

pub(crate) const JUNCTORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Keywords of JSON Schema that Kubernetes refuses, and what to do instead.
const UNSUPPORTED: [(&str, &str); 8] = [
    ("$ref", "write the schema in place; a YAML anchor can share it"),
    ("$schema", "remove it"),
    ("additionalItems", "remove it"),
    ("const", "use an `enum` with one value"),
    ("definitions", "write each schema in place; a YAML anchor can share it"),
    ("dependencies", "use a rule in `x-kubernetes-validations`"),
    ("id", "remove it"),
    ("patternProperties", "use `additionalProperties`, and a rule in `x-kubernetes-validations` for the keys"),
];

/// The schema of one node of a schema. It leaves the nodes below open.
static NODE: LazyLock<Value> = LazyLock::new(|| {
    let of = |name: &str| json!({"type": name});
    let one_of = |values: &[&str]| json!({"type": "string", "enum": values});
    let list = |items: Value| json!({"type": "array", "items": items});
    let (any, node) = (json!({PRESERVE_UNKNOWN: true}), json!({"type": "object", PRESERVE_UNKNOWN: true}));
    let rule = json!({"type": "object", "required": ["rule"], "properties": {
        "rule": {"type": "string", "minLength": 1},
        "message": of("string"),
        "messageExpression": of("string"),
        "fieldPath": of("string"),
        "optionalOldSelf": of("boolean"),
        "reason": one_of(&["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"]),
    }});
    let mut keywords = json!({
        "type": one_of(&["array", "boolean", "integer", "number", "object", "string"]),
        "properties": {"type": "object", "additionalProperties": node},
        "required": list(of("string")),
        "enum": list(any.clone()),
        LIST_TYPE: one_of(&["atomic", "map", "set"]),
        LIST_KEYS: list(of("string")),
        MAP_TYPE: one_of(&["atomic", "granular"]),
        RULES: list(rule),
    });
    let groups: [(&[&str], Value); 7] = [
        (&["description", "format", "pattern", "title"], of("string")),
        (&["maximum", "minimum", "multipleOf"], of("number")),
        (&["maxItems", "maxLength", "maxProperties", "minItems", "minLength", "minProperties"], of("integer")),
        (
            &[
                "exclusiveMaximum",
                "exclusiveMinimum",
                "nullable",
                "uniqueItems",
                EMBEDDED,
                INT_OR_STRING,
                PRESERVE_UNKNOWN,
            ],
            of("boolean"),
        ),
        (&["additionalProperties", "default", "example"], any),
        (&JUNCTORS, list(node.clone())),
        (&["externalDocs", "items", "not"], node),
    ];
    for (names, schema) in groups {
        names.iter().for_each(|name| keywords[name] = schema.clone());
    }
    json!({"type": "object", "properties": keywords})
});

/// Reports unknown keywords, and values of the wrong type, in `schema` and below it.
pub(super) fn check(schema: &Value, path: &FieldPath, found: &mut Vec<Diagnostic>) {
    let Some(mut keywords) = schema.as_object().cloned() else { return };
    for (keyword, help) in UNSUPPORTED {
        if keywords.remove(keyword).is_some() {
            let message = format!("Kubernetes does not support `{keyword}`");
            found.push(Diagnostic::error(path.key(keyword), message).at_key().with_help(help));
        }
    }
    // Messages name the keyword alone, since the path to it is long.
    found.extend(conform(&NODE, &keywords.into()).into_iter().map(|mistake| under(path, mistake)));

    for (name, field) in properties(schema) {
        check(field, &path.key("properties").key(name), found);
    }
    for keyword in ["items", "additionalProperties", "not"] {
        check(&schema[keyword], &path.key(keyword), found);
    }
    for keyword in JUNCTORS {
        for (index, alternative) in items(&schema[keyword]).iter().enumerate() {
            check(alternative, &path.key(keyword).index(index), found);
        }
    }
}

/// Removes the keywords that Kubernetes has never heard of, as reading a schema into its own types does.
pub fn drop_unknown_keywords(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let is_refused = |keyword: &str| keyword != "const" && UNSUPPORTED.iter().any(|(name, _)| *name == keyword);
    keywords.retain(|keyword, _| NODE["properties"].get(keyword).is_some() || is_refused(keyword));
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(drop_unknown_keywords),
            ("allOf" | "anyOf" | "oneOf", Value::Array(items)) => items.iter_mut().for_each(drop_unknown_keywords),
            ("items" | "additionalProperties" | "not", below) => drop_unknown_keywords(below),
            (RULES, Value::Array(rules)) => {
                let known = &NODE["properties"][RULES]["items"]["properties"];
                let rules = rules.iter_mut().filter_map(Value::as_object_mut);
                rules.for_each(|rule| rule.retain(|field, _| known.get(field).is_some()));
            }
            _ => {}
        }
    }
}
