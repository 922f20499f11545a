//! Checks a value against a schema's types and bounds.

use std::{cmp::Ordering, collections::HashMap};

use serde_json::{Map, Number, Value};

use super::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, field_schema, formats, items, strings, subject};
use crate::{Diagnostic, FieldPath, diagnostic::choose_from};

/// The ways in which the value at `path` breaks its schema's types and bounds.
pub(crate) fn violations(schema: &Value, value: &Value, path: &FieldPath) -> Vec<Diagnostic> {
    let mut check = Check { schema, path, found: Vec::new() };
    check.value(value);
    check.found
}

struct Check<'a> {
    schema: &'a Value,
    path: &'a FieldPath,
    found: Vec<Diagnostic>,
}

impl Check<'_> {
    fn value(&mut self, value: &Value) {
        if let Some(wanted) = wanted_type(self.schema, value) {
            let mistake = self.mistake(format!("must be {wanted}, but is {}", type_of(value)));
            self.found.push(match value {
                Value::Bool(_) | Value::Number(_) if wanted == "a string" => mistake.with_help("put it in quotes"),
                Value::String(text) if is_quoted_scalar(self.schema, text) => mistake.with_help("remove the quotes"),
                _ => mistake,
            });
            return;
        }
        self.enumeration(value);
        match value {
            Value::Null => return,
            Value::Bool(_) => {}
            Value::Number(number) => self.number(number),
            Value::String(text) => self.string(text),
            Value::Array(list) => self.list(list),
            Value::Object(fields) => self.map(fields),
        }
        self.alternatives(value);
    }

    fn enumeration(&mut self, value: &Value) {
        let allowed = items(&self.schema["enum"]);
        if allowed.is_empty() || allowed.contains(value) {
            return;
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let names: Vec<String> = allowed.iter().filter(|value| !value.is_null()).map(text).collect();
        let help = choose_from(&text(value), names.iter().map(String::as_str));
        self.found.push(self.mistake(format!("cannot be {value}")).with_help(help));
    }

    fn number(&mut self, number: &Number) {
        let bounds = [
            ("minimum", "exclusiveMinimum", Ordering::Less, "at least", "more than"),
            ("maximum", "exclusiveMaximum", Ordering::Greater, "at most", "less than"),
        ];
        for (keyword, exclusive, beyond, inclusive_words, exclusive_words) in bounds {
            let Some(bound) = self.schema[keyword].as_number() else { continue };
            let exclusive = self.schema[exclusive] == true;
            let order = compare(number, bound);
            if order == beyond || exclusive && order == Ordering::Equal {
                let words = if exclusive { exclusive_words } else { inclusive_words };
                self.fail(format!("must be {words} {}, but is {number}", real(bound)));
            }
        }
        if let Some(step) = self.schema["multipleOf"].as_number()
            && !is_multiple(number, step)
        {
            self.fail(format!("must be a multiple of {}, but is {number}", real(step)));
        }
        if self.schema["format"] == "int32" && number.as_i64().is_some_and(|whole| i32::try_from(whole).is_err()) {
            // The API server lets this pass in a custom resource, but its controller may be unable to read it.
            self.found.push(self.mistake(format!("should fit in 32 bits, but is {number}")).into_warning());
        }
    }

    fn string(&mut self, text: &str) {
        self.count(text.chars().count(), "minLength", "maxLength", "characters");
        if let Some(source) = self.schema["pattern"].as_str()
            && corbel_gotemplate::compile_pattern(source)
                .is_ok_and(|pattern| pattern.is_some_and(|pattern| !pattern.is_match(text)))
        {
            self.fail(format!("must match `{source}`"));
        }
        let format = self.schema["format"].as_str().filter(|format| *format != "quantity" || is_quantity(self.schema));
        if let Some(wanted) = format.and_then(|format| formats::violation(format, text)) {
            self.fail(format!("must be {wanted}"));
        }
    }

    fn list(&mut self, list: &[Value]) {
        self.count(list.len(), "minItems", "maxItems", "items");
        let mut seen = HashMap::new();
        for (index, item) in list.iter().enumerate() {
            let path = self.path.index(index);
            self.found.extend(violations(&self.schema["items"], item, &path));
            let keys = || strings(&self.schema[LIST_KEYS]);
            let (identity, what) = match self.schema[LIST_TYPE].as_str() {
                Some("set") => (item.to_string(), "value".to_owned()),
                Some("map") => {
                    let identity = Value::from_iter(keys().map(|key| item[key].clone()));
                    (identity.to_string(), format!("`{}`", keys().collect::<Vec<_>>().join("` and `")))
                }
                _ => continue,
            };
            if let Some(first) = seen.insert(identity, index) {
                let message = format!("`{path}` has the same {what} as `{}`", self.path.index(first));
                self.found.push(Diagnostic::error(path, message).with_help("remove one of them"));
            }
        }
    }

    fn map(&mut self, fields: &Map<String, Value>) {
        self.count(fields.len(), "minProperties", "maxProperties", "entries");
        let head = if self.schema[EMBEDDED] == true { &["apiVersion", "kind"][..] } else { &[] };
        for name in strings(&self.schema["required"]).chain(head.iter().copied()) {
            if !fields.contains_key(name) {
                let missing = self.mistake(format!("lacks the required field `{name}`"));
                self.found.push(missing.at_key().with_help(format!("add `{name}`")));
            }
        }
        for (name, value) in fields {
            if let Some(schema) = field_schema(self.schema, name) {
                self.found.extend(violations(schema, value, &self.path.key(name)));
            }
        }
    }

    fn alternatives(&mut self, value: &Value) {
        let (schema, path) = (self.schema, self.path);
        let mistakes = |schema: &Value| {
            violations(schema, value, path).into_iter().filter(Diagnostic::is_error).collect::<Vec<_>>()
        };
        self.found.extend(items(&schema["allOf"]).iter().flat_map(mistakes));
        for keyword in ["anyOf", "oneOf"] {
            let outcomes: Vec<_> = items(&schema[keyword]).iter().map(mistakes).collect();
            let fitting = outcomes.iter().filter(|mistakes| mistakes.is_empty()).count();
            if fitting == 0 && !outcomes.is_empty() {
                let reasons: Vec<&str> = outcomes.iter().map(|mistakes| mistakes[0].message.as_str()).collect();
                let mistake = self.mistake(format!("fits none of the alternatives of its `{keyword}`"));
                self.found.push(mistake.with_help(format!("mend one of these: {}", reasons.join("; "))));
            } else if fitting > 1 && keyword == "oneOf" {
                self.fail(format!("must fit exactly one alternative of its `oneOf`, but fits {fitting}"));
            }
        }
        if schema["not"].is_object() && mistakes(&schema["not"]).is_empty() {
            self.fail(format!("must not fit {}", schema["not"]));
        }
    }

    fn count(&mut self, count: usize, min: &str, max: &str, unit: &str) {
        if let Some(min) = self.schema[min].as_u64().filter(|min| (count as u64) < *min) {
            self.fail(format!("must have at least {min} {unit}, but has {count}"));
        }
        if let Some(max) = self.schema[max].as_u64().filter(|max| count as u64 > *max) {
            self.fail(format!("must have at most {max} {unit}, but has {count}"));
        }
    }

    fn mistake(&self, predicate: String) -> Diagnostic {
        Diagnostic::error(self.path.clone(), format!("{} {predicate}", subject(self.path)))
    }

    fn fail(&mut self, predicate: String) {
        self.found.push(self.mistake(predicate));
    }
}

/// The type that `value` should have had, if it has another.
fn wanted_type(schema: &Value, value: &Value) -> Option<&'static str> {
    let (wanted, fits) = match schema["type"].as_str() {
        _ if value.is_null() && schema["nullable"] == true => return None,
        _ if is_quantity(schema) => ("a quantity", value.is_number() || value.is_string()),
        _ if schema[INT_OR_STRING] == true => ("an integer or a string", is_integer(value) || value.is_string()),
        Some("string") => ("a string", value.is_string()),
        Some("integer") => ("an integer", is_integer(value)),
        Some("number") => ("a number", value.is_number()),
        Some("boolean") => ("a boolean", value.is_boolean()),
        Some("array") => ("a list", value.is_array()),
        Some("object") => ("a map", value.is_object()),
        _ => return None,
    };
    (!fits).then_some(wanted)
}

/// Only built-in schemas have quantities; to the API server, that format means nothing.
fn is_quantity(schema: &Value) -> bool {
    schema["format"] == "quantity" && schema[INT_OR_STRING] == true
}

fn is_integer(value: &Value) -> bool {
    const LARGEST_EXACT: f64 = (1u64 << 53) as f64;
    value.is_i64() || value.as_f64().is_some_and(|real| real.fract() == 0.0 && real.abs() < LARGEST_EXACT)
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) if is_integer(value) => "an integer",
        Value::Number(_) => "a real number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

fn is_quoted_scalar(schema: &Value, text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok_and(|inner| wanted_type(schema, &inner).is_none())
}

fn real(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

fn compare(a: &Number, b: &Number) -> Ordering {
    match (a.as_i64(), b.as_i64()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => real(a).partial_cmp(&real(b)).unwrap_or(Ordering::Equal),
    }
}

fn is_multiple(number: &Number, step: &Number) -> bool {
    if let Some(whole) = number.as_i64().filter(|_| real(step).fract() == 0.0) {
        return whole.checked_rem(real(step) as i64) == Some(0);
    }
    let ratio = real(number) / real(step);
    (ratio - ratio.round()).abs() <= 1e-9 * ratio.abs()
}
