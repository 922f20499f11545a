//! Turns an XRD into a `ClaimDefinition`.

use corbel_api::{API_VERSION, ClaimStatus, Object};
use corbel_compose::{Diagnostic, FieldPath, Segment, schema};
use serde_json::{Value, json};

use super::{Options, kept_metadata, lost};
use crate::{Definition, Scope, definition::copy, merge::overlay};

/// The fields that Corbel adds to every claim's spec.
const CORBELS_FIELDS: [&str; 6] = [
    "compositionRef",
    "compositionRevisionRef",
    "compositionSelector",
    "compositionUpdatePolicy",
    "deletionPolicy",
    "writeConnectionSecretToRef",
];
/// The fields that Crossplane adds to a claim's or composite's spec, and that mean nothing to Corbel.
const CROSSPLANES_FIELDS: [&str; 9] = [
    "claimRef",
    "compositeDeletePolicy",
    "compositionRevisionRef",
    "compositionRevisionSelector",
    "crossplane",
    "environmentConfigRefs",
    "publishConnectionDetailsTo",
    "resourceRef",
    "resourceRefs",
];

/// An XRD, and which of its two kinds the definition is to have.
pub(super) struct Target<'a> {
    pub(super) xrd: &'a Definition,
    pub(super) is_claim: bool,
    pub(super) options: Options,
}

impl Target<'_> {
    /// The schema of the referenceable version.
    pub(super) fn schema(&self) -> &Value {
        let mut versions = self.xrd.object["spec"]["versions"].as_array().into_iter().flatten();
        versions.find(|it| it["referenceable"] == true).map_or(&Value::Null, |it| &it["schema"]["openAPIV3Schema"])
    }

    pub(super) fn default_deletion_policy(&self) -> Option<&str> {
        let default = self.schema()["properties"]["spec"]["properties"]["deletionPolicy"]["default"].as_str();
        default.filter(|policy| ["Delete", "Orphan"].contains(policy))
    }

    pub(super) fn is_crossplanes(&self, field: &str) -> bool {
        CROSSPLANES_FIELDS.contains(&field) && self.schema()["properties"]["spec"]["properties"][field].is_null()
    }

    pub(super) fn is_namespaced(&self) -> bool {
        self.is_claim || self.xrd.scope == Scope::Namespaced
    }

    /// The definition, and what was lost on the way. `secret_keys` are those that every composition writes.
    pub(super) fn definition(&self, secret_keys: Vec<String>, claims: &[Object]) -> (Value, Vec<Diagnostic>) {
        let (given, place) = (&self.xrd.object["spec"], FieldPath::spec());
        let names = &given[if self.is_claim { "claimNames" } else { "names" }];
        let mut findings = Vec::new();
        let wanted = self.converted_schema(self.schema(), claims);
        let mut versions = Vec::new();
        for (index, version) in given["versions"].as_array().into_iter().flatten().enumerate() {
            let schema = self.converted_schema(&version["schema"]["openAPIV3Schema"], claims);
            if schema != wanted {
                let cause = "a definition has one schema for all versions, and this version has another";
                findings.push(lost(place.key("versions").index(index).key("name"), "the version", cause));
                continue;
            }
            let mut converted = json!({"served": false, "referenceable": false, "schema": {"openAPIV3Schema": schema}});
            let same = ["name", "served", "referenceable", "deprecated", "deprecationWarning", "subresources"];
            copy(version, &[&same[..], &["additionalPrinterColumns"]].concat(), &mut converted);
            versions.push(converted);
        }
        let mut spec = json!({"group": given["group"], "names": names, "versions": versions});
        if !self.is_namespaced() {
            spec["scope"] = "Cluster".into();
        }
        if let Some(name) = self.xrd.enforced_composition.as_ref().or(self.xrd.default_composition.as_ref()) {
            spec["defaultCompositionRef"] = json!({"name": name});
        }
        if self.default_deletion_policy() == Some("Orphan") {
            spec["defaultDeletionPolicy"] = "Orphan".into();
        }
        if !secret_keys.is_empty() {
            spec["connectionSecretKeys"] = secret_keys.into();
        }
        for (field, harmless, cause) in [
            ("enforcedCompositionRef", Value::Null, "it became the default, and a claim may name another composition"),
            ("defaultCompositionUpdatePolicy", json!("Automatic"), "each claim must state `Manual` for itself"),
            ("defaultCompositionRevisionSelector", Value::Null, "revisions are not selected by labels"),
            ("conversion", json!({"strategy": "None"}), "there are no conversion webhooks"),
            ("metadata", json!({}), "a definition's CRD takes no labels or annotations"),
        ] {
            if !given[field].is_null() && given[field] != harmless {
                findings.push(lost(place.key(field), &format!("`{field}`"), cause));
            }
        }
        let name = format!("{}.{}", names["plural"].as_str().unwrap_or_default(), self.xrd.composite_type.group());
        let metadata = kept_metadata(&self.xrd.object, &name);
        (json!({"apiVersion": API_VERSION, "kind": "ClaimDefinition", "metadata": metadata, "spec": spec}), findings)
    }

    /// The part of a schema that Crossplane uses, without the fields that Corbel declares itself.
    fn converted_schema(&self, given: &Value, claims: &[Object]) -> Value {
        let mut schema = json!({"type": "object", "required": ["spec"]});
        copy(given, &["description", "x-kubernetes-validations"], &mut schema);
        for (part, reserved) in [("spec", &CORBELS_FIELDS[..]), ("status", &ClaimStatus::FIELDS)] {
            let Value::Object(mut own) = given["properties"][part].clone() else { continue };
            let kept = ["description", "oneOf", "properties", "required"];
            own.retain(|keyword, value| {
                !value.is_null() && (kept.contains(&&**keyword) || keyword.starts_with("x-kube"))
            });
            own.insert("type".to_owned(), "object".into());
            if let Some(Value::Object(fields)) = own.get_mut("properties") {
                fields.retain(|field, _| !reserved.contains(&field.as_str()));
            }
            schema["properties"][part] = own.into();
        }
        let field = "compositeDeletePolicy";
        if claims.iter().any(|claim| !claim["spec"][field].is_null()) {
            let description = "Has no effect: a claim always stays until its resources are gone.";
            let declared = json!({field: {"type": "string", "description": description}});
            overlay(&mut schema, &json!({"properties": {"spec": {"type": "object", "properties": declared}}}));
        }
        // Crossplane drops the keywords that it does not know.
        for unknown in schema::check_keywords(&schema).iter().filter(|it| it.is_unknown_field) {
            remove(&mut schema, unknown.path.segments());
        }
        schema
    }

    /// The claim as the definition takes it, and the fields that had to change for that.
    pub(super) fn claim(&self, given: &Object) -> (Value, Vec<String>) {
        let (mut claim, mut changed) = (Value::clone(given), Vec::new());
        if let Some(Value::Object(spec)) = claim.get_mut("spec") {
            let moved = spec.get("crossplane").and_then(Value::as_object).cloned().unwrap_or_default();
            spec.retain(|field, _| {
                let goes = self.is_crossplanes(field) && field != "compositeDeletePolicy"
                    || field == "writeConnectionSecretToRef" && !self.is_namespaced();
                changed.extend(goes.then(|| field.clone()));
                !goes
            });
            let is_corbels = |field: &str| CORBELS_FIELDS.contains(&field) && !self.is_crossplanes(field);
            spec.extend(moved.into_iter().filter(|(field, _)| is_corbels(field)));
        }
        (claim, changed)
    }
}

fn remove(value: &mut Value, path: &[Segment]) {
    let inner = match (path, value) {
        ([Segment::Key(key)], Value::Object(fields)) => return drop(fields.remove(key)),
        ([Segment::Key(key), ..], value) => value.get_mut(key),
        ([Segment::Index(index), ..], value) => value.get_mut(index),
        ([], _) => None,
    };
    inner.into_iter().for_each(|inner| remove(inner, &path[1..]));
}
