//! What Crossplane adds to every resource that it composes.

use corbel_api::{
    Object, Profile,
    keys::{RESOURCE_NAME, STATEFUL},
    naming::truncate,
};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{keys, merge::overlay};

const NAME_LIMIT: usize = 63;
const SUFFIX_DIGITS: usize = 12;

/// The name that Crossplane 2 gives a resource: `prefix`, and a digest of its composite's UID and its resource name.
fn generated_name(prefix: &str, owner_uid: &str, resource: &str) -> String {
    let prefix = truncate(prefix, NAME_LIMIT - SUFFIX_DIGITS);
    let prefix = prefix.strip_suffix('-').unwrap_or(truncate(prefix, NAME_LIMIT - SUFFIX_DIGITS - 1));
    format!("{prefix}-{}", &hex::encode(Sha256::digest(format!("{owner_uid}{resource}")))[..SUFFIX_DIGITS])
}

/// Whether a resource is held when it leaves the output. Crossplane's users expect what nothing describes to be pruned.
pub fn is_described_as_stateful(profile: &Profile, resource: &Object) -> bool {
    resource.annotation(STATEFUL).map(|word| word != "false").or(profile.described_state(resource)).unwrap_or(false)
}

/// Gives `body` the name and namespace of `existing`, and none where that has none.
pub(crate) fn keep_identity(body: &mut Value, existing: &Value) {
    for field in ["name", "namespace"] {
        match (existing["metadata"][field].as_str(), body.get_mut("metadata")) {
            (Some(text), _) => overlay(body, &json!({"metadata": {field: text}})),
            (None, Some(Value::Object(metadata))) => drop(metadata.remove(field)),
            (None, _) => {}
        }
    }
}

/// Names, labels and owns a rendered resource. Says whether its name was generated just now.
///
/// `is_named` is false for one of a composition whose resources have no names.
pub(crate) fn adopt(
    body: &mut Value,
    composite: &Object,
    resource: &str,
    is_named: bool,
    existing: Option<&Value>,
) -> Result<bool, String> {
    if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| body[field].as_str().is_none_or(str::is_empty))
    {
        return Err(format!("it has no `{field}`"));
    }
    let top = composite.label(keys::COMPOSITE).unwrap_or(composite.name());
    if let Some(existing) = existing.filter(|existing| existing["metadata"]["name"].is_string()) {
        keep_identity(body, existing);
    }
    let metadata = map_at(body.as_object_mut().ok_or("it is not a map")?, "metadata")?;
    if let Some(prefix) = existing.and_then(|existing| existing["metadata"].get("generateName")) {
        metadata.insert("generateName".to_owned(), prefix.clone());
    }
    let is_generated = metadata.get("name").is_none_or(|name| name.is_null() || name == "");
    if is_generated {
        let prefix = metadata.entry("generateName").or_insert_with(|| format!("{top}-").into());
        let prefix = prefix.as_str().ok_or("`metadata.generateName` must be a string")?;
        let name = generated_name(prefix, composite.uid(), resource);
        metadata.insert("name".to_owned(), name.into());
    } else if !metadata["name"].is_string() {
        return Err("`metadata.name` must be a string".to_owned());
    }
    metadata.extend(composite.namespace().map(|namespace| ("namespace".to_owned(), namespace.into())));
    if is_named {
        map_at(metadata, "annotations")?.insert(RESOURCE_NAME.to_owned(), resource.into());
    }

    let labels = map_at(metadata, "labels")?;
    labels.insert(keys::COMPOSITE.to_owned(), top.into());
    for key in [keys::CLAIM_NAME, keys::CLAIM_NAMESPACE] {
        // Crossplane 1 writes these even without a claim. Where it has, they stay.
        let empty =
            existing.and_then(|existing| existing["metadata"]["labels"][key].as_str()).filter(|text| text.is_empty());
        labels.extend(
            composite.label(key).filter(|text| !text.is_empty()).or(empty).map(|text| (key.to_owned(), text.into())),
        );
    }

    let mut owners = metadata.get("ownerReferences").and_then(Value::as_array).cloned().unwrap_or_default();
    owners.retain(|owner| owner["uid"] != composite.uid());
    if owners.iter().any(|owner| owner["controller"] == true) {
        return Err("it names another controller in `metadata.ownerReferences`".to_owned());
    }
    owners.push(controller_reference(composite));
    metadata.insert("ownerReferences".to_owned(), owners.into());
    Ok(is_generated)
}

/// The owner reference by which `owner` controls an object.
pub fn controller_reference(owner: &Object) -> Value {
    let mut reference = reference_to(owner);
    overlay(&mut reference, &json!({"uid": owner.uid(), "controller": true, "blockOwnerDeletion": true}));
    reference
}

pub(crate) fn reference_to(object: &Object) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object.kind(), "name": object.name()})
}

fn map_at<'a>(parent: &'a mut Map<String, Value>, field: &str) -> Result<&'a mut Map<String, Value>, String> {
    let value = parent.entry(field).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut().ok_or_else(|| format!("`{field}` must be a map"))
}
