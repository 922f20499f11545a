//! A definition's defaults. The API server stores those of a CRD into every object that it writes, where no revert
//! reaches them. So the CRD gets only those that the server itself needs, and Corbel fills in the rest as it reads.

use serde_json::{Map, Value, json};

use crate::{DefinitionVersion, Object, keys};

/// The keywords that judge a value by the fields that it has.
const WHOLE_VALUE_KEYWORDS: [&str; 7] = ["allOf", "anyOf", "enum", "maxProperties", "minProperties", "not", "oneOf"];

/// A schema with nothing but the defaults that the CRD of `version` does without. `all` are the definition's versions.
pub fn withheld(version: &DefinitionVersion, all: &[DefinitionVersion]) -> Option<Value> {
    // A conversion must see the values that a claim has at the version in which it was written.
    if all.iter().skip(1).any(|version| version.conversion.is_some()) {
        return None;
    }
    let columns = version.additional_printer_columns.iter().map(|column| column.json_path.as_str());
    let scale = version.subresources.iter().flat_map(|all| &all.scale);
    let paths = scale.flat_map(|it| [Some(&it.spec_replicas_path), it.label_selector_path.as_ref()]).flatten();
    let readers: Vec<&str> = columns.chain(paths.map(String::as_str)).collect();
    let mut root = Value::Object(version.schema.open_api_v3_schema.clone());
    root["properties"].as_object_mut()?.retain(|part, _| part == "spec");
    sift(&root, &readers, false).0
}

/// The defaults that a claim's CRD does without, for one version, in the shape of a schema.
pub fn withheld_from(crd: &Object, version: &str) -> Option<Value> {
    let mut all: Map<String, Value> = serde_json::from_str(crd.annotation(keys::DEFAULTS)?).ok()?;
    all.remove(version)
}

/// Takes the defaults of `withheld` out of `schema`.
pub fn remove(schema: &mut Value, withheld: &Value) {
    if let Some(keywords) = schema.as_object_mut().filter(|_| withheld.get("default").is_some()) {
        keywords.remove("default");
    }
    for (name, below) in withheld["properties"].as_object().into_iter().flatten() {
        remove(&mut schema["properties"][name], below);
    }
    for keyword in ["items", "additionalProperties"] {
        withheld.get(keyword).into_iter().for_each(|below| remove(&mut schema[keyword], below));
    }
}

/// The defaults at and below `schema` that nothing reads, and whether any other is there. `readers` are the rules and
/// paths above it, and `is_named` says that one of them, or its parent, names it.
fn sift<'a>(schema: &'a Value, readers: &[&'a str], is_named: bool) -> (Option<Value>, bool) {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    let own: Vec<&str> =
        rules.flat_map(|rule| [&rule["rule"], &rule["messageExpression"]]).flat_map(Value::as_str).collect();
    let is_read_whole = own.iter().any(|rule| reads_whole(rule, "self") || reads_whole(rule, "oldSelf"))
        || schema["type"] == "object" && WHOLE_VALUE_KEYWORDS.iter().any(|keyword| schema.get(keyword).is_some())
        || schema.get("x-kubernetes-list-map-keys").is_some();
    if is_read_whole {
        return (None, true);
    }
    let readers = [readers, &own].concat();
    let (mut found, mut is_needed) = (json!({}), is_named || !own.is_empty());
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        // CEL spells other names in a way of its own.
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric());
        if readers.iter().any(|reader| !is_plain || reads_whole(reader, name)) {
            is_needed = true;
            continue;
        }
        let is_required = schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let is_named = is_required || readers.iter().any(|reader| after_word(reader, name).next().is_some());
        let (below, keeps) = sift(field, &readers, is_named);
        is_needed |= keeps;
        below.into_iter().for_each(|below| found["properties"][name] = below);
    }
    for keyword in ["items", "additionalProperties"].into_iter().filter(|keyword| schema[keyword].is_object()) {
        // A rule can compare items under a name of its own.
        let below = if is_needed { None } else { sift(&schema[keyword], &readers, false).0 };
        below.into_iter().for_each(|below| found[keyword] = below);
    }
    if let Some(default) = schema.get("default").filter(|_| !is_needed) {
        found["default"] = default.clone();
    }
    let is_empty = found == json!({});
    if let Some(nullable) = schema.get("nullable") {
        found["nullable"] = nullable.clone();
    }
    ((!is_empty).then_some(found), is_needed)
}

/// Whether `text` has the word without going on to one of its fields.
fn reads_whole(text: &str, word: &str) -> bool {
    after_word(text, word).any(|rest| !rest.starts_with('.'))
}

/// What follows each place at which `text` has the word.
fn after_word<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    let is_letter = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let starts = text.match_indices(word).filter(move |(at, _)| !text[..*at].ends_with(is_letter));
    starts.map(move |(at, _)| &text[at + word.len()..]).filter(move |rest| !rest.starts_with(is_letter))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ClaimDefinitionSpec;

    #[test]
    fn a_crd_has_only_the_defaults_that_the_api_server_reads_and_the_rest_come_back() {
        let text = |default: &str| json!({"type": "string", "default": default});
        let rule = |rule: &str| json!([{"rule": rule}]);
        let object = |properties: Value| json!({"type": "object", "default": {}, "properties": properties});
        let mut spec = json!({"type": "object", "required": ["needed"], "properties": {
            "free": text("unstored"),
            "nested": object(json!({"inner": text("unstored")})),
            "list": {"type": "array", "items": {"type": "object", "properties": {"inner": text("unstored")}}},
            "needed": text("stored"),
            "shown": text("stored"),
            "fixed": {"type": "string", "default": "stored", "x-kubernetes-validations": rule("self == oldSelf")},
            "bounds": object(json!({"min": text("stored"), "minute": text("unstored")})),
            "whole": object(json!({"inner": text("stored")})),
        }});
        spec["x-kubernetes-validations"] = rule("self.bounds.min != '' && self.whole == oldSelf.whole");
        let version = json!({
            "name": "v1", "served": true, "referenceable": true,
            "additionalPrinterColumns": [{"name": "S", "type": "string", "jsonPath": ".spec.shown"}],
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
        });
        let definition = json!({"group": "a.example", "names": {"kind": "A", "plural": "as"}, "versions": [version]});
        let definition: ClaimDefinitionSpec = serde_json::from_value(definition).unwrap();

        let crd = Object::from(definition.crd_to_install());
        let installed = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let count = |word: &str| installed.to_string().matches(&json!(word).to_string()).count();
        assert_eq!((count("stored"), count("unstored")), (5, 0), "{installed:#}");
        let has_default = |field: &str| installed["properties"][field].get("default").is_some();
        assert_eq!(["nested", "bounds", "whole"].map(has_default), [false, true, true]);
        let whole = DefinitionVersion::all_of(&definition.crd().into());
        assert_eq!(DefinitionVersion::all_of(&crd), whole);
    }
}
