//! Go's own template functions, and Sprig's for choosing between values and telling their types.

use std::cmp::Ordering;

use super::{Arguments, Outcome, Table};
use crate::{
    format_operands,
    template::{budget::TEXT_LIMIT, value::Value},
};

pub(super) const FUNCTIONS: Table = &[
    // The evaluator runs these three itself, unless an argument is piped in alone or is of the wrong type.
    ("and or", "ref ref... -> part", |a, _| Ok(a[0].clone())),
    ("include", "string ref", |_, _| Err("it needs a template's name".to_owned())),
    ("call", "ref ref...", |_, _| Err("there are no values that are functions".to_owned())),
    ("not empty", "ref", |a, _| Ok((!a[0].is_true()).into())),
    ("len", "ref", |a, _| a[0].length().map(|length| Value::Int(length as i64)).ok_or_else(|| cannot("count", &a[0]))),
    ("index", "ref ref... -> part", |a, _| index(a)),
    ("eq", "ref ref ref...", |a, _| {
        let decisive = a[1..].iter().map(|other| equal(&a[0], other)).find(|same| *same != Ok(false));
        decisive.unwrap_or(Ok(false)).map(Value::Bool)
    }),
    ("ne", "ref ref", |a, _| Ok((!equal(&a[0], &a[1])?).into())),
    ("lt", "any any", |a, _| Ok(compare(&a[0], &a[1])?.is_lt().into())),
    ("le", "any any", |a, _| Ok(compare(&a[0], &a[1])?.is_le().into())),
    ("gt", "any any", |a, _| Ok(compare(&a[0], &a[1])?.is_gt().into())),
    ("ge", "any any", |a, _| Ok(compare(&a[0], &a[1])?.is_ge().into())),
    ("print", "any...", |a, _| Ok(print(a).into())),
    ("println", "any...", |a, _| Ok((a.iter().map(Value::to_text).collect::<Vec<_>>().join(" ") + "\n").into())),
    ("printf", "string any...", |a, _| {
        let operands: Vec<_> = a[1..].iter().map(Value::to_operand).collect();
        Ok(format_operands(a.text(0), &operands, TEXT_LIMIT).into())
    }),
    ("html", "any...", |a, _| Ok(escaped(a, html))),
    ("js", "any...", |a, _| Ok(escaped(a, javascript))),
    ("urlquery", "any...", |a, _| Ok(escaped(a, query))),
    ("default", "ref ref... -> part", |a, _| Ok(a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]).clone())),
    ("coalesce", "ref... -> part", |a, _| Ok(a.iter().find(|value| value.is_true()).cloned().unwrap_or(Value::Nil))),
    ("all", "ref...", |a, _| Ok(a.iter().all(Value::is_true).into())),
    ("any", "ref...", |a, _| Ok(a.iter().any(Value::is_true).into())),
    ("ternary", "ref ref bool -> part", |a, _| Ok(a[usize::from(!a[2].is_true())].clone())),
    ("fail", "string", |a, _| Err(a.text(0).to_owned())),
    ("typeOf", "ref", |a, _| Ok(a[0].type_name().into())),
    ("typeIs", "string ref", |a, _| Ok((a.text(0) == a[1].type_name()).into())),
    ("typeIsLike", "string ref", |a, _| {
        let name = a[1].type_name();
        Ok([name, name.trim_start_matches('*')].contains(&a.text(0)).into())
    }),
    ("kindOf", "ref", |a, _| Ok(a[0].kind().into())),
    ("kindIs", "string ref", |a, _| Ok((a.text(0) == a[1].kind()).into())),
    ("deepEqual", "any any", |a, _| Ok(a[0].equals(&a[1]).into())),
    ("deepCopy mustDeepCopy", "any", |a, m| match &a[0] {
        Value::Missing | Value::Nil => Err(cannot("copy", &a[0])),
        value => Ok(m.budget.copy(value)),
    }),
];

fn cannot(verb: &str, value: &Value) -> String {
    if value.is_nil() {
        format!("it cannot {verb} a value that is missing or null")
    } else {
        format!("it cannot {verb} a value of type {}", value.type_name())
    }
}

fn index(arguments: &Arguments) -> Outcome {
    if arguments[0].is_nil() {
        return Err(cannot("look into", &arguments[0]));
    }
    arguments[1..].iter().try_fold(arguments[0].clone(), |owner, key| {
        let position = || {
            let position =
                key.as_integer().ok_or_else(|| format!("a position cannot be of type {}", key.type_name()))?;
            let within = usize::try_from(position).ok().filter(|position| Some(*position) < owner.length());
            within.ok_or_else(|| format!("there is no item {position}"))
        };
        match (&owner, key) {
            (Value::Map(map), Value::Text(key)) => Ok(map.get(key).unwrap_or_else(|| map.zero())),
            (Value::Map(_), _) => Err(format!("a key cannot be of type {}", key.type_name())),
            (Value::List(list), _) => Ok(list.items[position()?].clone()),
            (Value::Text(text), _) => Ok(Value::Int(text.as_bytes()[position()?].into())),
            (Value::Bytes(bytes) | Value::Binary(bytes), _) => Ok(Value::Int(bytes[position()?].into())),
            _ => Err(cannot("look into", &owner)),
        }
    })
}

fn equal(a: &Value, b: &Value) -> Result<bool, String> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil,
        Value::Map(map) => map.is_nil,
        _ => value.is_nil(),
    };
    match (a, b) {
        _ if a.is_nil() || b.is_nil() => Ok(is_nil(a) == is_nil(b)),
        _ if a.kind() == b.kind() && (is_nil(a) || is_nil(b)) => Ok(is_nil(a) == is_nil(b)),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        (Value::Time(_), Value::Time(_)) => Ok(a.equals(b)),
        _ => compare(a, b).map(Ordering::is_eq),
    }
}

fn compare(a: &Value, b: &Value) -> Result<Ordering, String> {
    match (a, b, a.as_integer().zip(b.as_integer()), a.as_string().zip(b.as_string())) {
        (Value::Float(a), Value::Float(b), ..) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        (_, _, Some((a, b)), _) => Ok(a.cmp(&b)),
        (.., Some((a, b))) => Ok(a.cmp(b)),
        _ => Err(format!("{} cannot be compared with {}", a.type_name(), b.type_name())),
    }
}

/// `fmt.Sprint`, which puts a space between two operands if neither is a string.
fn print(values: &[Value]) -> String {
    let mut text = String::new();
    for (position, value) in values.iter().enumerate() {
        if position > 0 && value.as_string().is_none() && values[position - 1].as_string().is_none() {
            text.push(' ');
        }
        text.push_str(&value.to_text());
    }
    text
}

fn escaped(values: &[Value], escape: fn(char) -> Option<String>) -> Value {
    let values: Vec<Value> =
        values.iter().map(|value| if value.is_nil() { "<no value>".into() } else { value.clone() }).collect();
    print(&values).chars().map(|c| escape(c).unwrap_or_else(|| c.into())).collect::<String>().into()
}

fn html(c: char) -> Option<String> {
    let entities = [('"', "&#34;"), ('\'', "&#39;"), ('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\0', "\u{fffd}")];
    entities.iter().find(|(sign, _)| *sign == c).map(|(_, entity)| (*entity).to_owned())
}

fn javascript(c: char) -> Option<String> {
    match c {
        '\\' | '\'' | '"' => Some(format!("\\{c}")),
        ' ' | '\x7f' => None,
        _ => ("<>&=".contains(c) || c.is_control() || c.is_whitespace()).then(|| format!("\\u{:04X}", u32::from(c))),
    }
}

fn query(c: char) -> Option<String> {
    Some(if c == ' ' { "+".to_owned() } else { super::url::escape(c.encode_utf8(&mut [0; 4]), "") })
}
