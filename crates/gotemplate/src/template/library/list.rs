//! Sprig's functions on lists. None changes a list in place.

use super::{Arguments, Machine, Outcome, Table, number::integer, text};
use crate::template::value::{Element, Value};

pub(super) const FUNCTIONS: Table = &[
    ("list tuple", "ref...", |a, _| Ok(list(a.iter()))),
    ("append push mustAppend mustPush", "list ref", |a, _| Ok(list(a.list(0).iter().chain([&a[1]])))),
    ("prepend mustPrepend", "list ref", |a, _| Ok(list([&a[1]].into_iter().chain(a.list(0))))),
    ("first mustFirst", "list -> part", |a, _| Ok(a.list(0).first().cloned().unwrap_or(Value::Nil))),
    ("last mustLast", "list -> part", |a, _| Ok(a.list(0).last().cloned().unwrap_or(Value::Nil))),
    ("rest mustRest", "list", |a, _| Ok(a.list(0).split_first().map_or_else(nil_list, |(_, rest)| list(rest)))),
    ("initial mustInitial", "list", |a, _| Ok(a.list(0).split_last().map_or_else(nil_list, |(_, rest)| list(rest)))),
    ("reverse mustReverse", "list", |a, _| Ok(list(a.list(0).iter().rev()))),
    ("compact mustCompact", "list", |a, m| {
        m.budget.spend(a.list(0).len())?;
        Ok(list(a.list(0).iter().filter(|item| item.is_true())))
    }),
    ("concat", "list...", |a, m| {
        let lists = (0..a.len()).map(|position| a.list(position));
        m.budget.spend(lists.clone().map(<[Value]>::len).sum())?;
        Ok(list(lists.flatten()).or_nil_if_empty())
    }),
    ("has mustHas", "any any", |a, _| match &a[1] {
        Value::List(list) => Ok(contains(&list.items, &a[0]).into()),
        other if other.is_nil() => Ok(false.into()),
        other => Err(format!("argument 2: expected a list, but got {}", other.type_name())),
    }),
    ("without mustWithout", "list any...", |a, m| {
        a[1..].iter().try_for_each(|_| m.budget.measure(&a[0]))?;
        Ok(list(a.list(0).iter().filter(|item| !contains(&a[1..], item))))
    }),
    ("uniq mustUniq", "list", unique),
    ("slice mustSlice", "list ref...", slice),
    ("chunk mustChunk", "int list", |a, m| {
        m.budget.spend(a.list(1).len())?;
        let size = a.count(0).ok().filter(|size| *size > 0).ok_or("the size must be above 0")?;
        Ok(Value::list(Element::List, a.list(1).chunks(size).map(list)))
    }),
    ("sortAlpha", "any", |a, _| {
        let mut items = if a[0].is_nil() { vec![text::to_string(&a[0])] } else { text::strings(&a[0]) };
        items.sort_by(|a, b| a.as_string().cmp(&b.as_string()));
        Ok(Value::list(Element::Text, items))
    }),
];

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    Value::list(Element::Any, items.into_iter().cloned())
}

pub(super) fn nil_list() -> Value {
    list([]).or_nil_if_empty()
}

fn contains(items: &[Value], wanted: &Value) -> bool {
    items.iter().any(|item| item.equals(wanted))
}

fn unique(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    machine.budget.measure(&arguments[0])?;
    let mut kept = Vec::new();
    for item in arguments.list(0) {
        machine.budget.spend(kept.len())?;
        if !contains(&kept, item) {
            kept.push(item.clone());
        }
    }
    Ok(list(&kept))
}

fn slice(arguments: &Arguments, _: &mut Machine) -> Outcome {
    let Value::List(whole) = &arguments[0] else { return Ok(Value::Nil) };
    if whole.items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound =
        |position, default| arguments.get(position).map_or(Some(default), |given| integer(given).try_into().ok());
    let range = bound(1, 0).zip(bound(2, whole.items.len()));
    let part = range.and_then(|(start, end)| whole.items.get(start..end)).ok_or("the positions are out of range")?;
    Ok(Value::list(whole.element, part.iter().cloned()))
}
