//! Where a claim of the converted definition holds what a patch reads from the composite.

use corbel_api::keys as own_keys;
use corbel_compose::Segment;
use serde_json::Value;

use super::{
    Target,
    expr::Expr,
    tree::{Tree, keys, name},
};
use crate::{Scope, keys as labels, patch::ValueType};

/// The fields of a claim that have to do with that one object, and do not pass to its composite.
const OWN_ANNOTATIONS: [&str; 3] =
    ["kubectl.kubernetes.io/last-applied-configuration", own_keys::BINDING, own_keys::CHILD_KINDS];

pub(super) struct Composite<'a> {
    pub(super) target: &'a Target<'a>,
    /// The composition's name.
    pub(super) composition: &'a str,
    /// The composition's `writeConnectionSecretsToNamespace`.
    pub(super) secrets_namespace: Option<&'a str>,
}

impl Composite<'_> {
    /// What is at `path`; nothing if nothing ever is.
    pub(super) fn read(&self, path: &[Segment]) -> Result<Option<Tree>, String> {
        let names: Vec<String> = path.iter().map(name).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let (xrd, is_claim) = (self.target.xrd, self.target.is_claim);
        let within = |tree: Option<Tree>, depth: usize| tree.map_or(Ok(None), |tree| tree.read(&path[depth..]));
        let fixed = |text: &str| Some(Tree::from(Expr::literal(text)));
        let reference = || Some(Tree::map([("name", Expr::literal(self.composition))]));
        match names[..] {
            ["apiVersion"] => Ok(fixed(&xrd.composite_type.api_version)),
            ["kind"] => Ok(fixed(&xrd.composite_type.kind)),
            ["metadata", "name"] => Ok(Some(self.name().into())),
            ["metadata", "uid" | "creationTimestamp"] => Ok(Some(own(names[1]).into())),
            ["metadata", "namespace"] => Ok((xrd.scope == Scope::Namespaced).then(|| own("namespace").into())),
            ["metadata", "labels", key] if let Some(added) = self.added_labels().read(&keys(&[key]))? => {
                Ok(Some(added))
            }
            ["metadata", "labels" | "annotations", _] => {
                Ok(Some(Tree::optional(claim(&names).of_kind(ValueType::String))))
            }
            ["metadata", "labels"] => Ok(Some(Tree::Merge(vec![self.own_labels(), self.added_labels()]))),
            ["metadata", "annotations"] => {
                let arguments = [claim(&names)].into_iter().chain(OWN_ANNOTATIONS.map(Expr::literal));
                let kept = Expr::call("without", arguments).of_kind(ValueType::Object);
                Ok(Some(Tree::from(kept).needing(vec![claim(&names)])))
            }
            ["spec", "claimRef", ..] => {
                let reference = xrd.claim_type.as_ref().filter(|_| is_claim).map(|kind| {
                    let head =
                        [("apiVersion", Expr::literal(&*kind.api_version)), ("kind", Expr::literal(&*kind.kind))];
                    Tree::map(head.into_iter().chain([("name", own("name")), ("namespace", own("namespace"))]))
                });
                within(reference, 2)
            }
            ["spec", "writeConnectionSecretToRef", ..] if xrd.scope == Scope::LegacyCluster => {
                let secret =
                    |namespace: &str| Tree::map([("name", own("uid")), ("namespace", Expr::literal(namespace))]);
                within(self.secrets_namespace.map(secret), 2)
            }
            ["spec", "compositionRef", ..] => within(reference(), 2),
            ["spec", "crossplane", "compositionRef", ..] => within(reference(), 3),
            ["spec", "deletionPolicy"] if let Some(default) = self.target.default_deletion_policy() => {
                Ok(Some(Tree::optional(claim(&names).of_kind(ValueType::String)).or(fixed(default))))
            }
            ["spec", "compositionSelector", ..] => Ok(Some(Tree::optional(claim(&names)))),
            ["spec", field, ..] if self.target.is_crossplanes(field) => Err(no_equivalent(&names)),
            ["spec", _, ..] | ["status", _, ..] => {
                Ok(locate(self.target.schema(), path).map(|(schema, is_certain)| {
                    let field = claim(&names).of_kind(kind_of(schema));
                    if is_certain && names[0] == "spec" { field.into() } else { Tree::optional(field) }
                }))
            }
            ["metadata" | "spec" | "status", ..] => Err(no_equivalent(&names)),
            _ => Ok(None),
        }
    }

    /// What stands for the composite's name.
    pub(super) fn name(&self) -> Expr {
        if self.target.is_claim && self.target.options.qualifies_names {
            Expr::text([own("namespace"), Expr::literal("-"), own("name")])
        } else {
            own("name")
        }
    }

    pub(super) fn own_labels(&self) -> Tree {
        Tree::optional(claim(&["metadata", "labels"]).of_kind(ValueType::Object))
    }

    /// The labels that Crossplane gives a composite and its resources.
    pub(super) fn added_labels(&self) -> Tree {
        let of_claim = [(labels::CLAIM_NAME, own("name")), (labels::CLAIM_NAMESPACE, own("namespace"))];
        Tree::map(of_claim.into_iter().filter(|_| self.target.is_claim).chain([(labels::COMPOSITE, self.name())]))
    }
}

pub(super) fn claim(fields: &[&str]) -> Expr {
    Expr::reference(["claim"].iter().chain(fields))
}

/// A string in the claim's metadata.
fn own(field: &str) -> Expr {
    claim(&["metadata", field]).of_kind(ValueType::String)
}

fn no_equivalent(path: &[&str]) -> String {
    format!("a claim has nothing that stands for the composite's `{}`", path.join("."))
}

/// The schema at `path`, and whether every valid object has a value there; nothing if the API server would drop it.
pub(super) fn locate<'a>(mut schema: &'a Value, path: &[Segment]) -> Option<(&'a Value, bool)> {
    let mut is_certain = true;
    for (depth, segment) in path.iter().enumerate() {
        let field = name(segment);
        let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true;
        let (inner, is_required) = match segment {
            Segment::Index(_) if schema["items"].is_object() => (&schema["items"], false),
            Segment::Key(_) if let Some(inner) = schema["properties"].get(&field) => {
                let is_listed = schema["required"].as_array().is_some_and(|names| names.contains(&field.into()));
                (inner, (depth == 0 || is_listed || !inner["default"].is_null()) && inner["nullable"] != true)
            }
            Segment::Key(_) if schema["additionalProperties"].is_object() => (&schema["additionalProperties"], false),
            _ if is_open => return Some((&Value::Null, false)),
            _ => return None,
        };
        (schema, is_certain) = (inner, is_certain && is_required);
    }
    Some((schema, is_certain))
}

pub(super) fn kind_of(schema: &Value) -> Option<ValueType> {
    Some(match schema["type"].as_str()? {
        "string" => ValueType::String,
        "integer" => ValueType::Integer,
        "number" => ValueType::Float,
        "boolean" => ValueType::Bool,
        "array" => ValueType::Array,
        _ => ValueType::Object,
    })
}
