//! Rewrites an XRD and its patch-and-transform compositions in Corbel's own API.
//!
//! Among the findings, an error is something that was not carried over, and a warning something to know.

mod composite;
mod composition;
mod definition;
mod environment;
mod expr;
mod relations;
mod resource;
mod stages;
mod stand_ins;
mod transform;
mod tree;
mod write;

use std::collections::BTreeMap;

use corbel_api::{API_VERSION, Object};
use corbel_compose::{Diagnostic, FieldPath};
use definition::Target;
use serde_json::{Value, json};
pub use stand_ins::StandIn;

use crate::{Composition, Definition};

/// Leaves room for a number, within the 63 characters of a name.
const NAME_LIMIT: usize = 58;

/// How to convert.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to define the composite's kind although the XRD offers a claim.
    pub keeps_composite: bool,
    /// Whether `NAMESPACE-NAME` of the claim stands for the composite's name, rather than its name alone.
    pub qualifies_names: bool,
}

/// An API in Corbel's terms.
#[derive(Clone, Debug)]
pub struct Converted {
    /// The `ClaimDefinition`.
    pub definition: Value,
    /// The findings about the XRD.
    pub findings: Vec<Diagnostic>,
    /// The compositions, in the order in which they were given.
    pub compositions: Vec<ConvertedComposition>,
    /// The claims as the definition takes them, each with the fields that it had to lose.
    pub claims: Vec<(Value, Vec<String>)>,
}

/// One composition in Corbel's terms.
#[derive(Clone, Debug)]
pub struct ConvertedComposition {
    /// The `Composition`.
    pub object: Value,
    /// The findings about the original.
    pub findings: Vec<Diagnostic>,
    /// The new name of each resource, by its old one.
    pub names: BTreeMap<String, String>,
    /// What each resource might report, by its old name.
    pub stand_ins: BTreeMap<String, StandIn>,
    /// The keys of its connection Secret, if it always has the same.
    secret_keys: Option<Vec<String>>,
}

/// Converts an XRD with its compositions, each given as an object and as it was read, so that `claims` still fit.
pub fn convert(
    xrd: &Definition,
    compositions: &[(&Object, Composition)],
    claims: &[Object],
    options: Options,
) -> Converted {
    let target = Target { xrd, is_claim: xrd.claim_type.is_some() && !options.keeps_composite, options };
    let compositions: Vec<_> =
        compositions.iter().map(|(object, composition)| composition::convert(object, composition, &target)).collect();
    // A definition promises its keys, where an XRD only allows them.
    let keys = compositions.iter().map(|it| it.secret_keys.clone()).reduce(|a, b| a.filter(|a| Some(a) == b.as_ref()));
    let has_steps = compositions.iter().any(|it| !it.object["spec"]["pipeline"].is_null());
    let keys = match &xrd.connection_secret_keys {
        allowed if allowed.is_empty() || has_steps => allowed.clone(),
        _ => keys.flatten().unwrap_or_default(),
    };
    let (definition, findings) = target.definition(keys, claims);
    Converted { definition, findings, compositions, claims: claims.iter().map(|claim| target.claim(claim)).collect() }
}

/// Corbel's EnvironmentConfig with the name, labels and data of one of Crossplane's.
pub fn convert_config(config: &Object) -> Value {
    let data = config["data"].as_object().cloned().unwrap_or_default();
    let metadata = kept_metadata(config, config.name());
    json!({"apiVersion": API_VERSION, "kind": "EnvironmentConfig", "metadata": metadata, "data": data})
}

fn kept_metadata(object: &Object, name: &str) -> Value {
    let mut metadata = json!({"name": name});
    for field in ["labels", "annotations"] {
        let entries = object["metadata"][field].as_object().into_iter().flatten();
        for (key, value) in entries.filter(|(key, _)| !key.starts_with("kubectl.kubernetes.io/")) {
            metadata[field][key] = value.clone();
        }
    }
    metadata
}

fn lost(place: FieldPath, what: &str, cause: &str) -> Diagnostic {
    Diagnostic::error(place, format!("{what} is not carried over: {cause}"))
}

/// `text` as a name that expressions can use.
fn identifier(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter(|it| !it.is_empty()).collect();
    let name = words.join("-");
    let name = corbel_api::naming::truncate(&name, NAME_LIMIT).trim_matches(['-', '_']);
    if name.is_empty() { "unnamed" } else { name }.to_owned()
}

/// A name like `wanted` that is not taken.
fn fresh_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let name = identifier(wanted);
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    [name.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or(name)
}
