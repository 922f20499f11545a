//! JSON as `encoding/json` writes it: with sorted keys, and whole floats without a fraction.

use serde_json::Value;

use super::number;

/// One line that is safe to embed in HTML.
pub fn to_json(value: &Value) -> String {
    escaped(write(value, None), &['<', '>', '&'])
}

pub(crate) fn to_raw_json(value: &Value) -> String {
    write(value, None)
}

pub(crate) fn to_pretty_json(value: &Value) -> String {
    escaped(write(value, Some(0)), &['<', '>', '&'])
}

fn escaped(text: String, signs: &[char]) -> String {
    signs.iter().fold(text, |text, sign| text.replace(*sign, &format!("\\u{:04x}", u32::from(*sign))))
}

/// With a `depth`, each item has a line.
fn write(value: &Value, depth: Option<usize>) -> String {
    let inner = depth.map(|depth| depth + 1);
    let line = |depth: Option<usize>| depth.map(|depth| format!("\n{}", "  ".repeat(depth))).unwrap_or_default();
    let enclosed = |open: char, items: Vec<String>, close: char| {
        format!("{open}{}{}{}{close}", line(inner), items.join(&format!(",{}", line(inner))), line(depth))
    };
    match value {
        Value::Number(number) if number.is_f64() => number::json_float(number.as_f64().unwrap_or_default()),
        Value::String(_) => escaped(value.to_string(), &['\u{2028}', '\u{2029}']),
        Value::Array(items) if !items.is_empty() => {
            enclosed('[', items.iter().map(|item| write(item, inner)).collect(), ']')
        }
        Value::Object(map) if !map.is_empty() => {
            let colon = if depth.is_some() { ": " } else { ":" };
            let entry = |(key, item): (&String, _)| write(&key.as_str().into(), None) + colon + &write(item, inner);
            enclosed('{', map.iter().map(entry).collect(), '}')
        }
        _ => value.to_string(),
    }
}
