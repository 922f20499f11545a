//! What Corbel adds to a rendered child, and the patches that hand a child over.

use std::collections::BTreeSet;

use corbel_api::{Health, Object, Reason, TypeRef, UpdatePolicy, keys, naming};
use serde_json::{Map, Value, json};

use super::{adoption, claim::Claim, drift::with_digest, render::Desired, retention::orphaning, reverts, tracking};
use crate::{
    address::Address,
    ancestry::Ancestry,
    secrets::{SEED_SECRET, encode_string_data, map_at},
};

/// A template may copy its claim's annotations, but these describe that claim alone, or are Corbel's orders.
const NOT_FOR_TEMPLATES: [&str; 19] = [
    keys::APPLIED,
    keys::APPROVE_ERASURE,
    keys::BINDING,
    keys::CHILD_KINDS,
    keys::DISPOSAL,
    keys::FOUND_WITH,
    keys::IMPOSED,
    keys::LEFT_SET,
    keys::MOVED_TO,
    keys::MOVE_TO,
    keys::NAMED_IN,
    keys::ON_DELETE,
    keys::OTHER_VERSIONS,
    keys::RELEASED,
    keys::RETAINED_IN,
    keys::RETAIN_FOR,
    keys::START,
    keys::START_EMPTY,
    keys::UNMANAGED,
];

/// The body to send for a rendered resource: placed, marked, and with all that its deletion will need. `found_with`
/// is the merge patch by which it finds earlier data.
pub(super) fn complete(
    claim: &Claim<'_>,
    desired: &Desired<'_>,
    rendered: &Value,
    address: &Address,
    found_with: &Value,
) -> Result<Value, Health> {
    let resource = &desired.resource;
    let failed = || Health::stalled(Reason::RenderFailed, "the template is not an object");
    let mut body = rendered.as_object().cloned().ok_or_else(failed)?;
    body.remove("status");
    body.insert("apiVersion".to_owned(), json!(resource.type_ref.api_version));
    body.insert("kind".to_owned(), json!(resource.type_ref.kind));
    if resource.type_ref == TypeRef::secret() {
        encode_string_data(&mut body)?;
    }

    let is_nested = claim.pass.facts.is_claim(&resource.type_ref);
    let profile = claim.pass.facts.profile(&resource.type_ref);
    let is_guarded = is_nested || profile.kit.is_some() || resource.id.name == SEED_SECRET;
    let serves_data = desired.stateful || desired.protected;
    let metadata = map_at(&mut body, "metadata")?;
    metadata.retain(|field, _| matches!(field.as_str(), "labels" | "annotations" | "finalizers" | "ownerReferences"));
    tracking::drop_inherited(claim.pass.claim, metadata);
    metadata.insert("name".to_owned(), json!(address.key.name));
    metadata.extend(address.key.namespace.iter().map(|namespace| ("namespace".to_owned(), json!(namespace))));
    let labels = map_at(metadata, "labels")?;
    // A template may copy its claim's labels, but a child's shard is for the controller to say.
    labels.retain(|label, _| label != keys::SHARD && label != keys::ACTIVE_SHARD);
    labels.insert(keys::CLAIM_ID.to_owned(), json!(claim.id));
    labels.insert(keys::CLAIM_NAME.to_owned(), json!(naming::label_value(&claim.owner.key.name)));
    // A namespace that cannot delete the claim would still delete these.
    if serves_data && (is_nested || !is_guarded) && claim.pass.claim.label(keys::PROTECTED) == Some("true") {
        labels.insert(keys::PROTECTED.to_owned(), "true".into());
    }
    annotate(claim, desired, ancestry(claim, desired)?, map_at(metadata, "annotations")?);

    let mut body = Value::Object(body);
    json_patch::merge(&mut body, found_with);
    adoption::patch(claim, desired, rendered).iter().for_each(|patch| json_patch::merge(&mut body, patch));
    if serves_data && !claim.keeps_nothing() {
        orphaning::make_orphaning(&mut body, profile);
    }
    if is_nested && claim.spec.is_pinned() {
        pin(&mut body);
    }
    desired.child.iter().for_each(|child| reverts::undo_dropped(&mut body, child));
    // Owners and finalizers stay out of the digest, because deletion changes them.
    let mut body = with_digest(body);
    append(&mut body["metadata"]["ownerReferences"], owner_references(claim, address));
    if is_guarded {
        append(&mut body["metadata"]["finalizers"], vec![json!(keys::COMPOSED_FINALIZER)]);
    }
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.retain(|_, value| !value.is_null());
    }
    Ok(body)
}

/// A pin holds the claims below too, unless their template chooses for them.
fn pin(nested: &mut Value) {
    if ["compositionUpdatePolicy", "compositionRevisionRef"].iter().all(|field| nested["spec"][field].is_null()) {
        json_patch::merge(nested, &json!({"spec": {"compositionUpdatePolicy": UpdatePolicy::Manual}}));
    }
}

/// A child keeps the ancestry that it was created with, so that a new sibling does not rewrite it.
fn ancestry(claim: &Claim<'_>, desired: &Desired<'_>) -> Result<Option<String>, Health> {
    let below = || Ancestry::below(claim.pass.claim, claim.pass.composition, desired.nested).map(|it| it.to_string());
    let (facts, kind) = (claim.pass.facts, &desired.resource.type_ref);
    match desired.child.map(|child| child.object.annotation(keys::ANCESTRY)) {
        Some(Some(kept)) => Ok(Some(kept.to_owned())),
        Some(None) => Ok(facts.is_claim(kind).then(below).and_then(Result::ok)),
        None => facts.composes(kind).then(below).transpose(),
    }
}

fn annotate(claim: &Claim<'_>, desired: &Desired<'_>, ancestry: Option<String>, annotations: &mut Map<String, Value>) {
    let resource = &desired.resource;
    let mut depends_on: BTreeSet<&str> = resource.depends_on.iter().map(String::as_str).collect();
    depends_on.extend(resource.uses_seed.then_some(SEED_SECRET));
    // What a nested claim holds can change without a word from us.
    let is_known = desired.stateful && !claim.pass.facts.is_claim(&resource.type_ref);
    let stateful = resource.stateful.or(is_known.then_some(true));
    let ours = [
        (keys::CLAIM, Some(claim.owner.to_string())),
        (keys::RESOURCE_NAME, Some(resource.id.name.clone())),
        (keys::RESOURCE_KEY, resource.id.key.clone()),
        (keys::STATEFUL, stateful.map(|stateful| stateful.to_string())),
        (keys::DEPENDS_ON, (!depends_on.is_empty()).then(|| json!(depends_on).to_string())),
        (keys::ANCESTRY, ancestry),
    ];
    annotations.retain(|key, _| !NOT_FOR_TEMPLATES.contains(&key.as_str()));
    for (key, value) in ours {
        match value {
            Some(value) => annotations.insert(key.to_owned(), value.into()),
            None => annotations.remove(key),
        };
    }
}

/// The garbage collector deletes an object as soon as its last owner is marked, in no order. With the anchor as a
/// second owner it only removes the reference to the claim. A namespaced claim can own nothing elsewhere.
fn owner_references(claim: &Claim<'_>, address: &Address) -> Vec<Value> {
    let reference = |owner: &Object| json!({"apiVersion": owner["apiVersion"], "kind": owner.kind(), "name": owner.name(), "uid": owner.uid()});
    let can_own = claim.namespace().is_none() || claim.namespace() == address.key.namespace.as_deref();
    let Some(anchor) = claim.pass.anchor.filter(|_| can_own) else { return Vec::new() };
    let mut controller = reference(claim.pass.claim);
    controller["controller"] = true.into();
    vec![controller, reference(anchor)]
}

/// The merge patch that lets a child go: it outlives its claim, and deleting it deprovisions nothing.
pub fn release_patch(child: &Object) -> Value {
    let owners: Vec<&Value> = child.owner_references().iter().filter(|owner| owner["controller"] != true).collect();
    json!({"metadata": {
        "labels": without_inherited_protection(child),
        "annotations": {keys::RELEASED: "true", keys::DISPOSAL: null},
        "finalizers": other_finalizers(child),
        "ownerReferences": owners,
    }})
}

/// The merge patch that lets a child's own controller deprovision, if one is needed. `orders` are annotations.
pub(super) fn deletion_patch(child: &Object, orders: &Value) -> Option<Value> {
    let mut annotations = Map::from_iter([keys::RELEASED, keys::ON_DELETE].map(|key| (key.to_owned(), Value::Null)));
    annotations.extend(orders.as_object().cloned().unwrap_or_default());
    let mut labels = without_inherited_protection(child);
    let is_needed = child.has_finalizer(keys::COMPOSED_FINALIZER)
        || !labels.is_empty()
        || annotations.iter().any(|(key, value)| child.annotation(key) != value.as_str());
    let mut patch = Value::Object(orphaning::undo_patch(child));
    annotations.extend(patch["metadata"]["annotations"].as_object().cloned().unwrap_or_default());
    labels.extend(patch["metadata"]["labels"].as_object().cloned().unwrap_or_default());
    patch["metadata"] = json!({"labels": labels, "annotations": annotations, "finalizers": other_finalizers(child)});
    is_needed.then_some(patch)
}

/// The labels of a merge patch. A protection that someone has put on the child itself stays.
fn without_inherited_protection(child: &Object) -> Map<String, Value> {
    let applied = &child.applied_fields(keys::FIELD_MANAGER)["f:metadata"]["f:labels"];
    let is_inherited = applied[format!("f:{}", keys::PROTECTED)].is_object();
    is_inherited.then(|| (keys::PROTECTED.to_owned(), Value::Null)).into_iter().collect()
}

/// The merge patch that clears what a release or an earlier claim of this name left behind, if anything.
///
/// It brings back the guard that `body` has: a child that is neither released nor guarded deprovisions when deleted.
pub(super) fn adoption_patch(claim: &Claim<'_>, child: &Object, body: &Value) -> Option<Value> {
    let is_stale = |reference: &Value| {
        [Some(claim.pass.claim), claim.pass.anchor].into_iter().flatten().any(|owner| {
            reference["kind"] == owner.kind() && reference["name"] == owner.name() && reference["uid"] != owner.uid()
        })
    };
    let owners: Vec<&Value> = child.owner_references().iter().filter(|owner| !is_stale(owner)).collect();
    (child.is_released() || owners.len() < child.owner_references().len()).then(|| {
        let mut patch = json!({"metadata": {"annotations": {keys::RELEASED: null}, "ownerReferences": owners}});
        let mut wanted = body["metadata"]["finalizers"].as_array().into_iter().flatten();
        if wanted.any(|name| name == keys::COMPOSED_FINALIZER) && !child.has_finalizer(keys::COMPOSED_FINALIZER) {
            patch["metadata"]["finalizers"] = child.finalizers().chain([keys::COMPOSED_FINALIZER]).collect();
        }
        patch
    })
}

fn other_finalizers(child: &Object) -> Vec<&str> {
    child.finalizers().filter(|finalizer| *finalizer != keys::COMPOSED_FINALIZER).collect()
}

fn append(list: &mut Value, items: Vec<Value>) {
    match list {
        Value::Array(present) => present.extend(items),
        Value::Null if !items.is_empty() => *list = items.into(),
        _ => {}
    }
}
