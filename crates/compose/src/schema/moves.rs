//! Whether a version's conversion leads there from the version before it, and back.

use corbel_api::{Conversion, DefinitionVersion};
use serde_json::Value;

use super::{field_schema, properties};
use crate::{Diagnostic, FieldPath, diagnostic::choose_from};

/// `path` is that of `version` in its definition.
pub(super) fn check(previous: &DefinitionVersion, version: &DefinitionVersion, path: &FieldPath) -> Vec<Diagnostic> {
    let Some(conversion) = &version.conversion else {
        let message = format!("the schema of `{}` differs from that of `{}`", version.name, previous.name);
        let help = "list the fields that moved under `conversion.moves`, or write `conversion: {}` if none did";
        let differs = meaning(previous) != meaning(version);
        return Vec::from_iter(
            differs.then(|| Diagnostic::error(path.key("schema"), message).at_key().with_help(help)),
        );
    };
    let [before, after] = [previous, version].map(|version| Value::from(version.schema.open_api_v3_schema.clone()));
    let mut found = Vec::new();
    for (index, field) in conversion.moves.iter().enumerate() {
        let path = path.key("conversion").key("moves").index(index);
        found.extend(check_field(&before, &field.from, &previous.name, path.key("from")));
        found.extend(check_field(&after, &field.to, &version.name, path.key("to")));
        if field.from.split('.').next() != field.to.split('.').next() {
            found.push(Diagnostic::error(path.key("to"), "a field cannot move between `spec` and `status`"));
        }
        let earlier = &conversion.moves[..index];
        if earlier.iter().any(|other| overlap(&other.from, &field.from) || overlap(&other.to, &field.to)) {
            let overlapping = Diagnostic::error(path, "this move overlaps an earlier one, so it cannot be reversed");
            found.push(overlapping.with_help("move either a map or the fields in it, and each only once"));
        }
    }
    if found.is_empty() {
        let mut changed = Vec::new();
        find_changed_types(conversion, "", &before, &after, &mut changed);
        for field in &conversion.moves {
            if let Some((old, new)) = at(&before, &field.from).zip(at(&after, &field.to)) {
                find_changed_types(&Conversion::default(), &field.to, old, new, &mut changed);
            }
        }
        found.extend(changed.into_iter().map(|field| {
            let message = format!("`{field}` has another type in `{}` than in `{}`", version.name, previous.name);
            let help = "a conversion moves values but does not change them; give the new field another name";
            Diagnostic::error(path.key("conversion"), message).at_key().with_help(help)
        }));
    }
    found
}

fn at<'a>(schema: &'a Value, field: &str) -> Option<&'a Value> {
    field.split('.').try_fold(schema, field_schema)
}

fn check_field(schema: &Value, field: &str, version: &str, path: FieldPath) -> Option<Diagnostic> {
    if !field.starts_with("spec.") && !field.starts_with("status.") {
        return Some(Diagnostic::error(path, format!("{field:?} is not a field under `spec` or `status`")));
    }
    let found = field.split('.').try_fold(schema, |node, name| node["properties"].get(name).ok_or((node, name)));
    let (node, name) = found.err()?;
    let help = match node["type"].as_str() {
        Some("array") => "a list can move only as a whole".to_owned(),
        _ => choose_from(name, properties(node).map(|(name, _)| name)),
    };
    Some(Diagnostic::error(path, format!("`{version}` has no field `{field}`")).with_help(help))
}

fn overlap(a: &str, b: &str) -> bool {
    a.split('.').zip(b.split('.')).all(|(a, b)| a == b)
}

fn find_changed_types(conversion: &Conversion, field: &str, old: &Value, new: &Value, changed: &mut Vec<String>) {
    if old.is_null() || new.is_null() || conversion.moves.iter().any(|moved| moved.from == field || moved.to == field) {
        return;
    }
    if old["type"] != new["type"] {
        return changed.push(field.to_owned());
    }
    for (name, schema) in properties(old) {
        let inner = if field.is_empty() { name.to_owned() } else { format!("{field}.{name}") };
        find_changed_types(conversion, &inner, schema, &new["properties"][name], changed);
    }
    for keyword in ["items", "additionalProperties"] {
        find_changed_types(conversion, &format!("{field}[]"), &old[keyword], &new[keyword], changed);
    }
}

/// A version's schema without its descriptions.
fn meaning(version: &DefinitionVersion) -> Value {
    fn strip(value: &mut Value) {
        if let Some(keywords) = value.as_object_mut() {
            keywords.retain(|keyword, value| !(keyword == "description" && value.is_string()));
            keywords.iter_mut().filter(|(keyword, _)| *keyword != "default").for_each(|(_, value)| strip(value));
        }
    }
    let mut schema = version.claim_schema();
    strip(&mut schema);
    schema
}
