//! `spec.adopt`: resources that exist already.

use std::collections::BTreeMap;

use corbel_api::{LeftAs, PendingChange, Reason, keys};
use corbel_compose::Program;
use serde_json::{Map, Value, json};

use super::{children::Children, claim::Claim, render::Desired};
use crate::facts::Halt;

/// Halts if the claim names something to adopt that cannot be, or has stopped naming what it had adopted.
pub(super) fn check(claim: &Claim<'_>, resources: &[Desired<'_>]) -> Result<(), Halt> {
    let facts = claim.pass.facts;
    let refuse = |message: String| Err(Halt::stalled(Reason::CannotAdopt, message));
    let is_adoptable =
        |desired: &&Desired<'_>| facts.profile(&desired.resource.type_ref).traits.adoptable == Some(true);
    let asked = claim.spec.adopt.iter().flat_map(BTreeMap::keys);
    for name in asked.filter(|name| !claim.stored.provenance.adopted_resources.contains_key(*name)) {
        let fits = |desired: &Desired<'_>| {
            let id = &desired.resource.id;
            let inner = name.strip_prefix(&format!("{id}/")).filter(|_| facts.is_claim(&desired.resource.type_ref));
            let is_unlisted = desired.address.is_none() && name.starts_with(&format!("{}[", id.name));
            inner.is_some() || is_adoptable(&desired) && (*name == id.to_string() || is_unlisted)
        };
        if !resources.iter().any(fits) {
            let choices: Vec<String> =
                resources.iter().filter(is_adoptable).map(|it| it.resource.id.to_string()).collect();
            let choices = if choices.is_empty() { "none".to_owned() } else { choices.join(", ") };
            return refuse(format!("spec.adopt names {name}; the resources that can be adopted here are: {choices}"));
        }
    }
    for desired in resources.iter().filter(|desired| claim.adopts(&desired.resource.id).is_none()) {
        let item = desired.address.as_ref().and_then(|address| claim.leftover_at(address));
        let was_adopted =
            item.filter(|item| item.object.get("annotations").is_some_and(|it| it[keys::UNMANAGED].is_string()));
        if let Some(name) = was_adopted.and_then(|item| item.external_name.as_ref()) {
            let id = &desired.resource.id;
            return refuse(format!("the earlier claim had adopted {name}; set spec.adopt to {{{id}: {name}}} again"));
        }
    }
    Ok(())
}

/// The merge patch that makes a child adopt what the claim names.
pub(super) fn patch(claim: &Claim<'_>, desired: &Desired<'_>, rendered: &Value) -> Option<Value> {
    let id = &desired.resource.id;
    if claim.pass.facts.is_claim(&desired.resource.type_ref) {
        let prefix = format!("{id}/");
        let inner = claim.spec.adopt.as_ref()?.iter().filter_map(|(name, it)| Some((name.strip_prefix(&prefix)?, it)));
        let inner: BTreeMap<&str, &String> = inner.collect();
        return (!inner.is_empty()).then(|| json!({"spec": {"adopt": inner}}));
    }
    let name = claim.adopts(id)?;
    let settings = rendered["spec"]["forProvider"].as_object().filter(|_| must_find(claim, desired));
    let mut unmanaged = settings.cloned().unwrap_or_default();
    if let Some(before) = desired.child.and_then(|child| child.object.annotation(keys::UNMANAGED)) {
        let before: Map<String, Value> = serde_json::from_str(before).unwrap_or_default();
        unmanaged.retain(|field, value| before.get(field) == Some(value));
    }
    let annotations = json!({keys::EXTERNAL_NAME: name, keys::UNMANAGED: json!(unmanaged).to_string()});
    Some(json!({"metadata": {"annotations": annotations}}))
}

/// Whether the claim names a resource that is to exist already. One that left nothing, because its data is in another's
/// snapshot, is made again: an Aurora cluster's writer is.
pub(super) fn must_find(claim: &Claim<'_>, desired: &Desired<'_>) -> bool {
    let items = || claim.records.taken.iter().flat_map(|record| record.offered());
    let is_made_again = items().all(|item| item.id() != desired.resource.id)
        && items().any(|item| item.state == LeftAs::Snapshot && desired.resource.depends_on.contains(&item.resource));
    claim.adopts(&desired.resource.id).is_some() && !is_made_again
}

/// Names the settings that the spec seems to ask for, and that adopted resources do not follow.
pub(super) fn reminders(children: &Children) -> impl Iterator<Item = PendingChange> {
    children.all.iter().filter_map(|child| {
        let fields: Map<String, Value> = serde_json::from_str(child.object.annotation(keys::UNMANAGED)?).ok()?;
        (!fields.is_empty()).then(|| PendingChange {
            resource: Some(child.id.to_string()),
            field: fields.keys().map(String::as_str).collect::<Vec<_>>().join(", "),
            value: "what the composition renders".to_owned(),
            until: "an edit that changes it: an adopted resource keeps the settings that it had".to_owned(),
        })
    })
}

/// The entries of `spec.adopt` whose resources have been found.
pub(super) fn found(claim: &Claim<'_>, children: &Children) -> BTreeMap<String, String> {
    let is_found = |(name, external): &(&String, &String)| {
        children.all.iter().any(|child| match name.strip_prefix(&format!("{}/", child.id)) {
            Some(inner) => child.object["status"]["adoptedResources"][inner] == **external,
            None => child.id.to_string() == **name && child.external_name().as_ref() == Some(*external),
        })
    };
    claim.spec.adopt.iter().flatten().filter(is_found).map(|(name, it)| (name.clone(), it.clone())).collect()
}

/// Crossplane's users import with an annotation on the claim. If nothing reads it, a new claim halts, and one that has
/// its resources already says so.
pub(super) fn mind_external_name(
    claim: &Claim<'_>,
    program: &Program,
    children: &Children,
    resources: &[Desired<'_>],
) -> Result<Option<PendingChange>, Halt> {
    let Some(name) = claim.pass.claim.annotation(keys::EXTERNAL_NAME).filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let text = json!(program.spec()).to_string();
    let is_passed_on = |body: &Value| body["metadata"]["annotations"][keys::EXTERNAL_NAME] == name;
    let is_read = !program.spec().pipeline.is_empty()
        || text.contains("claim.metadata.annotations") && text.contains(keys::EXTERNAL_NAME)
        || claim.spec.adopt.iter().flatten().any(|(_, adopted)| adopted == name)
        || resources.iter().filter_map(Desired::rendered).any(is_passed_on);
    if is_read {
        return Ok(None);
    }
    let advice = format!("its composition does not read {}; to use what exists, set spec.adopt", keys::EXTERNAL_NAME);
    if children.all.is_empty() {
        return Err(Halt::stalled(Reason::ExternalNameIgnored, format!("{advice}, or remove the annotation")));
    }
    Ok(Some(PendingChange {
        resource: None,
        field: format!("metadata.annotations.[{}]", keys::EXTERNAL_NAME),
        value: name.to_owned(),
        until: format!("an edit: {advice} on a new claim"),
    }))
}
