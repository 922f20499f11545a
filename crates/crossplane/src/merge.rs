//! The two ways in which Crossplane merges values.

use corbel_compose::is_truthy;
use serde_json::Value;

/// How a patch merges its value into one that is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Merge {
    /// What is there stays, unless it is empty, zero or false.
    pub(crate) keep: bool,
    /// Lists are joined.
    pub(crate) append: bool,
}

/// Merges `new` into `old`. Only the outermost list skips the items that it has already.
pub(crate) fn merge(old: &mut Value, mut new: Value, how: Merge) -> Result<(), String> {
    if old.is_null() || new.is_null() {
        *old = new;
        return Ok(());
    }
    if let (true, Value::Array(present), Value::Array(items)) = (how.append, &*old, &mut new) {
        items.retain(|item| !present.contains(item));
        // Two empty lists join to Go's nil slice, which is written as null.
        if present.is_empty() && items.is_empty() {
            *old = Value::Null;
            return Ok(());
        }
    }
    merge_nested(old, new, how)
}

fn merge_nested(old: &mut Value, new: Value, how: Merge) -> Result<(), String> {
    match (old, new) {
        (old, Value::Null) if !how.keep => *old = Value::Null,
        (_, Value::Null) => {}
        (Value::Object(old), Value::Object(new)) if !old.is_empty() || new.values().any(|value| !value.is_null()) => {
            for (key, value) in new.into_iter().filter(|(_, value)| !(how.keep && value.is_null())) {
                merge_nested(old.entry(key).or_insert(Value::Null), value, how)?;
            }
        }
        (Value::Array(old), Value::Array(new)) if how.append => old.extend(new),
        (old, Value::Array(_)) if how.append && !old.is_null() => {
            return Err("a list can only be appended to a list".into());
        }
        (old, new) if !how.keep || !is_truthy(old) => *old = new,
        _ => {}
    }
    Ok(())
}

/// Lays `top` over `base`: maps merge, and anything else replaces.
pub(crate) fn overlay(base: &mut Value, top: &Value) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            top.iter().for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value));
        }
        (base, top) => *base = top.clone(),
    }
}

/// Removes fields from `map`, if it is there and is a map.
pub(crate) fn remove(map: Option<&mut Value>, unwanted: &[&str]) {
    if let Some(Value::Object(fields)) = map {
        fields.retain(|field, _| !unwanted.contains(&field.as_str()));
    }
}
