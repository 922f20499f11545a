//! The rules for `metadata`, which no schema states.

use corbel_api::TypeRef;
use serde_json::Value;

use super::{
    apply_defaults, builtin_scope,
    formats::{is_label, is_subdomain},
    object_meta_schema, violations,
};
use crate::{Diagnostic, FieldPath, program::names};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const WORD: &str = "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

pub(super) fn validate(object: &Value, found: &mut Vec<Diagnostic>) {
    let (schema, path, mut metadata) =
        (object_meta_schema(), FieldPath::root().key("metadata"), object["metadata"].clone());
    apply_defaults(&schema, &mut metadata);
    if !metadata.is_null() {
        found.extend(violations(&schema, &metadata, &path));
    }
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut fail =
        |path: FieldPath, message: String, help: &str| found.push(Diagnostic::error(path, message).with_help(help));

    // Built-in kinds have rules of their own; RBAC's names hold colons, for one.
    let is_custom = builtin_scope(&TypeRef::new(text(&object["apiVersion"]), text(&object["kind"]))).is_none();
    let name = match (text(&metadata["name"]), text(&metadata["generateName"])) {
        (name, prefix) if name.is_empty() && !prefix.is_empty() => format!("{prefix}xxxxx"),
        (name, _) => name,
    };
    if name.is_empty() && (metadata["name"].is_null() || metadata["name"].is_string()) {
        fail(path.clone(), "the object has no name".into(), "add `metadata.name`");
    } else if is_custom && !name.is_empty() && !is_subdomain(&name) {
        let help = "use at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end";
        fail(path.key("name"), format!("{name:?} is not a valid name"), help);
    }
    let namespace = text(&metadata["namespace"]);
    if !namespace.is_empty() && !is_label(&namespace) {
        let help = "use at most 63 lower-case letters, digits and `-`, with a letter or digit at each end";
        fail(path.key("namespace"), format!("{namespace:?} is not a valid namespace"), help);
    }

    let entries = |field: &str| metadata[field].as_object().into_iter().flatten();
    for (key, value) in entries("labels") {
        if value.as_str().is_some_and(|value| !(names::LABEL_VALUE.allows)(value)) {
            fail(path.key("labels").key(key), format!("{value} is not a valid label value"), &format!("use {WORD}"));
        }
    }
    if entries("annotations").map(|(key, value)| key.len() + text(value).len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        fail(path.key("annotations"), "the annotations are over the limit of 256 KiB".into(), "shorten them");
    }
    for field in ["labels", "annotations"] {
        for (key, _) in entries(field) {
            if !is_qualified_name(&if field == "labels" { key.clone() } else { key.to_lowercase() }) {
                let invalid = Diagnostic::error(path.key(field).key(key), format!("{key:?} is not a valid key"));
                found.push(invalid.at_key().with_help(format!("after an optional `example.org/`, use {WORD}")));
            }
        }
    }
}

fn is_qualified_name(key: &str) -> bool {
    let is_word = |name: &str| names::is_word(name, 63, "-_.");
    key.split_once('/').map_or(is_word(key), |(prefix, name)| is_subdomain(prefix) && is_word(name))
}
