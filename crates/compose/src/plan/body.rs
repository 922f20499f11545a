//! What Corbel adds to a rendered child, and the patches that hand a child over.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_api::{Health, Object, Reason, TypeRef, keys, naming};
use serde_json::{Map, Value, json};

use super::{
    Address, Ancestry, Claim, adoption,
    drift::{owned_fields, with_digest},
    render::Desired,
    retention::safeguards,
    tracking,
};

/// The resource name of a claim's connection Secret. No composition can use it.
pub const CONNECTION_SECRET: &str = "$connection";
/// The resource name of the Secret that holds the seed of a claim's generated secrets.
pub const SEED_SECRET: &str = "$seed";

/// A template may copy its claim's annotations, but these describe that claim alone, or are Corbel's orders.
const NOT_FOR_TEMPLATES: [&str; 16] = [
    keys::APPLIED,
    keys::BINDING,
    keys::CHILD_KINDS,
    keys::DISPOSAL,
    keys::FOUND_WITH,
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
    let failed = |message: String| Health::stalled(Reason::RenderFailed, message);
    let mut body = rendered.as_object().cloned().ok_or_else(|| failed("the template is not an object".to_owned()))?;
    body.remove("status");
    body.insert("apiVersion".to_owned(), json!(resource.type_ref.api_version));
    body.insert("kind".to_owned(), json!(resource.type_ref.kind));
    if resource.type_ref == TypeRef::secret() {
        encode_string_data(&mut body).map_err(failed)?;
    }

    let is_nested = claim.pass.facts.is_claim(&resource.type_ref);
    let profile = claim.pass.facts.profile(&resource.type_ref);
    let is_guarded = is_nested || profile.kit.is_some() || resource.id.name == SEED_SECRET;
    let serves_data = desired.stateful || desired.protected;
    let metadata = map_at(&mut body, "metadata").map_err(failed)?;
    metadata.retain(|field, _| matches!(field.as_str(), "labels" | "annotations" | "finalizers" | "ownerReferences"));
    tracking::drop_inherited(claim.pass.claim, metadata);
    metadata.insert("name".to_owned(), json!(address.key.name));
    metadata.extend(address.key.namespace.iter().map(|namespace| ("namespace".to_owned(), json!(namespace))));
    let labels = map_at(metadata, "labels").map_err(failed)?;
    // A template may copy its claim's labels, but a child's shard is for the controller to say.
    labels.retain(|label, _| label != keys::SHARD && label != keys::ACTIVE_SHARD);
    labels.insert(keys::CLAIM_ID.to_owned(), json!(claim.id));
    labels.insert(keys::CLAIM_NAME.to_owned(), json!(naming::label_value(&claim.owner.key.name)));
    // A namespace that cannot delete the claim would still delete these.
    if serves_data && (is_nested || !is_guarded) && claim.pass.claim.label(keys::PROTECTED) == Some("true") {
        labels.insert(keys::PROTECTED.to_owned(), "true".into());
    }
    annotate(claim, desired, ancestry(claim, desired)?, map_at(metadata, "annotations").map_err(failed)?);

    let mut body = Value::Object(body);
    json_patch::merge(&mut body, found_with);
    adoption::patch(claim, desired, rendered).iter().for_each(|patch| json_patch::merge(&mut body, patch));
    if serves_data && !claim.keeps_nothing() {
        safeguards::make_orphaning(&mut body, profile);
    }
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

/// The server never returns `stringData`, so a Secret that used it would always seem to have drifted.
pub fn encode_string_data(secret: &mut Map<String, Value>) -> Result<(), String> {
    for (key, value) in std::mem::take(map_at(secret, "stringData")?) {
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return Err(format!("stringData.{key} must be a string")),
        };
        map_at(secret, "data")?.insert(key, BASE64_STANDARD.encode(text).into());
    }
    secret.remove("stringData");
    Ok(())
}

/// `message` without the values of `body`, if that is a Secret: a refusal may echo what was refused.
pub fn without_secret_values(message: &str, body: &Value) -> String {
    let encoded = body["data"].as_object().filter(|_| body["kind"] == "Secret").into_iter().flatten();
    let mut forms: Vec<String> = encoded.filter_map(|(_, value)| Some(value.as_str()?.to_owned())).collect();
    forms.extend(
        Object::from(json!({"data": body["data"]})).secret_data().into_values().filter(|_| body["kind"] == "Secret"),
    );
    forms.extend(forms.clone().iter().map(|form| json!(form).to_string().trim_matches('"').to_owned()));
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    // Hiding every "1" would make the message useless, and so short a value is no secret.
    forms
        .iter()
        .filter(|form| form.len() > 3)
        .fold(message.to_owned(), |message, form| message.replace(form, "(hidden)"))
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
    let mut patch = Value::Object(safeguards::undo_patch(child));
    annotations.extend(patch["metadata"]["annotations"].as_object().cloned().unwrap_or_default());
    labels.extend(patch["metadata"]["labels"].as_object().cloned().unwrap_or_default());
    patch["metadata"] = json!({"labels": labels, "annotations": annotations, "finalizers": other_finalizers(child)});
    is_needed.then_some(patch)
}

/// The labels of a merge patch. A protection that someone has put on the child itself stays.
fn without_inherited_protection(child: &Object) -> Map<String, Value> {
    let applied = &owned_fields(child, keys::FIELD_MANAGER, "Apply")["f:metadata"]["f:labels"];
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

fn map_at<'a>(parent: &'a mut Map<String, Value>, field: &str) -> Result<&'a mut Map<String, Value>, String> {
    let value = parent.entry(field).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut().ok_or_else(|| format!("{field} must be a map"))
}

fn append(list: &mut Value, items: Vec<Value>) {
    match list {
        Value::Array(present) => present.extend(items),
        Value::Null if !items.is_empty() => *list = items.into(),
        _ => {}
    }
}
