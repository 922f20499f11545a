//! Structural schemas: what the API server does with an object, and what it asks of a schema.

mod builtin;
mod cel;
mod defaults;
mod definition;
mod formats;
mod keywords;
mod metadata;
mod moves;
mod prune;
mod structural;
#[cfg(test)]
mod tests;
mod transition;
mod validate;

use serde_json::Value;

pub use self::{
    builtin::{builtin_schema, builtin_scope, builtin_types, fresh_builtin_schema, object_meta_schema},
    cel::{Unanswered, holds},
    defaults::{apply_defaults, with_spec_defaults},
    definition::check_definition,
    keywords::drop_unknown_keywords,
    transition::refused_transitions,
};
pub(crate) use self::{keywords::JUNCTORS, prune::unknown_field_help, validate::violations};
use crate::{Diagnostic, FieldPath};

/// Treats `object` as the API server treats a create with strict field validation.
///
/// Returns it with unknown fields pruned and defaults applied, and with all that is wrong with it. `status` is pruned
/// but not validated, since a create discards it.
pub fn admit(schema: &Value, object: &Value) -> (Value, Vec<Diagnostic>) {
    admit_in_part(schema, object, &|_| true, &|_, _, _| true)
}

/// Says of a CEL rule, its place and the value there whether to run it.
pub type RuleFilter<'a> = &'a dyn Fn(&str, &FieldPath, &Value) -> bool;

/// As [`admit`], but only mistakes at the places that `counts` count, and only some rules are run.
pub fn admit_in_part(
    schema: &Value,
    object: &Value,
    counts: &dyn Fn(&FieldPath) -> bool,
    runs: RuleFilter<'_>,
) -> (Value, Vec<Diagnostic>) {
    let (mut object, mut found, root) = (object.clone(), Vec::new(), FieldPath::root());
    prune::prune(schema, &mut object, &root, true, &mut found);
    apply_defaults(schema, &mut object);
    metadata::validate(&object, &mut found);

    let status = object.as_object_mut().and_then(|fields| fields.remove("status"));
    let mut invalid = violations(schema, &object, &root);
    invalid.retain(|mistake| counts(&mistake.path));
    // Rules assume the schema's types and required fields.
    if !invalid.iter().any(Diagnostic::is_error) {
        cel::evaluate(schema, &object, &root, runs, &mut invalid);
    }
    if let Some(status) = status {
        object["status"] = status;
    }
    found.extend(invalid);
    found.retain(|mistake| counts(&mistake.path));
    (object, found)
}

/// Removes from a whole object the fields that the API server would drop.
pub fn drop_unknown_fields(schema: &Value, object: &mut Value) {
    prune::prune(schema, object, &FieldPath::root(), true, &mut Vec::new());
}

/// The unknown fields and invalid values in something that is not a Kubernetes object.
pub fn conform(schema: &Value, value: &Value) -> Vec<Diagnostic> {
    let (mut value, mut found) = (value.clone(), Vec::new());
    prune::prune(schema, &mut value, &FieldPath::root(), false, &mut found);
    apply_defaults(schema, &mut value);
    found.extend(violations(schema, &value, &FieldPath::root()));
    found
}

/// The unknown or ill-typed keywords in a CRD's schema, with paths from its root.
pub fn check_keywords(schema: &Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    keywords::check(schema, &FieldPath::root(), &mut found);
    found
}

/// Why the API server would refuse a CRD's schema whose keywords are well-formed, with paths from its root.
pub fn check_structure(schema: &Value) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    structural::check(schema, &FieldPath::root(), true, &mut found);
    found
}

/// Moves a diagnostic about a part of a document to where that part is.
pub fn under(parent: &FieldPath, diagnostic: Diagnostic) -> Diagnostic {
    let path = parent.segments().iter().chain(diagnostic.path.segments()).cloned().collect();
    Diagnostic { path, ..diagnostic }
}

/// The schema of a map's entry, whether it is a declared field or not.
pub(crate) fn field_schema<'a>(schema: &'a Value, field: &str) -> Option<&'a Value> {
    schema["properties"].get(field).or_else(|| schema.get("additionalProperties").filter(|other| other.is_object()))
}

pub(crate) fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, schema)| (name.as_str(), schema))
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    items(list).iter().filter_map(Value::as_str)
}

/// Names a field in a message.
fn subject(path: &FieldPath) -> String {
    if *path == FieldPath::root() { "the object".to_owned() } else { format!("`{path}`") }
}

pub(crate) const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub(crate) const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub(crate) const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
pub(crate) const RULES: &str = "x-kubernetes-validations";
