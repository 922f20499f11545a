//! A schema's fields, as people read them.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// One field, at any depth.
#[derive(Serialize)]
pub struct Field {
    /// With `[]` for a list's items and `*` for a map's values.
    pub path: String,
    /// Its type, in words.
    #[serde(rename = "type")]
    pub of_type: String,
    /// Whether the map above it must have it.
    pub required: bool,
    /// Its description, with its values, bounds, default and rules.
    pub description: String,
}

/// The fields under `schema`, whose own path is `path`.
pub fn fields(schema: &Value, path: &str) -> Vec<Field> {
    let mut found = Vec::new();
    for (name, field, required) in properties(schema) {
        let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        found.push(Field {
            path: path.clone(),
            of_type: type_of(field),
            required,
            description: describe(field, &path),
        });
        found.extend(fields(field, &path));
        found.extend(fields(&field["items"], &format!("{path}[]")));
        found.extend(fields(&field["additionalProperties"], &format!("{path}.*")));
    }
    found
}

/// The fields right under `schema`: the name and schema of each, and whether it is required.
pub fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value, bool)> {
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
    schema["properties"].as_object().into_iter().flatten().map(move |(name, field)| (&**name, field, is_required(name)))
}

/// A type, in words.
pub fn type_of(schema: &Value) -> String {
    match text(&schema["type"]) {
        "array" => format!("list of {}", type_of(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        "" => "any".to_owned(),
        other => other.to_owned(),
    }
}

fn describe(schema: &Value, path: &str) -> String {
    let mut sentences = vec![text(&schema["description"]).to_owned()];
    let choices = schema["enum"].as_array().or(schema["items"]["enum"].as_array()).into_iter().flatten();
    let choices: Vec<String> = choices.filter(|choice| !choice.is_null()).map(code).collect();
    sentences.extend((!choices.is_empty()).then(|| format!("Values: {}.", choices.join(", "))));
    sentences.extend(match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(least), Some(most)) => Some(format!("From {least} to {most}.")),
        (Some(least), None) => Some(format!("At least {least}.")),
        (None, Some(most)) => Some(format!("At most {most}.")),
        (None, None) => None,
    });
    let default = &schema["default"];
    let is_telling = !default.is_null() && !default.is_object() && default != "" && !path.starts_with("status.");
    sentences.extend(is_telling.then(|| format!("Default: {}.", code(default))));
    sentences.extend(rules(schema).chain(rules(&schema["items"])));
    sentences.join(" ").trim().to_owned()
}

/// The messages of a schema's CEL rules.
pub fn rules(schema: &Value) -> impl Iterator<Item = String> {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    rules
        .map(|rule| format!("Rule: {}.", rule["message"].as_str().unwrap_or(text(&rule["rule"])).trim_end_matches('.')))
}

/// The least that a schema asks for: its required fields, each with its example, default or first value.
pub(crate) fn example(schema: &Value) -> Value {
    let given = [&schema["example"], &schema["default"], &schema["enum"][0]].into_iter().find(|it| !it.is_null());
    given.cloned().unwrap_or_else(|| match text(&schema["type"]) {
        "object" => {
            let required = properties(schema).filter(|(.., is_required)| *is_required);
            Map::from_iter(required.map(|(name, field, _)| (name.to_owned(), example(field)))).into()
        }
        "array" => json!([example(&schema["items"])]),
        "integer" | "number" => json!(schema["minimum"].as_f64().map_or(1, |least| least.ceil() as i64)),
        "boolean" => json!(false),
        _ => json!("example"),
    })
}

fn code(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
