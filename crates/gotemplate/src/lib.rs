//! Go's templates with Sprig, and Go's ways with values, which show in what Crossplane renders.
//!
//! A JSON number that is held as an integer stands for an `int64`, and one held as a float for a `float64`.

mod ambient;
#[cfg(test)]
mod fuzz;
mod json;
mod number;
mod pattern;
mod printf;
pub mod template;
mod text;
pub mod yaml;

pub use ambient::Ambient;
pub use json::to_json;
use json::{to_pretty_json, to_raw_json};
use number::parse_integer;
pub use number::{parse_float, parse_quantity};
pub use pattern::compile_pattern;
use printf::{Operand, Shape, format_operands};
pub use printf::{sprintf, sprintf_within};
use serde_json::Value;
use text::quote_bytes;
pub use text::{decode_base64, lower, upper};

/// A value as `%v` prints it.
pub fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| sprintf("%v", std::slice::from_ref(value)), str::to_owned)
}

/// The value with every number a `float64`, as after gRPC or `encoding/json`.
pub fn as_floats(mut value: Value) -> Value {
    map_numbers(&mut value, &|number| number.as_f64().map(Value::from));
    value
}

/// The value with every whole number an `int64`, as Kubernetes reads JSON.
pub fn as_whole(mut value: Value) -> Value {
    map_numbers(&mut value, &|number| {
        let float = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0)?;
        // Going through the shortest digits is what a round trip through JSON does above 2^53.
        float.to_string().parse::<i64>().ok().map(Value::from)
    });
    value
}

fn map_numbers(value: &mut Value, change: &dyn Fn(&Value) -> Option<Value>) {
    match value {
        Value::Number(_) if let Some(changed) = change(value) => *value = changed,
        Value::Array(items) => items.iter_mut().for_each(|item| map_numbers(item, change)),
        Value::Object(map) => map.values_mut().for_each(|item| map_numbers(item, change)),
        _ => {}
    }
}

/// A value's type, as `%T` prints it.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_i64() => "int64",
        Value::Number(_) => "float64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
    }
}
