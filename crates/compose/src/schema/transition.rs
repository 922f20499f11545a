//! What a schema says about an update.

use serde_json::Value;

use super::{RULES, cel, field_schema, items};
use crate::{Diagnostic, FieldPath};

/// The rules on `oldSelf` that an update from `old` to `new` breaks. Those inside lists are not run.
pub fn refused_transitions(schema: &Value, old: &Value, new: &Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    compare(schema, old, new, &FieldPath::root(), &mut found);
    found
}

fn compare(schema: &Value, old: &Value, new: &Value, path: &FieldPath, found: &mut Vec<Diagnostic>) {
    if old == new || old.is_null() || new.is_null() {
        return;
    }
    let broken = items(&schema[RULES]).iter().filter_map(|rule| cel::broken_transition(rule, schema, old, new));
    found.extend(broken.map(|message| Diagnostic::error(path.clone(), message)));
    for (name, field) in new.as_object().into_iter().flatten() {
        if let Some(schema) = field_schema(schema, name) {
            compare(schema, &old[name], field, &path.key(name), found);
        }
    }
}
