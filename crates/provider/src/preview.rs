//! What an edit of a spec would do, told from the two specs alone.

use std::collections::BTreeSet;

use corbel_api::Effect;
use serde_json::Value;

use crate::{change::FieldChange, dynamic::DynamicKind, provider::Provider};

/// The fields of `forProvider` that differ between two values of `spec`, in the order of their names.
pub(crate) fn changes<P: Provider>(kind: &dyn DynamicKind<P>, old_spec: &Value, new_spec: &Value) -> Vec<FieldChange> {
    let (old, new) = (&old_spec["forProvider"], &new_spec["forProvider"]);
    let mut changes = Vec::new();
    for (field, from, to) in differing(old, new) {
        let effect = kind.description().effect_of(field).unwrap_or(Effect::InPlace);
        let mut push = |field: String, from: &Value, to: &Value, is_dropped: bool| {
            let mut change = FieldChange { field, from: from.clone(), to: to.clone(), effect, note: None };
            if is_dropped {
                change.class(Effect::InPlace, "no longer managed; the resource keeps its value");
            } else if effect == Effect::Refused && from.is_null() {
                change.note = Some("cannot be changed, so the resource must have this value already");
            } else if effect == Effect::Refused {
                change.note = Some("cannot be changed once the resource exists");
            }
            kind.refine(&mut change, old, new);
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
