//! What a schema says about an update.

use serde_json::Value;

use super::{RULES, cel, field_schema, items, under};
use crate::{Diagnostic, FieldPath};

/// The rules on `oldSelf` that an update from `old` to `new` breaks. Those inside lists are not run.
pub fn refused_transitions(schema: &Value, old: &Value, new: &Value) -> Vec<Diagnostic> {
    if old == new || old.is_null() || new.is_null() {
        return Vec::new();
    }
    let broken = items(&schema[RULES]).iter().filter_map(|rule| cel::broken_transition(rule, schema, old, new));
    let mut found: Vec<_> = broken.map(|message| Diagnostic::error(FieldPath::root(), message)).collect();
    for (name, field) in new.as_object().into_iter().flatten() {
        let inner = field_schema(schema, name).map(|schema| refused_transitions(schema, &old[name], field));
        found.extend(inner.into_iter().flatten().map(|refusal| under(&FieldPath::root().key(name), refusal)));
    }
    found
}
