//! Which composition a claim gets.

use std::collections::BTreeMap;

use corbel_api::{ClaimDefinitionSpec, ClaimSpec, ClaimStatus, Health, LabelSelector, Object, Reason, keys};
use serde::{Deserialize, Serialize};

/// What selection needs to know of a composition for the claim's kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Candidate {
    /// The composition's name.
    pub name: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// The namespaces whose claims may use it; all, if absent.
    pub allowed_namespaces: Option<Vec<String>>,
}

impl Candidate {
    /// Reads a Composition.
    pub fn of(composition: &Object) -> Self {
        Self {
            name: composition.name().to_owned(),
            labels: BTreeMap::deserialize(&composition["metadata"]["labels"]).unwrap_or_default(),
            // A list that cannot be read allows nothing.
            allowed_namespaces: Option::deserialize(&composition["spec"]["allowedNamespaces"])
                .unwrap_or(Some(Vec::new())),
        }
    }

    fn allows(&self, claim: &Object) -> bool {
        match (&self.allowed_namespaces, claim.namespace()) {
            (Some(allowed), Some(namespace)) => allowed.iter().any(|name| name == namespace),
            _ => true,
        }
    }

    fn matches(&self, selector: &LabelSelector) -> bool {
        selector.match_labels.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }
}

/// A claim's composition. It is kept in the claim's status, which a PUT spares, and in an annotation, which a restore
/// spares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Binding {
    /// The composition's name.
    pub composition: String,
    /// The claim's selector at the time, which tells an edit of the claim from an edit of the composition's labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The revision that the claim is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl Binding {
    /// The binding that `claim` has.
    pub fn of(claim: &Object) -> Option<Self> {
        let annotated = Self::annotated(claim);
        let ClaimStatus { composition: Some(composition), revision, .. } = ClaimStatus::of(claim) else {
            return annotated;
        };
        Some(Self { composition, selector: annotated.and_then(|annotated| annotated.selector), revision })
    }

    /// The binding that a restore of `claim` without its status would have.
    pub fn annotated(claim: &Object) -> Option<Self> {
        serde_json::from_str(claim.annotation(keys::BINDING)?).ok()
    }
}

/// Chooses among the compositions for a claim's kind. The result keeps the revision while the composition stays.
pub fn select(
    claim: &Object,
    definition: Option<&ClaimDefinitionSpec>,
    candidates: &[Candidate],
) -> Result<Binding, Health> {
    let spec = ClaimSpec::of(claim).map_err(|error| Health::stalled(Reason::InvalidClaim, format!("spec: {error}")))?;
    let selector = spec.composition_selector.as_ref();
    let selector_text = selector.map(ToString::to_string);
    let named = |name: &str| candidates.iter().find(|candidate| candidate.name == name);
    let bound = Binding::of(claim);
    let still_bound = bound.as_ref().filter(|bound| {
        let matches = |selector| named(&bound.composition).is_some_and(|candidate| candidate.matches(selector));
        bound.selector == selector_text || selector.is_none_or(matches)
    });
    let default = definition.and_then(|definition| definition.default_composition_ref.as_ref());
    let name = match (&spec.composition_ref, still_bound, selector, default) {
        (Some(reference), ..) => &reference.name,
        (_, Some(bound), ..) => &bound.composition,
        (_, _, None, Some(default)) => &default.name,
        _ => only_match(claim, selector, default.map(|default| default.name.as_str()), candidates)?,
    };

    let Some(chosen) = named(name) else {
        let message = format!("there is no Composition {name:?} for {}", claim.kind());
        return Err(Health::stalled(Reason::CompositionNotFound, message));
    };
    if !chosen.allows(claim) {
        let namespace = claim.namespace().unwrap_or_default();
        let message = format!("the allowedNamespaces of Composition {name:?} do not include {namespace:?}");
        return Err(Health::stalled(Reason::CompositionNotAllowed, message));
    }
    let revision = bound.as_ref().filter(|bound| bound.composition == *name).and_then(|bound| bound.revision.clone());
    Ok(Binding { composition: name.clone(), selector: selector_text, revision })
}

fn only_match<'a>(
    claim: &Object,
    selector: Option<&LabelSelector>,
    default: Option<&str>,
    candidates: &'a [Candidate],
) -> Result<&'a String, Health> {
    let fits =
        |candidate: &&Candidate| candidate.allows(claim) && selector.is_none_or(|labels| candidate.matches(labels));
    let matching: Vec<&String> = candidates.iter().filter(fits).map(|candidate| &candidate.name).collect();
    let wanted = selector.map_or_else(String::new, |selector| format!(" with labels {selector}"));
    let kind = claim.kind();
    match matching[..] {
        [only] => Ok(only),
        [] => Err(Health::stalled(
            Reason::CompositionNotFound,
            format!("this namespace has no Composition{wanted} for {kind}"),
        )),
        _ => matching.iter().copied().find(|name| Some(name.as_str()) == default).ok_or_else(|| {
            let message = format!("several Compositions{wanted} fit: {matching:?}; name one in spec.compositionRef");
            Health::stalled(Reason::CompositionAmbiguous, message)
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn chosen(spec: Value, bound: Option<Value>, default: Option<&str>) -> String {
        let candidate = |name: &str, provider: &str, allowed: Value| {
            let metadata = json!({"name": name, "labels": {"provider": provider}});
            Candidate::of(&json!({"metadata": metadata, "spec": {"allowedNamespaces": allowed}}).into())
        };
        let candidates = [
            candidate("aws", "aws", Value::Null),
            candidate("aws-large", "aws", Value::Null),
            candidate("shared", "shared", json!(["team"])),
            candidate("private", "shared", json!(["other"])),
        ];
        let definition = json!({
            "group": "g", "names": {"kind": "K", "plural": "ks"}, "versions": [],
            "defaultCompositionRef": default.map(|name| json!({"name": name})),
        });
        let annotations = json!({keys::BINDING: bound.map(|bound| bound.to_string())});
        let claim = json!({"metadata": {"namespace": "team", "annotations": annotations}, "spec": spec}).into();
        match select(&claim, Some(&serde_json::from_value(definition).unwrap()), &candidates) {
            Ok(binding) => binding.composition,
            Err(health) => health.reason().to_string(),
        }
    }

    fn selector(provider: &str) -> Value {
        json!({"compositionSelector": {"matchLabels": {"provider": provider}}})
    }

    #[test]
    fn a_reference_beats_a_selector_which_beats_the_default() {
        assert_eq!(chosen(json!({"compositionRef": {"name": "aws-large"}}), None, Some("aws")), "aws-large");
        assert_eq!(chosen(selector("shared"), None, Some("aws")), "shared");
        assert_eq!(chosen(json!({}), None, Some("aws")), "aws");
        assert_eq!(chosen(selector("aws"), None, Some("aws-large")), "aws-large");
        assert_eq!(chosen(selector("aws"), None, Some("shared")), "CompositionAmbiguous");
        assert_eq!(chosen(selector("gcp"), None, Some("aws")), "CompositionNotFound");
    }

    #[test]
    fn no_data_lost_a_claim_moves_only_when_its_own_spec_says_so() {
        assert_eq!(chosen(json!({}), Some(json!({"composition": "shared"})), Some("aws")), "shared");
        let relabelled = json!({"composition": "shared", "selector": "provider=aws"});
        assert_eq!(chosen(selector("aws"), Some(relabelled), Some("aws")), "shared");
        let edited = json!({"composition": "shared", "selector": "provider=shared"});
        assert_eq!(chosen(selector("aws"), Some(edited), Some("aws")), "aws");
        assert_eq!(chosen(json!({}), Some(json!({"composition": "deleted"})), Some("aws")), "CompositionNotFound");
    }

    #[test]
    fn tenants_stay_in_their_namespace_whichever_way_they_name_a_composition() {
        assert_eq!(chosen(json!({"compositionRef": {"name": "private"}}), None, None), "CompositionNotAllowed");
        assert_eq!(chosen(json!({}), Some(json!({"composition": "private"})), None), "CompositionNotAllowed");
        assert_eq!(chosen(json!({}), None, Some("private")), "CompositionNotAllowed");
    }
}
