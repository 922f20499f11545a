//! Transforms, which change a patch's value on its way.

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::{Map, Number, Value};
use sha2::Digest;

use super::budget::{TEXT_LIMIT, allow_text};
use crate::{go, reader::Dialect};

#[derive(Clone, Debug)]
pub(crate) enum Transform {
    Map(Map<String, Value>),
    /// The result of the first pattern that matches, else the fallback; without one, the input.
    Match(Vec<(Pattern, Value)>, Option<Value>),
    Multiply(i64),
    ClampMin(i64),
    ClampMax(i64),
    Format(String),
    Text(Conversion),
    TrimPrefix(String),
    TrimSuffix(String),
    /// One group of the first match.
    Capture(Regex, usize),
    Join(String),
    Replace(String, String),
    /// A change of type, by way of `none`, `quantity` or `json`.
    Convert(ValueType, &'static str),
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Literal(String),
    Regex(Regex),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    Upper,
    Lower,
    ToBase64,
    FromBase64,
    Json,
    Sha1,
    Sha256,
    Sha512,
    Adler32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueType {
    String,
    Integer,
    Float,
    Bool,
    Object,
    Array,
}

impl Transform {
    pub(crate) fn apply(&self, input: Value, dialect: Dialect) -> Result<Value, String> {
        let text = || go::to_text(&input);
        let output: Value = match self {
            Self::Map(pairs) => {
                let key = string(&input)?;
                let known = || pairs.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                let value = pairs.get(key).ok_or_else(|| format!("the map has no key {key:?}; it has {}", known()))?;
                go::as_floats(value.clone())
            }
            Self::Match(patterns, fallback) => {
                let text = string(&input)?;
                let result = patterns.iter().find(|(pattern, _)| pattern.matches(text)).map(|(_, result)| result);
                result.or(fallback.as_ref()).cloned().map_or(input, go::as_floats)
            }
            Self::Multiply(factor) => match input.as_i64() {
                Some(integer) => integer.checked_mul(*factor).ok_or("the product is too large")?.into(),
                None => Number::from_f64(number(&input)? * *factor as f64).ok_or("the product is too large")?.into(),
            },
            Self::ClampMin(limit) if truncated(&input)? < *limit => (*limit).into(),
            Self::ClampMax(limit) if truncated(&input)? > *limit => (*limit).into(),
            Self::ClampMin(_) | Self::ClampMax(_) => input,
            Self::Format(layout) => format(layout, &[input])?,
            Self::Text(conversion) => conversion.apply(&input)?.into(),
            Self::TrimPrefix(prefix) => text().strip_prefix(prefix).map_or_else(text, str::to_owned).into(),
            Self::TrimSuffix(suffix) => text().strip_suffix(suffix).map_or_else(text, str::to_owned).into(),
            Self::Capture(regex, group) => {
                let text = text();
                let groups = regex.captures(&text).ok_or("the regular expression does not match")?;
                if *group >= groups.len() {
                    return Err(format!("the regular expression has no group {group}"));
                }
                groups.get(*group).map_or("", |found| found.as_str()).into()
            }
            Self::Join(separator) => {
                let items = input.as_array().ok_or_else(|| needs("a list", &input))?;
                allow_text(items.len().saturating_mul(separator.len()))?;
                join(items, separator, dialect)
            }
            Self::Replace(search, replacement) => {
                let text = text();
                allow_text(text.matches(search).count().saturating_mul(replacement.len()))?;
                text.replace(search, replacement).into()
            }
            Self::Convert(to, format) => convert(input, *to, format)?,
        };
        allow_text(output.as_str().map_or(0, str::len)).map(|()| output)
    }
}

pub(super) fn format(layout: &str, arguments: &[Value]) -> Result<Value, String> {
    let text = go::sprintf_within(layout, arguments, TEXT_LIMIT);
    allow_text(text.len()).map(|()| text.into())
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == text,
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

impl Conversion {
    fn apply(self, input: &Value) -> Result<String, String> {
        let text = go::to_text(input);
        let hashed = || input.as_str().map_or_else(|| go::to_json(input), str::to_owned);
        Ok(match self {
            Self::Upper => text.chars().map(go::upper).collect(),
            Self::Lower => text.chars().map(go::lower).collect(),
            Self::ToBase64 => BASE64_STANDARD.encode(text),
            Self::FromBase64 => {
                let bytes = go::decode_base64(text.as_bytes()).or(Err("the value is not base64"))?;
                let chunks = bytes.utf8_chunks();
                chunks.map(|chunk| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len())).collect()
            }
            Self::Json => go::to_json(input),
            Self::Sha1 => hex::encode(sha1::Sha1::digest(hashed())),
            Self::Sha256 => hex::encode(sha2::Sha256::digest(hashed())),
            Self::Sha512 => hex::encode(sha2::Sha512::digest(hashed())),
            Self::Adler32 => adler2::adler32_slice(hashed().as_bytes()).to_string(),
        })
    }
}

/// The function leaves all but the last byte of a separator at the end. Resources that it made depend on that.
fn join(items: &[Value], separator: &str, dialect: Dialect) -> Value {
    let mut text = items.iter().map(go::to_text).collect::<Vec<_>>().join(separator);
    if dialect == Dialect::Function && !items.is_empty() {
        text.push_str(&String::from_utf8_lossy(&separator.as_bytes()[..separator.len().saturating_sub(1)]));
    }
    text.into()
}

fn convert(input: Value, to: ValueType, format: &str) -> Result<Value, String> {
    use ValueType::{Array, Bool, Float, Integer, Object, String as Text};
    let from = match &input {
        Value::String(_) => Text,
        Value::Bool(_) => Bool,
        Value::Number(_) if input.is_i64() => Integer,
        Value::Number(_) => Float,
        _ => return Err(needs("a string, number or boolean", &input)),
    };
    let text = input.as_str().unwrap_or_default();
    let float = input.as_f64().or(input.as_bool().map(f64::from)).unwrap_or_default();
    let json = || serde_json::from_str::<Value>(text).ok().map(go::as_floats);
    let converted = match (from, to, format) {
        _ if from == to => return Ok(input),
        (Text, Integer, "none") => text.parse::<i64>().ok().map(Value::from),
        (Text, Float, "none") => go::parse_float(text).map(Value::from),
        (Text, Float, "quantity") => go::parse_quantity(text).map(Value::from),
        (Text, Bool, "none") if ["1", "t", "T", "true", "True", "TRUE"].contains(&text) => Some(true.into()),
        (Text, Bool, "none") => ["0", "f", "F", "false", "False", "FALSE"].contains(&text).then_some(false.into()),
        (Text, Object, "json") => json().filter(|value| value.is_object() || value.is_null()),
        (Text, Array, "json") => json().filter(|value| value.is_array() || value.is_null()),
        (Float, Text, "none") => Some(float.to_string().into()),
        (_, Text, "none") => Some(input.to_string().into()),
        (_, Integer, "none") => (float.abs() < i64::MAX as f64).then(|| (float as i64).into()),
        (_, Float, "none") => Some(float.into()),
        (_, Bool, "none") => Some((float == 1.0).into()),
        _ => return Err(format!("{} cannot be converted to {} with the format {format}", from.name(), to.name())),
    };
    let wanted = if format == "quantity" { "a quantity" } else { to.name() };
    converted.ok_or_else(|| format!("the value cannot be read as {wanted}"))
}

impl ValueType {
    fn name(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Float => "a float",
            Self::Bool => "a boolean",
            Self::Object => "a JSON object",
            Self::Array => "a JSON array",
        }
    }
}

fn string(input: &Value) -> Result<&str, String> {
    input.as_str().ok_or_else(|| needs("a string", input))
}

fn number(input: &Value) -> Result<f64, String> {
    input.as_f64().ok_or_else(|| needs("a number", input))
}

fn truncated(input: &Value) -> Result<i64, String> {
    input.as_i64().map_or_else(|| Ok(number(input)? as i64), Ok)
}

fn needs(wanted: &str, input: &Value) -> String {
    let given = match input {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    format!("needs {wanted}, but was given {given}")
}
