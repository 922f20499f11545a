//! PersistentVolumes, which must outlive their PersistentVolumeClaims: a namespace takes those with it.
//!
//! A kept volume has the reclaim policy `Retain`, its claim's id in a label, and in an annotation all that is needed to
//! bind it again or to undo this.

use std::collections::BTreeMap;

use corbel_api::{LabelSelector, Object, ObjectKey, Query, ResourceId, Selection, TypeRef, keys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    action::Action,
    address::Address,
    facts::{Facts, Halt},
    native::{
        children::{Child, present_name},
        claim::Claim,
    },
};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    claim: String,
    resource: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    reclaim_policy: String,
    /// The PersistentVolumeClaim, if a controller made it and no template can.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    volume_claim: Value,
}

impl Note {
    fn of(volume: &Object) -> Option<Self> {
        serde_json::from_str(volume.annotation(keys::KEPT_VOLUME)?).ok()
    }
}

fn volume_type() -> TypeRef {
    TypeRef::new("v1", "PersistentVolume")
}

pub(crate) fn has_volumes(facts: &Facts, kind: &TypeRef) -> bool {
    *kind == TypeRef::volume_claim() || facts.profile(kind).traits.volume_claims.is_some()
}

/// Whether the claim's composition has a kind with volumes.
pub(super) fn are_composed(claim: &Claim<'_>) -> bool {
    claim.templates().any(|resource| has_volumes(claim.pass.facts, &resource.type_ref()))
}

pub(super) fn named<'a>(facts: &'a Facts, name: &str) -> Result<Option<&'a Object>, Halt> {
    Ok(facts.require(Query::named(volume_type(), ObjectKey::new(None, name)))?.pop())
}

/// Halts to keep the volumes of those of `children` that hold data.
pub(crate) fn keep<'a>(claim: &Claim<'_>, children: impl Iterator<Item = &'a Child>) -> Result<(), Halt> {
    let mut writes = BTreeMap::new();
    for child in children.filter(|child| child.stateful && !claim.approves(child.object.uid())) {
        for volume_claim in volume_claims_of(claim.pass.facts, child)? {
            let Some(volume) = bound_to(claim.pass.facts, volume_claim)? else { continue };
            let is_child = volume_claim.uid() == child.object.uid();
            let (mark, note) = (volume.label(keys::KEPT_FOR), Note::of(volume));
            let is_ours = mark == Some(&claim.id);
            // Labels can select what is another claim's.
            let is_anothers = mark.is_some() && !is_ours && !claim.records.taken.iter().any(|it| it.has_mark(mark));
            let policy = volume["spec"]["persistentVolumeReclaimPolicy"].as_str().unwrap_or("Retain");
            if is_anothers && !is_child || is_ours && note.is_some() && policy == "Retain" {
                continue;
            }
            let note = Note {
                claim: claim.owner.to_string(),
                resource: child.id.name.clone(),
                key: child.id.key.clone(),
                reclaim_policy: note.map_or_else(|| policy.to_owned(), |note| note.reclaim_policy),
                volume_claim: if is_child { Value::Null } else { outline(volume_claim) },
            };
            let metadata = json!({"labels": {keys::KEPT_FOR: claim.id}, "annotations": {keys::KEPT_VOLUME: json!(note).to_string()}});
            let patch = json!({"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": "Retain"}});
            writes.insert(volume.name(), Action::patch_aside(volume, patch));
        }
    }
    claim.first(writes.into_values(), "making its volumes outlive the namespace")
}

/// Whether no volume would go with `child`.
pub(crate) fn outlives(claim: &Claim<'_>, child: &Child) -> Result<bool, Halt> {
    let is_kept = |volume: &Object| volume.label(keys::KEPT_FOR) == Some(&claim.id);
    Ok(!child.is_volume_claim() || bound_to(claim.pass.facts, &child.object)?.is_some_and(is_kept))
}

fn volume_claims_of<'a>(facts: &'a Facts, child: &'a Child) -> Result<Vec<&'a Object>, Halt> {
    if child.is_volume_claim() {
        return Ok(vec![&child.object]);
    }
    let Some(way) = &child.profile.traits.volume_claims else { return Ok(Vec::new()) };
    let given = way.labels_from.as_ref().and_then(|field| BTreeMap::deserialize(field.of(&child.object)).ok());
    let mut match_labels: BTreeMap<String, String> = given.unwrap_or_default();
    match_labels.extend(way.name_label.clone().map(|label| (label, child.object.name().to_owned())));
    if match_labels.is_empty() {
        return Ok(Vec::new());
    }
    let (namespace, selection) =
        (child.address.key.namespace.clone(), Selection::Labels(LabelSelector { match_labels }));
    let found = facts.require(Query { type_ref: TypeRef::volume_claim(), namespace, selection })?;
    Ok(found.into_iter().filter(|it| it.name().contains(child.object.name())).collect())
}

/// Anyone can write a volume's name into a PersistentVolumeClaim, so the volume must name it too.
fn bound_to<'a>(facts: &'a Facts, volume_claim: &Object) -> Result<Option<&'a Object>, Halt> {
    let Some(name) = volume_claim["spec"]["volumeName"].as_str().filter(|it| !it.is_empty()) else { return Ok(None) };
    Ok(named(facts, name)?.filter(|volume| reserved_for(volume) == Some(volume_claim.key())))
}

fn reserved_for(volume: &Object) -> Option<ObjectKey> {
    let reference = &volume["spec"]["claimRef"];
    Some(ObjectKey::new(reference["namespace"].as_str(), reference["name"].as_str()?))
}

/// A PersistentVolumeClaim without what Kubernetes has added to it.
fn outline(volume_claim: &Object) -> Value {
    let mut annotations = volume_claim["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.retain(|key, _| !key.contains("kubernetes.io/"));
    let mut spec = volume_claim["spec"].as_object().cloned().unwrap_or_default();
    spec.retain(|field, _| ["accessModes", "resources", "volumeMode"].contains(&field.as_str()));
    let labels = &volume_claim["metadata"]["labels"];
    json!({"metadata": {"name": volume_claim.name(), "labels": labels, "annotations": annotations}, "spec": spec})
}

/// The volumes that are kept for one of the claim's resources, the oldest first. Those of earlier claims that it has
/// not taken are left out.
pub(crate) fn kept_for<'a>(claim: &Claim<'a>, id: &ResourceId, kind: &TypeRef) -> Result<Vec<&'a Object>, Halt> {
    if !has_volumes(claim.pass.facts, kind) {
        return Ok(Vec::new());
    }
    let selector = LabelSelector { match_labels: [(keys::KEPT_FOR.to_owned(), claim.id.clone())].into() };
    let query = Query { type_ref: volume_type(), namespace: None, selection: Selection::Labels(selector) };
    let mut found = claim.pass.facts.require(query)?;
    found.retain(|volume| {
        Note::of(volume).is_some_and(|note| present_name(claim, &note.resource) == id.name && note.key == id.key)
            && !claim.untaken().any(|(_, item)| item.volumes.iter().any(|it| it == volume.name()))
    });
    found.sort_by_key(|volume| volume["metadata"]["creationTimestamp"].as_str());
    Ok(found)
}

/// The write after which a volume goes with its PersistentVolumeClaim again, if it did before.
pub(crate) fn let_go(volume: &Object) -> Action {
    let metadata = json!({"labels": {keys::KEPT_FOR: null}, "annotations": {keys::KEPT_VOLUME: null}});
    let policy = Note::of(volume).map_or_else(|| "Retain".to_owned(), |note| note.reclaim_policy);
    Action::patch_aside(volume, json!({"metadata": metadata, "spec": {"persistentVolumeReclaimPolicy": policy}}))
}

/// The writes that must come before one stateful child is deleted for good. Its resource may have another.
pub(crate) fn let_go_of_child(claim: &Claim<'_>, child: &Child) -> Result<Vec<Action>, Halt> {
    let mut writes = Vec::new();
    for volume_claim in volume_claims_of(claim.pass.facts, child)? {
        let volume = bound_to(claim.pass.facts, volume_claim)?;
        writes.extend(volume.filter(|volume| volume.label(keys::KEPT_FOR) == Some(&claim.id)).map(let_go));
    }
    Ok(writes)
}

/// The writes after which nothing is kept for a resource.
pub(crate) fn let_go_of(claim: &Claim<'_>, id: &ResourceId, kind: &TypeRef) -> Result<Vec<Action>, Halt> {
    Ok(kept_for(claim, id, kind)?.into_iter().map(let_go).collect())
}

/// The PersistentVolumeClaim that uses `volume` now.
pub(super) fn user<'a>(facts: &'a Facts, volume: &Object) -> Result<Option<&'a Object>, Halt> {
    let Some(key) = reserved_for(volume) else { return Ok(None) };
    let found = facts.require_live(Address { type_ref: TypeRef::volume_claim(), key })?;
    Ok(found.filter(|it| it["spec"]["volumeName"] == volume.name()))
}

/// The fields by which a new PersistentVolumeClaim gets `volume` and no other.
pub(super) fn binding(volume: &Object) -> Value {
    let class = volume["spec"]["storageClassName"].as_str().unwrap_or_default();
    json!({"spec": {"volumeName": volume.name(), "storageClassName": class}})
}

/// The write that reserves a volume, whose PersistentVolumeClaim is gone, for one that is yet to be made.
pub(super) fn reserve(volume: &Object, key: &ObjectKey) -> Option<Action> {
    let is_reserved = reserved_for(volume).as_ref() == Some(key) && volume["spec"]["claimRef"]["uid"].is_null();
    let reference = json!({"namespace": key.namespace, "name": key.name, "uid": null, "resourceVersion": null});
    (!is_reserved).then(|| Action::patch_aside(volume, json!({"spec": {"claimRef": reference}})))
}

/// The PersistentVolumeClaim that a controller had made for `volume`, to be made again in `namespace`.
pub(super) fn remade(volume: &Object, namespace: Option<&str>) -> Option<Object> {
    let mut body = Some(Note::of(volume)?.volume_claim).filter(Value::is_object)?;
    let kind = TypeRef::volume_claim();
    let place = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"namespace": namespace}});
    [place, binding(volume)].iter().for_each(|patch| json_patch::merge(&mut body, patch));
    Some(body.into())
}
