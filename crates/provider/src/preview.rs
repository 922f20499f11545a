//! What an edit of a spec would do, told from the two specs alone.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::{Effect, Kind, effect_of};

/// One edited field of `forProvider`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// The field, followed by `.KEY` for an entry of a map or an object.
    pub field: String,
    /// Its old value; null if it was left out.
    pub from: Value,
    /// Its new value; null if it is left out.
    pub to: Value,
    /// How the edit takes effect.
    pub effect: Effect,
    /// What a person should know beyond that, such as why it is refused.
    pub note: Option<&'static str>,
}

impl FieldChange {
    /// Replaces the effect and the note.
    pub fn class(&mut self, effect: Effect, note: &'static str) {
        (self.effect, self.note) = (effect, Some(note));
    }
}

/// The fields of `forProvider` that differ between two values of `spec`, in the order of their names.
pub fn changes<K: Kind>(old_spec: &Value, new_spec: &Value) -> Vec<FieldChange> {
    let (old, new) = (&old_spec["forProvider"], &new_spec["forProvider"]);
    let mut changes = Vec::new();
    for (field, from, to) in differing(old, new) {
        let effect = effect_of(field, K::EFFECTS).unwrap_or(Effect::InPlace);
        let mut push = |field: String, from: &Value, to: &Value, is_dropped: bool| {
            let mut change = FieldChange { field, from: from.clone(), to: to.clone(), effect, note: None };
            if is_dropped {
                change.class(Effect::InPlace, "no longer managed; the resource keeps its value");
            } else if effect == Effect::Refused && from.is_null() {
                change.note = Some("cannot be changed, so the resource must have this value already");
            } else if effect == Effect::Refused {
                change.note = Some("cannot be changed once the resource exists");
            }
            K::refine(&mut change, old, new);
            changes.push(change);
        };
        if from.is_object() || to.is_object() {
            let is_dropped = to.is_null() && effect == Effect::Refused;
            differing(from, to).for_each(|(key, from, to)| push(format!("{field}.{key}"), from, to, is_dropped));
        } else {
            push(field.to_owned(), from, to, to.is_null());
        }
    }
    changes
}

fn differing<'a>(old: &'a Value, new: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let keys: BTreeSet<&String> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    keys.into_iter().map(move |key| (key.as_str(), &old[key], &new[key])).filter(|(_, from, to)| from != to)
}
