//! A copy of a claim's seed, outside its namespace. Retained data may open only with the secrets that derive from it.

use corbel_api::{Object, ObjectKey, TypeRef, keys, naming::ClaimRef};
use serde_json::json;

use super::{record::Record, volumes};
use crate::{
    action::Action,
    address::Address,
    facts::{Facts, Halt},
    native::{children::Child, claim::Claim},
    secrets::SEED_SECRET,
};

/// The one namespace that every cluster has, and that cannot be deleted.
const NAMESPACE: &str = "kube-system";

fn address(claim: &ClaimRef) -> Address {
    let key = ObjectKey::new(Some(NAMESPACE), &format!("corbel-seed-{}", claim.id()));
    Address { type_ref: TypeRef::secret(), key }
}

fn stored<'a>(facts: &'a Facts, claim: &ClaimRef) -> Result<Option<&'a Object>, Halt> {
    Ok(facts.require_live(address(claim))?.filter(|copy| copy.label(keys::KEPT_FOR) == Some(&claim.id())))
}

/// The write that copies `seed`, unless that is done or not needed.
pub(crate) fn save(claim: &Claim<'_>, seed: &Child) -> Result<Option<Action>, Halt> {
    if claim.namespace().is_none() || seed.object.is_released() {
        return Ok(None);
    }
    let data = &seed.object["data"];
    Ok(match stored(claim.pass.facts, &claim.owner)? {
        Some(copy) => (copy["data"] != *data).then(|| Action::patch_aside(copy, json!({"data": data}))),
        None => {
            let metadata = json!({
                "namespace": NAMESPACE,
                "name": address(&claim.owner).key.name,
                "labels": {keys::KEPT_FOR: claim.id},
                "annotations": {keys::CLAIM: claim.owner.to_string()},
            });
            let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
            Some(Action::create_aside(copy))
        }
    })
}

/// The seed of the claim's predecessor. Volumes are found without a record, so their seed must be too.
pub(crate) fn inherited(claim: &Claim<'_>) -> Result<Option<String>, Halt> {
    let earlier = match &claim.records.taken {
        Some(record) if lists_seed(record) => record.spec.claim.claim_ref(),
        None if claim.namespace().is_some() && volumes::are_composed(claim) => claim.owner.clone(),
        _ => return Ok(None),
    };
    Ok(stored(claim.pass.facts, &earlier)?.and_then(|copy| copy.secret_data().remove("seed")))
}

/// The write that deletes the copy of a record's seed, if there is one.
pub(super) fn discard(facts: &Facts, record: &Record) -> Result<Option<Action>, Halt> {
    if !lists_seed(record) {
        return Ok(None);
    }
    Ok(stored(facts, &record.spec.claim.claim_ref())?.map(Action::delete_aside))
}

fn lists_seed(record: &Record) -> bool {
    record.offered().any(|item| item.resource == SEED_SECRET)
}
