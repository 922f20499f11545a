//! How a child finds the data that its predecessor had, and when it may not be created without.

use corbel_api::{Cause, Health, LeftAs, Leftover, Object, Profile, Reason, RecordPhase, Start, TypeRef, keys};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    record::{Record, address_of},
    volumes,
};
use crate::{
    action::Action,
    address::Address,
    facts::{Facts, Halt},
    native::{adoption, children::Child, claim::Claim, render::Desired},
};

/// What must be so before a child is written.
pub(crate) enum Arrival {
    /// It can be written, with this merge patch laid over its body.
    With(Value),
    /// These writes come first.
    After(Vec<Action>),
    /// It waits for this.
    Waiting(Cause),
    /// It cannot be written.
    Refused(Health),
}

pub(crate) fn prepare(claim: &Claim<'_>, desired: &Desired<'_>, address: &Address) -> Result<Arrival, Halt> {
    let facts = claim.pass.facts;
    let is_expiring = |(record, item): &(&Record, &Leftover)| {
        let is_in_the_way = address_of(item) == *address || item.stateful && desired.stateful;
        record.spec.phase == RecordPhase::Expiring && item.copy.is_none() && is_in_the_way
    };
    let is_own = desired.child.is_some_and(|child| !child.object.is_released());
    if let Some((record, item)) = claim.untaken().find(is_expiring).filter(|_| !is_own) {
        let obstacle = Some(item.message.clone()).filter(|message| !message.is_empty());
        let cause = Cause::Expiry { item: item.to_string(), record: format!("{:?}", record.object), obstacle };
        return Ok(Arrival::Waiting(cause));
    }
    if let Some(obstacle) = desired.obstacle {
        return Ok(make_way(obstacle));
    }
    if let Some(refusal) = name_in_use(claim, desired, address) {
        return Ok(Arrival::Refused(refusal));
    }
    let item = claim.leftover_at(address);
    Ok(match (facts.profile(&address.type_ref).kit, desired.child) {
        (Some(_), _) => Arrival::With(orders(claim, desired, address, item)),
        _ if facts.is_claim(&address.type_ref) => Arrival::With(nested_orders(claim, desired, address, item)),
        (None, Some(child)) => {
            let found_with = child.object.annotation(keys::FOUND_WITH).and_then(|json| json.parse().ok());
            Arrival::With(found_with.map_or_else(|| json!({}), lasting))
        }
        (None, None) => successor(claim, desired, address, item)?,
    })
}

/// A claim that starts empty finds an earlier claim's store under the name that it needs.
fn make_way(obstacle: &Child) -> Arrival {
    match obstacle.is_volume_claim() {
        true if obstacle.object.is_deleting() => Arrival::Waiting(Cause::Departure(obstacle.address.to_string())),
        // Its volume is kept, and stays in the record.
        true => Arrival::After(vec![Action::delete_aside(&obstacle.object)]),
        false => Arrival::Refused(still_running(&obstacle.address.to_string())),
    }
}

fn still_running(what: &str) -> Health {
    let message = format!(
        "{what}, which an earlier claim of this name left, is still there, and an empty one would need its name. \
         Give the claim another name, or remove the annotation {} to get it back",
        keys::START_EMPTY
    );
    Health::stalled(Reason::LeftBehind, message)
}

/// The verdict on a store that keeps its name though its object is gone, if the claim is to start without it.
fn name_in_use(claim: &Claim<'_>, desired: &Desired<'_>, address: &Address) -> Option<Health> {
    let is_new = desired.child.is_none_or(|child| !child.is_provisioned());
    let keeps_name = |item: &Leftover| {
        matches!(item.state, LeftAs::Running | LeftAs::Closed)
            && item.stateful
            && item.external_name.is_some()
            && item.copy.is_none()
            && address_of(item) == *address
    };
    let mut earlier = claim.untaken().filter(|_| claim.starts_empty() && is_new);
    let (_, item) = earlier.find(|(record, item)| record.spec.phase != RecordPhase::Expiring && keeps_name(item))?;
    Some(still_running(&item.to_string()))
}

/// The annotations that tell one of Corbel's managed resources what it must find.
fn orders(claim: &Claim<'_>, desired: &Desired<'_>, address: &Address, item: Option<&Leftover>) -> Value {
    let start = match item.zip(claim.records.taken.as_ref()) {
        Some((item, record)) => {
            // A `restoreFrom` that the earlier claim had too is older than what that claim left.
            let earlier = Value::Object(item.object.clone());
            let wants_other_data = desired.filling(claim).is_some_and(|(field, now)| field.of(&earlier) != now);
            let had_data = item.stateful && item.external_name.is_some()
                || item.state == LeftAs::Empty && claim.adopts(&desired.resource.id).is_some();
            Start {
                empty: wants_other_data || claim.starts_empty(),
                must_exist: had_data && !wants_other_data && !claim.starts_empty(),
                name: item.external_name.clone(),
                copy: item.copy.clone().filter(|_| !wants_other_data),
                settings: Map::deserialize(&earlier["settings"]).unwrap_or_default(),
                record: record.is_elsewhere(item, &claim.owner).then(|| record.object.name().to_owned()),
            }
        }
        None if desired.child.is_some_and(|child| child.external_name().is_some()) => Start::default(),
        None => {
            let name = claim.missed(address).filter(|entry| entry.stateful).and_then(|it| it.external_name.clone());
            let earlier = || claim.untaken().filter(|(_, item)| address_of(item) == *address);
            let is_given_up = |(record, item): (&Record, &Leftover)| {
                !item.is_offered() || record.spec.phase == RecordPhase::Expiring || claim.approves(&item.uid)
            };
            let has_expired = earlier().next().is_some() && earlier().all(is_given_up);
            Start {
                empty: desired.stateful && (claim.starts_empty() || claim.keeps_nothing() || has_expired),
                must_exist: name.is_some() || expects(claim, desired) || adoption::must_find(claim, desired),
                name,
                ..Start::default()
            }
        }
    };
    let moved = claim.former_namespace(address);
    json!({"metadata": {"annotations": {keys::START: text_of(&start), keys::NAMED_IN: moved}}})
}

fn text_of(start: &Start) -> Option<String> {
    (*start != Start::default()).then(|| json!(start).to_string())
}

/// A nested claim looks after its own data, so it is told only what its parent has been.
fn nested_orders(claim: &Claim<'_>, desired: &Desired<'_>, address: &Address, item: Option<&Leftover>) -> Value {
    let start = Start { must_exist: expects(claim, desired), ..Start::default() };
    let mut patch = json!({"metadata": {"annotations": {
        keys::START: text_of(&start),
        keys::START_EMPTY: claim.starts_empty().then_some("true"),
        keys::RETAIN_FOR: claim.stated_retention(),
    }}});
    let from = match item.filter(|item| item.namespace != address.key.namespace) {
        Some(item) => item.namespace.as_ref(),
        None => claim.former_namespace(address),
    };
    // One that is first composed after the move has nothing to be moved from.
    let from = from.filter(|_| item.is_some() || claim.is_unconfirmed());
    let from = from.map(|namespace| json!({"name": address.key.name, "namespace": namespace}));
    // The API server refuses to remove the field.
    let stored = desired.child.and_then(|child| child.object["spec"].get("movedFrom"));
    let is_given = desired.rendered().is_some_and(|body| body["spec"]["movedFrom"].is_object());
    if let Some(from) = stored.filter(|_| !is_given).cloned().or(from) {
        patch["spec"] = json!({"movedFrom": from});
    }
    patch
}

/// Whether an object of another namespace can be replaced by one in this, with nothing lost.
pub(super) fn outlives_its_object(facts: &Facts, item: &Leftover) -> bool {
    !item.stateful
        || item.is_of_kit()
        || item.external_name.is_some()
        || !item.volumes.is_empty()
        || item.type_ref == TypeRef::volume_claim()
        || facts.is_claim(&item.type_ref)
        || is_made_again(facts.profile(&item.type_ref))
}

/// An object of a stateless kind has nothing that its template would not bring back.
fn is_made_again(profile: &Profile) -> bool {
    profile.traits.recreate.unwrap_or(profile.traits.stateful == Some(false))
}

/// What an object that is not Corbel's needs in order to be created.
fn successor(
    claim: &Claim<'_>,
    desired: &Desired<'_>,
    address: &Address,
    item: Option<&Leftover>,
) -> Result<Arrival, Halt> {
    let (facts, profile) = (claim.pass.facts, claim.pass.facts.profile(&address.type_ref));
    let entry = claim.missed(address);
    let item = item.filter(|item| !claim.approves(&item.uid));
    let had_data = item.is_some_and(|item| item.stateful) || entry.is_some_and(|entry| entry.stateful);
    let name = entry.and_then(|entry| entry.external_name.as_ref()).or(item.and_then(|it| it.external_name.as_ref()));
    // The caches may only be behind.
    if (had_data || name.is_some()) && facts.require_live(address.clone())?.is_some() {
        return Ok(Arrival::With(json!({})));
    }

    let is_volume_claim = address.type_ref == TypeRef::volume_claim();
    if desired.stateful && volumes::has_volumes(facts, &address.type_ref) {
        let mut kept = Vec::new();
        for (record, item) in claim.records.taken.iter().zip(item) {
            for name in &item.volumes {
                kept.extend(volumes::named(facts, name)?.filter(|it| record.has_mark(it.label(keys::KEPT_FOR))));
            }
        }
        if item.is_none() && (entry.is_some() || !claim.starts_empty()) {
            kept = volumes::kept_for(claim, &desired.resource.id, &address.type_ref)?;
        }
        let own = kept.iter().rev().find(|volume| name.is_none_or(|name| name == volume.name()));
        match own.filter(|_| is_volume_claim) {
            Some(volume) => return bind(facts, volume, address),
            None if !is_volume_claim && !kept.is_empty() => return bind_all(facts, &kept, address),
            None => {}
        }
    }
    let is_lost = match name {
        _ if item.is_some_and(|item| !item.volumes.is_empty()) => true,
        Some(name) if !is_volume_claim => return Ok(Arrival::With(lasting(reclaiming(profile, name, address)))),
        name if is_volume_claim => name.is_some(),
        _ => had_data && !is_made_again(profile),
    };
    if is_lost && (entry.is_some() || !claim.starts_empty()) {
        let uid = entry.and_then(|entry| entry.uid.as_ref()).or(item.map(|item| &item.uid));
        let message = format!(
            "{address} held data and is gone. It is not created again empty: restore it, or annotate the claim with \
             {}={} to do without the data",
            keys::APPROVE_DELETION,
            uid.map_or("", String::as_str),
        );
        return Ok(Arrival::Refused(Health::stalled(Reason::Vanished, message)));
    }
    let is_at_stake = desired.stateful || desired.rendered().is_some_and(|body| profile.manages(body));
    if is_at_stake && expects(claim, desired) {
        let message = format!(
            "there is no claim {} and no record of one, so {address} could be empty or another's. Correct or remove \
             spec.movedFrom; if the cluster was rebuilt, annotate the claim with {}=true to create it under its old name",
            claim.origin.key,
            keys::START_EMPTY,
        );
        return Ok(Arrival::Refused(Health::stalled(Reason::NothingToMove, message)));
    }
    Ok(Arrival::With(json!({})))
}

fn bind(facts: &Facts, volume: &Object, address: &Address) -> Result<Arrival, Halt> {
    if let Some(user) = volumes::user(facts, volume)? {
        return Ok(Arrival::Waiting(Cause::Volume { user: format!("{user:?}"), volume: volume.name().to_owned() }));
    }
    Ok(match volumes::reserve(volume, &address.key) {
        Some(write) => Arrival::After(vec![write]),
        None => Arrival::With(lasting(volumes::binding(volume))),
    })
}

/// Makes the PersistentVolumeClaims that the object's controller had made, so that it finds them.
fn bind_all(facts: &Facts, kept: &[&Object], address: &Address) -> Result<Arrival, Halt> {
    let remade =
        kept.iter().filter_map(|volume| Some((volumes::remade(volume, address.key.namespace.as_deref())?, volume)));
    // Of two volumes for one name, the later has replaced the other.
    let latest: std::collections::BTreeMap<Address, _> = remade.map(|it| (Address::of(&it.0), it)).collect();
    let mut writes = Vec::new();
    for (at, (body, volume)) in latest {
        match facts.require_live(at.clone())? {
            Some(present) if present.is_deleting() => return Ok(Arrival::Waiting(Cause::Departure(at.to_string()))),
            Some(_) => {}
            None => match bind(facts, volume, &at)? {
                Arrival::With(_) => writes.push(Action::create_aside(body.into_value())),
                other => return Ok(other),
            },
        }
    }
    Ok(if writes.is_empty() { Arrival::With(json!({})) } else { Arrival::After(writes) })
}

/// The merge patch with which another provider's object takes over the resource called `name`.
fn reclaiming(profile: &Profile, name: &str, address: &Address) -> Value {
    let mut patch = Value::Object(profile.traits.reclaim_patch.clone());
    // The object's own name is what is recorded where the provider had not given any.
    let field = profile.traits.external_name.as_ref().filter(|it| it.keys()[0] != "status" && name != address.key.name);
    field.iter().for_each(|field| json_patch::merge(&mut patch, &field.patch(name.into())));
    patch
}

/// An apply would remove a field that an earlier one set, so the child itself remembers the patch.
fn lasting(mut patch: Value) -> Value {
    if patch != json!({}) {
        let note = json!({"metadata": {"annotations": {keys::FOUND_WITH: patch.to_string()}}});
        json_patch::merge(&mut patch, &note);
    }
    patch
}

/// Whether a resource may only be found, and not created. Under another namespace's names that is so even for
/// one without data, which would otherwise take the name from its owner.
fn expects(claim: &Claim<'_>, desired: &Desired<'_>) -> bool {
    let is_waived = claim.starts_empty() && !claim.has_left_namespace();
    let is_checked = claim.pass.facts.profile(&desired.resource.type_ref).kit.is_some()
        || claim.pass.facts.is_claim(&desired.resource.type_ref);
    claim.is_unconfirmed() && !is_waived && (!claim.is_proven || desired.stateful && is_checked)
}
