//! What a conversion loses, in a form that can be put back even after the claim was edited at another version.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The parts in which a claim differs from what a round trip makes of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Remainder {
    /// Those parts after the round trip.
    seen: Map<String, Value>,
    /// Those parts as they were.
    kept: Map<String, Value>,
}

impl Remainder {
    pub(super) fn between(lossy: &Value, whole: &Value) -> Option<Self> {
        let (seen, kept) = differing(lossy.as_object()?, whole.as_object()?);
        (lossy != whole).then_some(Self { seen, kept })
    }

    /// Puts back what was lost. Where the claim has been edited since, the edit wins.
    pub(super) fn restore(&self, body: Value) -> Value {
        let Value::Object(fields) = body else { return body };
        restore_fields(fields, &self.seen, &self.kept).into()
    }
}

type Fields = Map<String, Value>;

fn differing(lossy: &Fields, whole: &Fields) -> (Fields, Fields) {
    let (mut seen, mut kept) = (Fields::new(), Fields::new());
    for key in lossy.keys().chain(whole.keys()).collect::<BTreeSet<_>>() {
        let (old, new) = match (lossy.get(key), whole.get(key)) {
            (old, new) if old == new => continue,
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                let (old, new) = differing(old, new);
                (Some(old.into()), Some(new.into()))
            }
            (old, new) => (old.cloned(), new.cloned()),
        };
        seen.extend(old.map(|value| (key.clone(), value)));
        kept.extend(new.map(|value| (key.clone(), value)));
    }
    (seen, kept)
}

fn restore_fields(mut current: Fields, seen: &Fields, kept: &Fields) -> Fields {
    for key in seen.keys().chain(kept.keys()).collect::<BTreeSet<_>>() {
        let restored = restore(current.remove(key), seen.get(key), kept.get(key));
        current.extend(restored.map(|value| (key.clone(), value)));
    }
    current
}

fn restore(current: Option<Value>, seen: Option<&Value>, kept: Option<&Value>) -> Option<Value> {
    match (current, seen, kept) {
        (current, seen, kept) if current.as_ref() == seen => kept.cloned(),
        (Some(Value::Object(current)), seen, Some(Value::Object(kept))) => {
            Some(restore_fields(current, seen.and_then(Value::as_object).unwrap_or(&Fields::new()), kept).into())
        }
        (Some(Value::Array(current)), Some(Value::Array(seen)), Some(Value::Array(kept))) => {
            Some(restore_items(current, seen, kept).into())
        }
        (current, ..) => current,
    }
}

/// An item is recognised by its content, else by its `name`. One that is neither is new, and gets nothing back.
fn restore_items(current: Vec<Value>, seen: &[Value], kept: &[Value]) -> Vec<Value> {
    let mut unclaimed: Vec<(&Value, &Value)> = seen.iter().zip(kept).collect();
    let restore_item = |item: Value| {
        let same_name = |(seen, _): &(&Value, &Value)| item["name"].is_string() && seen["name"] == item["name"];
        let found =
            unclaimed.iter().position(|(seen, _)| **seen == item).or_else(|| unclaimed.iter().position(same_name));
        match found.map(|at| unclaimed.remove(at)) {
            Some((seen, kept)) => restore(Some(item), Some(seen), Some(kept)),
            None => Some(item),
        }
    };
    current.into_iter().filter_map(restore_item).collect()
}
