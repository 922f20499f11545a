//! The composition and revision of a composite.

use std::sync::Arc;

use corbel_api::{Health, LabelSelector, Object, ObjectKey, Reason};
use corbel_crossplane::{Composition, Definition};
use serde::Deserialize;
use serde_json::Value;

use super::{Platform, revisions::Revision};

pub(super) struct Selected {
    pub(super) composition_name: String,
    pub(super) revision_name: String,
    pub(super) composition: Arc<Composition>,
}

pub(super) fn select(platform: &Platform, definition: &Definition, composite: &Object) -> Result<Selected, Health> {
    let own = definition.scope.machinery(composite);
    let composition_name = composition_name(definition, own, || platform.compositions.list())?;
    let revision = revision(platform, definition, own, &composition_name)?;
    let composition = platform.revisions.compile(&revision)?;
    let (is_for, wanted) = (&composition.composite_type, &definition.composite_type);
    if is_for != wanted {
        let message = format!("CompositionRevision {} is for {is_for}, not for {wanted}", revision.name);
        return Err(Health::stalled(Reason::CompositionNotCompatible, message));
    }
    Ok(Selected { composition_name, revision_name: revision.name.clone(), composition })
}

/// The choice is recorded in `compositionRef`, so a selector is resolved once.
fn composition_name(definition: &Definition, own: &Value, all: impl FnOnce() -> Vec<Object>) -> Result<String, Health> {
    let selector = LabelSelector::deserialize(&own["compositionSelector"]).ok();
    let default = definition.default_composition.as_deref();
    let named = definition.enforced_composition.as_deref().or(own["compositionRef"]["name"].as_str());
    if let Some(name) = named.or(default.filter(|_| selector.is_none())) {
        return Ok(name.to_owned());
    }
    let (kind, mut fitting) = (&definition.composite_type, all());
    fitting.retain(|composition| {
        composition["spec"]["compositeTypeRef"] == serde_json::json!(kind)
            && selector.as_ref().is_none_or(|labels| labels.matches(composition))
    });
    // Crossplane picks one at random, so any is right.
    let chosen = fitting.iter().find(|composition| Some(composition.name()) == default).or(fitting.first());
    chosen.map(|composition| composition.name().to_owned()).ok_or_else(|| {
        let labels = selector.map_or_else(String::new, |selector| format!(" with labels {selector}"));
        Health::stalled(Reason::CompositionNotFound, format!("there is no Composition{labels} for {kind}"))
    })
}

fn revision(platform: &Platform, definition: &Definition, own: &Value, name: &str) -> Result<Arc<Revision>, Health> {
    let defaults = &definition.object["spec"];
    let policy = own["compositionUpdatePolicy"].as_str().or(defaults["defaultCompositionUpdatePolicy"].as_str());
    let is_manual = policy == Some("Manual");
    if let Some(pinned) = own["compositionRevisionRef"]["name"].as_str().filter(|_| is_manual) {
        // A pin outlasts a change of `compositionRef`, but is no way around an enforced composition.
        let is_allowed =
            |found: &Arc<Revision>| definition.enforced_composition.is_none() || found.composition() == name;
        let missing =
            || Health::stalled(Reason::RevisionNotFound, format!("Composition {name} has no revision {pinned:?}"));
        return platform.revisions.named(pinned).filter(is_allowed).ok_or_else(missing);
    }
    if !platform.compositions.contains(&ObjectKey::new(None, name)) {
        return Err(Health::stalled(Reason::CompositionNotFound, format!("there is no Composition {name:?}")));
    }
    let selector = [&own["compositionRevisionSelector"], &defaults["defaultCompositionRevisionSelector"]];
    let selector = selector.into_iter().find_map(|given| LabelSelector::deserialize(given).ok()).filter(|_| !is_manual);
    let wanted = selector.as_ref().map(|selector| &selector.match_labels);
    let fits =
        |found: &Arc<Revision>| wanted.into_iter().flatten().all(|(key, value)| found.labels.get(key) == Some(value));
    platform.revisions.of(name).into_iter().filter(fits).max_by_key(|revision| revision.number).ok_or_else(|| {
        let labels = selector.as_ref().map_or_else(String::new, |selector| format!(" with labels {selector}"));
        Health::progressing(Reason::RevisionNotFound, format!("Composition {name} has no revision{labels} yet"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::legacy::plan::tests::definition;

    #[test]
    fn enforcement_beats_a_reference_which_beats_a_selector_which_beats_the_default() {
        let chosen = |enforced: Option<&str>, own: Value| {
            let definition = Definition {
                default_composition: Some("b".to_owned()),
                enforced_composition: enforced.map(str::to_owned),
                ..definition("LegacyCluster")
            };
            let composition = |(name, cloud, kind): (&str, &str, &str)| {
                let spec = json!({"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": kind}});
                Object::from(json!({"metadata": {"name": name, "labels": {"cloud": cloud}}, "spec": spec}))
            };
            let all = [("a", "aws", "XStore"), ("b", "aws", "XStore"), ("c", "gcp", "XOther"), ("d", "gcp", "XStore")];
            composition_name(&definition, &own, || all.map(composition).into())
                .unwrap_or_else(|health| health.reason().to_string())
        };
        let selecting = |cloud: &str| json!({"compositionSelector": {"matchLabels": {"cloud": cloud}}});
        assert_eq!(chosen(Some("e"), json!({"compositionRef": {"name": "a"}})), "e");
        assert_eq!(chosen(None, json!({"compositionRef": {"name": "a"}})), "a");
        assert_eq!(chosen(None, selecting("gcp")), "d");
        assert_eq!(chosen(None, selecting("aws")), "b");
        assert_eq!(chosen(None, selecting("azure")), "CompositionNotFound");
        assert_eq!(chosen(None, json!({})), "b");
    }
}
