//! From a provider's value to what may be shown of it, and to what may not.

use serde_json::Value;

use super::{Block, Datum, Field, Form, Type};

/// The fields of an object without their secrets, under Kubernetes' names. `shows` chooses among them at every level.
pub(crate) fn public(block: &Block, object: &Datum, shows: &dyn Fn(&Field, &Datum) -> bool) -> Value {
    let shown = block.fields().iter().filter(|field| !field.is_secret && shows(field, &object[&field.name]));
    let shown = shown.map(|field| {
        let value = &object[&field.name];
        let value = if field.form == Form::OneBlock { value.items().first().unwrap_or(&Datum::Null) } else { value };
        (field.key.as_str(), public_value(field.shown_type(), value, shows))
    });
    shown.filter(|(_, value)| !value.is_null()).collect()
}

fn public_value(of_type: &Type, value: &Datum, shows: &dyn Fn(&Field, &Datum) -> bool) -> Value {
    match (of_type, value) {
        (Type::Object(block), Datum::Map(_)) => public(block, value, shows),
        // A CRD's schema has no place for a null inside a list.
        (Type::List(item) | Type::Set(item), Datum::List(items)) => {
            items.iter().map(|it| public_value(item, it, shows)).filter(|it| !it.is_null()).collect()
        }
        (Type::Map(item), Datum::Map(entries)) => {
            entries.iter().map(|(key, it)| (key, public_value(item, it, shows))).collect()
        }
        (Type::Number, Datum::Text(digits)) => digits.parse().unwrap_or_default(),
        _ => value.to_plain(),
    }
}

/// The secret values of an object, each under its path, such as `kubeConfig.0.password`. All but text is JSON.
pub(crate) fn secrets_in(block: &Block, object: &Datum) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for field in block.fields() {
        let value = &object[&field.name];
        if value.is_empty() || *value == Datum::Unknown {
            continue;
        }
        if field.is_secret {
            found.push((field.key.clone(), value.text().map_or_else(|| value.to_plain().to_string(), str::to_owned)));
        } else if let Some(inner) = field.of_type.block() {
            let objects: Vec<(String, &Datum)> = match (field.shown_type(), value) {
                (Type::Object(_), _) => vec![(String::new(), value.items().first().unwrap_or(value))],
                (_, Datum::Map(entries)) => entries.iter().map(|(key, it)| (format!("{key}."), it)).collect(),
                _ => value.items().iter().enumerate().map(|(at, it)| (format!("{at}."), it)).collect(),
            };
            for (step, object) in objects {
                let inside = secrets_in(inner, object).into_iter();
                found.extend(inside.map(|(path, value)| (format!("{}.{step}{path}", field.key), value)));
            }
        }
    }
    found
}
