//! Values that only applying a change will give, such as a new database's address.
//!
//! A claim is forecast twice, with different made-up values. Whatever then differs depends on one of them, even if it
//! has been through a hash or through arithmetic.

use corbel_api::Object;
use serde_json::{Value, json};

/// What stands in the place of an unknown value.
pub const UNKNOWN: &str = "(known after apply)";

/// Starts every made-up text and UID. It is legal in a name, a label and a host.
const MADE_UP: &str = "madeup0value";

/// The first made-up number. It fits 32 bits, and is too odd to be meant.
const NUMBER: i64 = 1_987_654_321;

/// Which of the two sets of made-up values a forecast uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    /// The one whose values a preview shows.
    First,
    /// The one that it is compared with.
    Second,
}

impl Guess {
    pub(crate) fn text(self) -> String {
        format!("{MADE_UP}{}", self as u8)
    }

    /// A value for every field of a `status` schema that is not about readiness.
    pub(crate) fn fill(self, schema: &Value) -> Option<Value> {
        match schema["type"].as_str()? {
            "string" => Some(self.text().into()),
            "integer" | "number" => Some((NUMBER + self as i64).into()),
            "boolean" => Some((self == Self::First).into()),
            "array" if schema["items"]["type"] != "object" => Some(json!([self.fill(&schema["items"])?])),
            "object" => {
                let fields = schema["properties"].as_object()?.iter().filter(|(name, _)| *name != "observedGeneration");
                Some(fields.filter_map(|(name, schema)| Some((name, self.fill(schema)?))).collect())
            }
            _ => None,
        }
    }
}

/// Whether an object exists only in a forecast.
pub fn is_planned(object: &Object) -> bool {
    object.uid().starts_with(MADE_UP)
}

/// Whether no part of a value is made up or unknown.
pub fn is_known(value: &Value) -> bool {
    match value {
        Value::String(text) => text != UNKNOWN && !text.contains(MADE_UP),
        Value::Number(number) => number.as_i64().is_none_or(|number| !(NUMBER..=NUMBER + 1).contains(&number)),
        Value::Array(items) => items.iter().all(is_known),
        Value::Object(fields) => fields.values().all(is_known),
        _ => true,
    }
}

/// `value` without the fields and lists that are made up or unknown.
pub fn without_unknown(value: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    let kept = fields.iter().filter(|(_, field)| field.is_object() || is_known(field));
    kept.map(|(name, field)| (name, without_unknown(field))).collect()
}

/// `first`, with [`UNKNOWN`] wherever `second` differs.
pub fn blur(first: &Value, second: &Value) -> Value {
    match (first, second) {
        _ if first == second => first.clone(),
        (Value::Object(first), Value::Object(second)) if first.keys().eq(second.keys()) => {
            first.iter().map(|(key, value)| (key.clone(), blur(value, &second[key]))).collect()
        }
        (Value::Array(first), Value::Array(second)) if first.len() == second.len() => {
            first.iter().zip(second).map(|(first, second)| blur(first, second)).collect()
        }
        _ => UNKNOWN.into(),
    }
}

/// Replaces made-up text and numbers, which a checkout's own children hold too.
pub fn hide_made_up(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_made_up),
        Value::Object(fields) => fields.values_mut().for_each(hide_made_up),
        _ if !is_known(value) => *value = UNKNOWN.into(),
        _ => {}
    }
}
