//! Functions of lists and maps.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    ANY, BOOLEAN, Function, INTEGER, LIST, MAP, Problem, STRING, items,
    numbers::{compare, equal},
    plain, scalar_text, text,
};
use crate::{kinds::Kinds, limits};

const SIZED: Kinds = Kinds::COLLECTION.or(STRING);
const ONE_LIST: &[(&str, Kinds)] = &[("LIST", LIST)];
const MAP_AND_KEYS: &[(&str, Kinds)] = &[("MAP", MAP), ("KEY...", STRING)];

pub(super) static FUNCTIONS: &[Function] = &[
    plain("len", &[("VALUE", SIZED)], INTEGER, |a| {
        Ok(Value::from(match a[0] {
            Value::Object(fields) => fields.len(),
            Value::Array(items) => items.len(),
            other => text(other).chars().count(),
        }))
    }),
    plain("contains", &[("WHOLE", SIZED), ("PART", ANY)], BOOLEAN, |a| match (a[0], a[1]) {
        (Value::Array(items), part) => Ok(items.iter().any(|item| equal(item, part)).into()),
        (Value::Object(fields), Value::String(key)) => Ok(fields.contains_key(key).into()),
        (whole, Value::String(part)) => Ok(text(whole).contains(part).into()),
        _ => Err(Problem::Needs(1, "a string")),
    }),
    plain("concat", &[("PART...", Kinds::SCALAR.or(LIST))], STRING.or(LIST), |a| {
        if a.iter().all(|part| part.is_array()) {
            return Ok(a.iter().flat_map(|part| items(part)).cloned().collect());
        }
        let parts: Option<String> = a.iter().map(|part| scalar_text(part)).collect();
        parts.map(Value::from).ok_or(Problem::Other("lists and text cannot be mixed"))
    }),
    plain("keys", &[("MAP", MAP)], LIST, |a| Ok(entries(a[0]).map(|(key, _)| key.as_str()).collect())),
    plain("values", &[("MAP", MAP)], LIST, |a| Ok(entries(a[0]).map(|(_, value)| value.clone()).collect())),
    plain("condition", &[("OBJECT", MAP), ("TYPE", STRING)], STRING, |a| {
        let condition = items(&a[0]["status"]["conditions"]).iter().find(|condition| condition["type"] == *a[1]);
        Ok(condition.and_then(|condition| condition["status"].as_str()).unwrap_or("Unknown").into())
    }),
    plain("pick", MAP_AND_KEYS, MAP, |a| Ok(select(a, true))),
    plain("without", MAP_AND_KEYS, MAP, |a| Ok(select(a, false))),
    plain("first", ONE_LIST, ANY, |a| items(a[0]).first().cloned().ok_or(Problem::Absent)),
    plain("last", ONE_LIST, ANY, |a| items(a[0]).last().cloned().ok_or(Problem::Absent)),
    plain("flatten", ONE_LIST, LIST, |a| {
        let lists = items(a[0]).iter().map(|item| item.as_array().map_or(std::slice::from_ref(item), Vec::as_slice));
        Ok(lists.flatten().cloned().collect())
    }),
    plain("unique", ONE_LIST, LIST, |a| {
        let mut seen = BTreeSet::new();
        Ok(items(a[0]).iter().filter(|item| seen.insert(item.to_string())).cloned().collect())
    }),
    plain("sort", ONE_LIST, LIST, |a| {
        let mut sorted = items(a[0]).to_vec();
        if !sorted.iter().all(Value::is_number) && !sorted.iter().all(Value::is_string) {
            return Err(Problem::Needs(0, "a list of strings or a list of numbers"));
        }
        sorted.sort_by(|x, y| compare(x, y).then_with(|| text(x).cmp(text(y))));
        Ok(sorted.into())
    }),
    plain("range", &[("START?", INTEGER), ("END", INTEGER)], LIST, |a| {
        let bound = |value: &Value| value.as_i64().unwrap_or(i64::MAX);
        let (start, end) = (if a.len() == 2 { bound(a[0]) } else { 0 }, bound(a[a.len() - 1]));
        if end.saturating_sub(start) > limits::ITEMS as i64 {
            return Err(Problem::Needs(a.len() - 1, "a range of at most 1000 items"));
        }
        Ok((start..end).collect())
    }),
];

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn select(a: &[&Value], listed: bool) -> Value {
    let keys: BTreeSet<&str> = a[1..].iter().map(|key| text(key)).collect();
    let kept = entries(a[0]).filter(|(key, _)| keys.contains(key.as_str()) == listed);
    kept.map(|(key, value)| (key, value.clone())).collect()
}
