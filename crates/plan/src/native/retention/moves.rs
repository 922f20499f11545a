//! `spec.movedFrom`. A claim that still stands hands over through a record, as a deleted one does.

use corbel_api::{
    ClaimSpec, Disposal, Health, LeftAs, Leftover, Object, ObjectKey, PendingChange, Query, Reason, RecordPhase, keys,
    naming::ClaimRef,
};
use serde_json::json;

use super::{
    arrival,
    record::{Record, address_of},
    taking::{require_consent, take_best},
};
use crate::{
    action::Action,
    facts::Halt,
    native::{
        children::{Child, Children},
        claim::Claim,
    },
    readiness::readiness_by,
};

/// The claim that has asked for this one's resources, and still wants them.
pub(crate) fn successor(claim: &Claim<'_>) -> Result<Option<ObjectKey>, Halt> {
    successor_of(claim, claim.pass.claim)
}

fn successor_of(claim: &Claim<'_>, old: &Object) -> Result<Option<ObjectKey>, Halt> {
    let Some(key) = old.annotation(keys::MOVED_TO).map(ObjectKey::parse) else { return Ok(None) };
    let wants_them = |new: &Object| {
        let source = ClaimSpec::of(new).ok().and_then(|spec| spec.source(&ClaimRef::of(new)));
        source == Some(ClaimRef::of(old)) && !new.is_deleting()
    };
    Ok(peer(claim, key.clone())?.filter(|new| wants_them(new)).map(|_| key))
}

fn peer<'a>(claim: &Claim<'a>, key: ObjectKey) -> Result<Option<&'a Object>, Halt> {
    Ok(claim.pass.facts.require(Query::named(claim.pass.claim.type_ref(), key))?.pop())
}

/// Halts to get the resources of `source`. If nothing is known of it, the cluster may have been rebuilt.
pub(super) fn ask_for(claim: &Claim<'_>, children: &Children, source: &ClaimRef) -> Result<(), Halt> {
    let has_moved_before =
        |record: &&Record| record.spec.claim.claim_ref() == claim.owner && record.spec.named_after.is_some();
    let own = claim.records.others.iter().filter(has_moved_before);
    take_best(claim, own.clone().filter(|record| record.offers_data()))?;

    if let Some(old) = peer(claim, source.key.clone())? {
        ask_to_hand_over(claim, old)?;
        if old.reason("Ready") != Some(Reason::Moved) {
            let cause = old.condition("Stalled").and_then(|stalled| stalled["message"].as_str());
            let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
            let message = format!("waiting for {} to hand over{cause}", source.key);
            return Err(Halt::Retry(Health::progressing(Reason::Waiting, message)));
        }
    }
    let records = Record::find(claim.pass.records, [source.to_string()]);
    take_best(claim, own.chain(records.iter().filter(|record| record.stems_from(source))))?;
    if children.all.iter().any(|child| child.is_superseded && child.stateful) {
        let message =
            format!("there is no claim {} and no record of one; correct or remove spec.movedFrom", source.key);
        return Err(Halt::Retry(Health::stalled(Reason::NothingToMove, message)));
    }
    Ok(())
}

fn ask_to_hand_over(claim: &Claim<'_>, old: &Object) -> Result<(), Halt> {
    if old.namespace() != claim.namespace() {
        require_consent(claim, old, &ClaimRef::of(old))?;
    }
    let own_key = claim.owner.key.to_string();
    if old.annotation(keys::MOVED_TO) == Some(&own_key) {
        return Ok(());
    }
    if let Some(other) = successor_of(claim, old)? {
        let message = format!("the resources of {} have gone to {other}", old.key());
        return Err(Halt::Retry(Health::stalled(Reason::AlreadyMoved, message)));
    }
    let request = Action::annotate_aside(old, keys::MOVED_TO, json!(own_key));
    claim.first([request], &format!("asking {} to hand over", old.key()))
}

/// Makes ready for the objects of another namespace to be made anew in this one.
pub(super) fn prepare(claim: &Claim<'_>, record: &Record) -> Result<(), Halt> {
    let elsewhere = || record.offered().filter(|item| record.is_elsewhere(item, &claim.owner));
    let facts = claim.pass.facts;
    if let Some(item) = elsewhere().find(|item| !arrival::outlives_its_object(facts, item)) {
        let message = format!("{item} cannot leave its namespace; remove this claim, and the old one gets it back");
        return Err(Halt::stalled(Reason::CannotMove, message));
    }
    // What a namespace has agreed to for a claim holds for those that the claim composed.
    for item in elsewhere().filter(|item| facts.is_claim(&item.type_ref)) {
        let nested = ClaimRef { kind: item.type_ref.group_kind(), key: item.object_key() };
        let successor = record.address_for(item, &claim.owner).key.to_string();
        let mut records = Record::find(claim.pass.records, [nested.to_string()]);
        records.retain(|its| its.spec.claim.uid == item.uid && its.spec.phase != RecordPhase::Returning);
        let standing = facts.require_live(address_of(item))?.filter(|object| object.uid() == item.uid);
        let holders = records.iter().map(|its| &its.object).chain(standing);
        let lacking = holders.filter(|holder| holder.annotation(keys::MOVE_TO) != Some(&successor));
        claim.first(lacking.map(|holder| Action::annotate_aside(holder, keys::MOVE_TO, json!(successor))), "moving")?;
    }
    // A volume serves one namespace at a time, so its old users go first. All else runs on until the end.
    if elsewhere().any(|item| !item.volumes.is_empty()) {
        evict(claim, record, |item| !item.is_of_kit() && !facts.is_claim(&item.type_ref))?;
    }
    Ok(())
}

/// Halts to delete objects of the old namespace. They are released, so what they stand for stays.
pub(super) fn evict(claim: &Claim<'_>, record: &Record, is_due: impl Fn(&Leftover) -> bool) -> Result<(), Halt> {
    let is_left = |item: &&Leftover| item.state == LeftAs::Running && record.is_elsewhere(item, &claim.owner);
    let items: Vec<&Leftover> = record.offered().filter(is_left).filter(|item| is_due(item)).collect();
    let objects = claim.pass.facts.require_all_live(items.iter().map(|item| address_of(item)))?;
    let left = items.iter().zip(objects).filter_map(|(item, object)| object.filter(|it| record.has_left(item, it)));
    let write = |object: &Object| match claim.pass.facts.profile(&object.type_ref()).kit {
        Some(_) if Disposal::of(object).is_none() => {
            Action::annotate_aside(object, keys::DISPOSAL, json!(Disposal::Forget))
        }
        _ => Action::delete_aside(object),
    };
    claim.first(left.filter(|object| !object.is_deleting()).map(write), "clearing the old namespace")
}

/// Whether the claim has found something of its origin's, which a provider has confirmed to be this namespace's.
pub(crate) fn is_proven(claim: &Claim<'_>, children: &Children) -> bool {
    children.all.iter().any(|child| {
        let Child { object, address, profile, .. } = child;
        let is_found = match profile.kit {
            Some(_) => object["status"]["externalName"].is_string() && object.annotation(keys::UNMANAGED).is_none(),
            None => child.is_nested(claim) && readiness_by(profile, object) == Health::Ready,
        };
        is_found && child.stateful && address.key.name == claim.derived_name(&claim.origin, &child.id, "")
    })
}

/// Says so if the spec would not lead a rebuilt cluster to the claim's resources.
pub(crate) fn reminder(claim: &Claim<'_>) -> Option<PendingChange> {
    let named = claim.spec.source(&claim.owner);
    (*named.as_ref().unwrap_or(&claim.owner) != claim.origin).then(|| PendingChange {
        resource: None,
        field: "spec.movedFrom".to_owned(),
        value: claim.origin.key.to_string(),
        until: "an edit, without which a cluster that is rebuilt from Git would not find the resources".to_owned(),
    })
}
