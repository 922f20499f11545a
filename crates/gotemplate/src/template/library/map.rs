//! Sprig's functions on maps. `set`, `unset` and the merges change their first argument.

use std::rc::Rc;

use super::{Arguments, Machine, Outcome, Table, text};
use crate::template::{
    budget::Budget,
    value::{Element, Map, Value},
};

pub(super) const FUNCTIONS: Table = &[
    ("dict", "ref...", dict),
    ("get", "map string -> part", |a, _| Ok(a.map(0).get(a.text(1)).unwrap_or_else(|| "".into()))),
    ("hasKey", "map string", |a, _| Ok(a.map(0).get(a.text(1)).is_some().into())),
    ("set", "map string ref", |a, _| {
        if a.map(0).is_nil {
            return Err("the map is missing; make one with `dict`".to_owned());
        }
        a.map(0).insert(a.text(1).into(), a[2].clone());
        Ok(a[0].clone())
    }),
    ("unset", "map string", |a, _| {
        a.map(0).shared.borrow_mut().remove(a.text(1));
        Ok(a[0].clone())
    }),
    ("pluck", "string map...", |a, _| {
        Ok(Value::list(Element::Any, a.maps_from(1).filter_map(|map| map.get(a.text(0)))))
    }),
    // Go gives these two in a random order. Ours is one of those.
    ("keys", "map...", |a, m| {
        m.budget.spend(a.iter().filter_map(Value::length).sum())?;
        let keys = a.maps_from(0).flat_map(|map| map.entries().keys().cloned().collect::<Vec<_>>());
        Ok(Value::list(Element::Text, keys.map(Value::Text)))
    }),
    ("values", "map", |a, _| Ok(Value::list(Element::Any, a.map(0).entries().values().cloned()))),
    ("pick", "map string...", |a, m| {
        Ok(Value::Map(m.budget.map(a.texts_from(1).filter_map(|key| Some((key.into(), a.map(0).get(key)?))))))
    }),
    ("omit", "map string...", |a, m| {
        let copy = m.budget.map(a.map(0).entries().clone());
        a.texts_from(1).for_each(|key| drop(copy.shared.borrow_mut().remove(key)));
        Ok(Value::Map(copy))
    }),
    ("dig", "ref ref ref ref... -> part", dig),
    ("merge mustMerge", "map map...", |a, m| merge_all(a, false, &mut m.budget)),
    ("mergeOverwrite mustMergeOverwrite", "map map...", |a, m| merge_all(a, true, &mut m.budget)),
];

fn dict(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    let mut entries = Vec::new();
    for pair in arguments.chunks(2) {
        machine.budget.measure(&pair[0])?;
        entries.push((text::to_string(&pair[0]).to_text().into(), pair.get(1).cloned().unwrap_or_else(|| "".into())));
    }
    Ok(Value::Map(machine.budget.map(entries)))
}

fn dig(arguments: &Arguments, _: &mut Machine) -> Outcome {
    let (keys, last) = arguments.split_at(arguments.len() - 2);
    let (default, mut value) = (&last[0], last[1].clone());
    if let Some(key) = keys.iter().find(|key| key.as_string().is_none()) {
        return Err(format!("a key cannot be of type {}", key.type_name()));
    }
    for key in keys {
        let Value::Map(map @ Map { element: Element::Any, .. }) = value else {
            return Err(format!("expected a map, but got {}", value.type_name()));
        };
        match map.get(&key.to_text()) {
            Some(inner) => value = inner,
            None => return Ok(default.clone()),
        }
    }
    Ok(value)
}

fn merge_all(arguments: &Arguments, overwrites: bool, budget: &mut Budget) -> Outcome {
    let mut target = arguments.map(0).clone();
    for source in arguments.maps_from(1).filter(|source| !source.is_nil) {
        target.is_nil = false;
        merge(&target, source, overwrites, budget, 0)?;
    }
    Ok(Value::Map(target))
}

/// Maps merge. Any other value fills a place that is empty, zero or false, or any place if it `overwrites`.
fn merge(target: &Map, source: &Map, overwrites: bool, budget: &mut Budget, depth: u8) -> Result<(), String> {
    Budget::allow_depth(depth)?;
    if Rc::ptr_eq(&target.shared, &source.shared) {
        return Ok(());
    }
    let entries = source.entries().clone();
    budget.spend(entries.len())?;
    for (key, new) in entries {
        let old = target.get(&key).unwrap_or(Value::Nil);
        if let (Value::Map(old @ Map { is_nil: false, .. }), Value::Map(new)) = (&old, &new) {
            merge(old, new, overwrites, budget, depth + 1)?;
        }
        let is_merged = old.is_true() && matches!((&old, &new), (Value::Map(_), Value::Map(_)));
        if !is_merged && (overwrites || !(old.is_true() || new.is_nil())) {
            target.insert(key, new);
        }
    }
    Ok(())
}
