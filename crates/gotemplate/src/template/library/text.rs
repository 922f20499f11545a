//! Sprig's functions on strings. Positions and lengths count bytes.

use super::{Arguments, Machine, Outcome, Table};
use crate::template::{
    budget::Budget,
    value::{Element, Map, Value},
};

pub(super) const FUNCTIONS: Table = &[
    ("hello", "", |_, _| Ok("Hello!".into())),
    ("toString", "any", |a, _| Ok(to_string(&a[0]))),
    ("toStrings", "any", |a, _| Ok(Value::list(Element::Text, strings(&a[0])))),
    ("trim", "string", |a, _| Ok(a.text(0).trim().into())),
    ("trimAll trimall", "string string", |a, _| Ok(a.text(1).trim_matches(|c| a.text(0).contains(c)).into())),
    ("trimPrefix", "string string", |a, _| Ok(a.text(1).strip_prefix(a.text(0)).unwrap_or(a.text(1)).into())),
    ("trimSuffix", "string string", |a, _| Ok(a.text(1).strip_suffix(a.text(0)).unwrap_or(a.text(1)).into())),
    ("upper", "string", |a, _| Ok(a.text(0).chars().map(crate::upper).collect::<String>().into())),
    ("lower", "string", |a, _| Ok(a.text(0).chars().map(crate::lower).collect::<String>().into())),
    ("contains", "string string", |a, _| Ok(a.text(1).contains(a.text(0)).into())),
    ("hasPrefix", "string string", |a, _| Ok(a.text(1).starts_with(a.text(0)).into())),
    ("hasSuffix", "string string", |a, _| Ok(a.text(1).ends_with(a.text(0)).into())),
    ("plural", "string string int", |a, _| Ok(a[usize::from(a.int(2) != 1)].clone())),
    ("quote", "any...", |a, _| {
        Ok(spaced(a, |value| crate::quote_bytes(to_string(value).as_string().unwrap_or_default())))
    }),
    ("squote", "any...", |a, _| Ok(spaced(a, |value| format!("'{}'", value.to_text())))),
    ("cat", "any...", |a, _| Ok(spaced(a, Value::to_text))),
    ("indent", "int string", |a, _| indent(a, "")),
    ("nindent", "int string", |a, _| indent(a, "\n")),
    ("repeat", "int string", |a, _| {
        Budget::allow_text(a.count(0)?.saturating_mul(a.text(1).len()))?;
        Ok(a.text(1).repeat(a.count(0)?).into())
    }),
    ("replace", "string string string", |a, _| {
        Budget::allow_text(a.text(2).matches(a.text(0)).count().saturating_mul(a.text(1).len()))?;
        Ok(a.text(2).replace(a.text(0), a.text(1)).into())
    }),
    ("trunc", "int raw", |a, _| {
        let (length, text) = (a.int(0), a.raw(1));
        let kept = text.len().min(length.unsigned_abs().try_into().unwrap_or(usize::MAX));
        Ok(Value::from_bytes(if length < 0 { &text[text.len() - kept..] } else { &text[..kept] }))
    }),
    ("substr", "int int raw", |a, _| {
        let text = a.raw(2);
        let range = match (a.count(0), a.count(1)) {
            (Ok(start), end) => start..end.map_or(text.len(), |end| end.min(text.len())),
            (Err(_), end) => 0..end?,
        };
        text.get(range).map(Value::from_bytes).ok_or_else(|| "the positions are out of range".to_owned())
    }),
    ("join", "string any", |a, _| {
        let parts = strings(&a[1]);
        Budget::allow_text(parts.len().saturating_mul(a.text(0).len()))?;
        Ok(Value::from_bytes(parts.iter().filter_map(Value::as_string).collect::<Vec<_>>().join(a.raw(0))))
    }),
    ("splitList", "string string", |a, m| Ok(Value::texts(split(a.text(1), a.text(0), -1, m)?))),
    ("split", "string string", |a, m| Ok(numbered(split(a.text(1), a.text(0), -1, m)?, m))),
    ("splitn", "string int string", |a, m| Ok(numbered(split(a.text(2), a.text(0), a.int(1), m)?, m))),
];

pub(super) fn to_string(value: &Value) -> Value {
    match value {
        Value::Text(_) | Value::Binary(_) => value.clone(),
        Value::Bytes(bytes) => Value::from_bytes(&**bytes),
        _ => value.to_text().into(),
    }
}

/// The items of a list, or a single value, as strings and without nulls.
pub(super) fn strings(value: &Value) -> Vec<Value> {
    let items = if let Value::List(list) = value { &*list.items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| !item.is_nil()).map(to_string).collect()
}

fn spaced(values: &[Value], show: fn(&Value) -> String) -> Value {
    values.iter().filter(|value| !value.is_nil()).map(show).collect::<Vec<_>>().join(" ").into()
}

fn indent(arguments: &Arguments, first: &str) -> Outcome {
    let (width, text) = (arguments.count(0)?, arguments.text(1));
    Budget::allow_text(width.saturating_mul(text.split('\n').count()))?;
    let margin = " ".repeat(width);
    Ok(format!("{first}{margin}{}", text.replace('\n', &format!("\n{margin}"))).into())
}

/// At most `limit` parts, unless that is negative. Without a separator, each character is a part.
fn split<'a>(text: &'a str, separator: &str, limit: i64, machine: &mut Machine) -> Result<Vec<&'a str>, String> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    machine.budget.spend(text.matches(separator).count().min(limit))?;
    if !separator.is_empty() {
        return Ok(text.splitn(limit, separator).collect());
    }
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).take(limit).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    Ok(starts.iter().zip(ends).map(|(start, end)| &text[*start..end]).collect())
}

fn numbered(parts: Vec<&str>, machine: &mut Machine) -> Value {
    let entries = parts.into_iter().enumerate().map(|(position, part)| (format!("_{position}").into(), part.into()));
    Value::Map(Map { element: Element::Text, ..machine.budget.map(entries) })
}
