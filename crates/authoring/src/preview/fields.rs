//! The fields and items in which two values differ.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use similar::{Algorithm, capture_diff_slices};

use super::outcome::Change;

/// One change for each part of `whole`'s values that differs, with its class and note.
pub(super) fn itemised(whole: &Change) -> Vec<Change> {
    let mut changes = Vec::new();
    compare(whole.field.clone().unwrap_or_default(), &whole.from, &whole.to, &mut |field, from, to| {
        let (class, note) = (whole.class, whole.note.clone());
        changes.push(Change {
            field: Some(field),
            from: from.clone(),
            to: to.clone(),
            class,
            note,
            ..Change::default()
        });
    });
    changes
}

pub(super) fn join(path: &str, key: &str) -> String {
    match key.contains(['.', '[']) {
        true => format!("{path}[{key}]"),
        false if path.is_empty() => key.to_owned(),
        false => format!("{path}.{key}"),
    }
}

type Found<'a> = &'a mut dyn FnMut(String, &Value, &Value);

fn compare(path: String, old: &Value, new: &Value, found: Found<'_>) {
    let empty = Map::new();
    match (old, new) {
        _ if old == new => {}
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys: BTreeSet<&String> =
                [old, new].into_iter().flat_map(|it| it.as_object().unwrap_or(&empty).keys()).collect();
            keys.into_iter().for_each(|key| compare(join(&path, key), &old[key], &new[key], found));
        }
        (Value::Array(old), Value::Array(new)) => compare_lists(&path, old, new, found),
        _ => found(path, old, new),
    }
}

/// An item that goes has its old position, and any other its new one.
fn compare_lists(path: &str, old: &[Value], new: &[Value], found: Found<'_>) {
    let identity = |item: &Value| item.get("name").unwrap_or(item).to_string();
    let [old_ids, new_ids] = [old, new].map(|items| items.iter().map(identity).collect::<Vec<_>>());
    for step in capture_diff_slices(Algorithm::Myers, &old_ids, &new_ids) {
        let (mut gone, mut come) = (step.old_range(), step.new_range());
        let paired = gone.len().min(come.len());
        for (from, to) in gone.by_ref().take(paired).zip(come.by_ref()) {
            compare(format!("{path}[{to}]"), &old[from], &new[to], found);
        }
        gone.for_each(|from| found(format!("{path}[{from}]"), &old[from], &Value::Null));
        come.for_each(|to| found(format!("{path}[{to}]"), &Value::Null, &new[to]));
    }
}
