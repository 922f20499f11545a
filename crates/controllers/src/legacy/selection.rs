//! Finds a composite's composition and revision in the caches.

use std::sync::Arc;

use corbel_api::{Health, Object, ObjectKey, Reason};
use corbel_crossplane::Definition;
use corbel_plan::legacy::{Selected, Wish, pinned_revision, revision_selector};
use serde_json::json;

use super::{Platform, revisions::Revision};

pub(super) fn select(platform: &Platform, definition: &Definition, composite: &Object) -> Result<Selected, Health> {
    let composition_name = match Wish::of(definition, composite) {
        Wish::Named(name) => name.to_owned(),
        wish => {
            let (kind, mut all) = (&definition.composite_type, platform.compositions.list());
            all.retain(|composition| composition["spec"]["compositeTypeRef"] == json!(kind));
            let chosen = wish.among(definition, all, |it| it).first().map(|it| it.name().to_owned());
            chosen.ok_or_else(|| Health::stalled(Reason::CompositionNotFound, wish.unmet(kind)))?
        }
    };
    let revision = revision(platform, definition, composite, &composition_name)?;
    let composition = platform.revisions.compile(&revision)?;
    let (is_for, wanted) = (&composition.composite_type, &definition.composite_type);
    if is_for != wanted {
        let message = format!("CompositionRevision {} is for {is_for}, not for {wanted}", revision.name);
        return Err(Health::stalled(Reason::CompositionNotCompatible, message));
    }
    Ok(Selected { composition_name, revision_name: revision.name.clone(), composition })
}

fn revision(
    platform: &Platform,
    definition: &Definition,
    composite: &Object,
    name: &str,
) -> Result<Arc<Revision>, Health> {
    if let Some(pinned) = pinned_revision(definition, composite) {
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
    let selector = revision_selector(definition, composite);
    let wanted = selector.as_ref().map(|selector| &selector.match_labels);
    let fits =
        |found: &Arc<Revision>| wanted.into_iter().flatten().all(|(key, value)| found.labels.get(key) == Some(value));
    platform.revisions.of(name).into_iter().filter(fits).max_by_key(|revision| revision.number).ok_or_else(|| {
        let labels = selector.as_ref().map_or_else(String::new, |selector| format!(" with labels {selector}"));
        Health::progressing(Reason::RevisionNotFound, format!("Composition {name} has no revision{labels} yet"))
    })
}
