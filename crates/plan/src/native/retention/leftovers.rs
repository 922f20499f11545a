//! The record that a claim writes as it lets go.

use corbel_api::{
    Expiry, Incarnation, InventoryEntry, LeftAs, Leftover, Object, OnClaimDeletion, RecordPhase, ResourceId,
    RetainedClaimSpec, TypeRef, keys,
};
use serde_json::{Map, Value, json};

use super::{
    fates::{Fate, Parting, vanished},
    orphaning,
    record::{Record, address_of},
    volumes,
};
use crate::{
    action::Action,
    address::Address,
    facts::Halt,
    native::{
        children::{Child, Children},
        claim::Claim,
    },
};

/// The annotations by which a provider finds and treats a resource.
const PROVIDERS_ANNOTATIONS: [&str; 4] = [keys::EXTERNAL_NAME, keys::NAMED_IN, keys::PART_OF, keys::UNMANAGED];

/// The write that brings the claim's record up to date. It must be made before any child is let go.
pub(crate) fn list(
    claim: &Claim<'_>,
    children: &Children,
    fates: &[(&Child, Fate)],
    parting: Parting,
    consent: Option<&str>,
) -> Result<Option<Action>, Halt> {
    let record = claim.own_record();
    let mut items = record.map(|record| record.spec.resources.clone()).unwrap_or_default();
    if record.is_some_and(|record| record.spec.phase == RecordPhase::Returning && record.spec.until.is_none()) {
        let is_unused =
            |it: &&mut Leftover| it.stateful && it.expiry.is_none() && children.at(&address_of(it)).is_none();
        items.iter_mut().filter(is_unused).for_each(|item| item.expiry = Some(Expiry::Never));
    }
    for &(child, fate) in fates {
        let at = items.iter().position(|item| item.uid == child.object.uid());
        match (at, of_child(claim, child, fate, parting)?) {
            (Some(at), Some(item)) => items[at] = revised(&items[at], item, child),
            (Some(at), None) if !child.is_leaving() => drop(items.remove(at)),
            (None, Some(item)) => items.push(item),
            (_, None) => {}
        }
    }
    for entry in vanished(claim, children) {
        if !items.iter().any(|item| Some(&item.uid) == entry.uid.as_ref()) {
            items.extend(of_entry(claim, entry, parting)?);
        }
    }

    let Some(record) = record else {
        // Once all has been handed over, a successor may have ended the record already.
        let is_news = |item: &Leftover| children.at(&address_of(item)).is_none_or(|it| !it.object.is_released());
        let mut earlier = Record::find(claim.pass.records, [claim.owner.to_string(), claim.id.clone()]);
        // The claim's own record may have reached the cache since the pass began. It must conflict, not get a twin.
        earlier.retain(|record| record.spec.claim.uid != claim.pass.claim.uid());
        let is_free = |name: &String| earlier.iter().all(|record| record.object.name() != name);
        let name = RetainedClaimSpec::names_for(claim.pass.claim).find(is_free).unwrap_or_default();
        return Ok(items.iter().any(is_news).then(|| Record::create(&name, &spec(claim, items, parting), consent)));
    };
    let is_current = record.spec.claim.uid == claim.pass.claim.uid()
        && record.spec.phase == RecordPhase::Deleting
        && record.spec.resources == items;
    if !is_current {
        return Ok(Some(record.update(&spec(claim, items, parting))));
    }
    let lacks_consent = consent.is_some() && record.object.annotation(keys::MOVE_TO) != consent;
    Ok(lacks_consent.then(|| Action::annotate_aside(&record.object, keys::MOVE_TO, json!(consent))))
}

/// The write that starts the retention, once the claim has let go of everything.
pub(crate) fn close(claim: &Claim<'_>, record: &Record, parting: Parting) -> Action {
    let mut items = record.spec.resources.clone();
    // A provider takes the name away from a resource of which nothing is left.
    let is_gone = |item: &Leftover| item.is_of_kit() && item.state != LeftAs::Running && item.external_name.is_none();
    for item in items.iter_mut().filter(|item| is_gone(item)) {
        if claim.pass.facts.profile(&item.type_ref).kit == Some(OnClaimDeletion::WhenEmpty) {
            (item.state, item.stateful) = (LeftAs::Empty, false);
        }
    }
    items.retain(|item| !is_gone(item) || item.state == LeftAs::Empty);
    let mut left: Vec<Leftover> = Vec::new();
    for mut item in items.into_iter().rev() {
        let is_replaced = left.iter().any(|later| later.id() == item.id() && later.name == item.name);
        if is_replaced && item.state == LeftAs::Snapshot {
            item.expiry = Some(Expiry::Archived);
        }
        if !is_replaced || item.state == LeftAs::Snapshot {
            left.push(item);
        }
    }
    left.reverse();
    if !left.iter().any(|item| item.stateful && item.state != LeftAs::Inside) {
        left.retain(|item| item.state != LeftAs::Inside);
    }
    let mut spec = RetainedClaimSpec { phase: RecordPhase::Retained, ..spec(claim, left, parting) };
    // What was kept for data that never came to be need not wait.
    if !spec.resources.iter().any(|item| item.stateful || item.state == LeftAs::Empty) {
        spec.until = spec.until.map(|_| claim.pass.now);
    }
    record.update(&spec)
}

fn spec(claim: &Claim<'_>, resources: Vec<Leftover>, parting: Parting) -> RetainedClaimSpec {
    let was_proven = claim.own_record().is_some_and(|record| record.spec.named_after.is_some());
    let origin = claim.confirmed_origin().or((claim.is_proven || was_proven).then_some(&claim.origin));
    RetainedClaimSpec {
        history: claim.stored.claim_history.clone(),
        claim: Incarnation::of(claim.pass.claim),
        named_after: origin.filter(|origin| **origin != claim.owner).map(|it| it.key.to_string()),
        composition: claim.stored.composition.clone(),
        connection_secret: claim.spec.write_connection_secret_to_ref.as_ref().map(|secret| secret.name.clone()),
        claim_spec: claim.stored.accepted_spec.as_ref().map(|accepted| accepted.json.clone()),
        phase: RecordPhase::Deleting,
        since: claim.pass.now,
        until: matches!(parting, Parting::Retain | Parting::Discard).then(|| claim.retained_until()),
        purge: claim.own_record().is_some_and(|record| record.spec.purge),
        taken_by: None,
        earlier_marks: Default::default(),
        resources,
    }
}

fn of_child(claim: &Claim<'_>, child: &Child, fate: Fate, parting: Parting) -> Result<Option<Leftover>, Halt> {
    let is_kit = child.profile.kit.is_some();
    let outlives_deletion = !child.is_nested(claim) && orphaning::is_orphaning_for_good(&child.object);
    let is_beyond_us =
        child.object.is_deleting() && !is_kit && child.external_name().is_some() && !child.is_volume_claim();
    let state = match fate {
        Fate::Release | Fate::Keep => LeftAs::Running,
        _ if child.is_inside() && parting == Parting::Retain => LeftAs::Inside,
        _ if child.is_inside() => return Ok(None),
        _ if outlives_deletion => LeftAs::Running,
        Fate::Close => LeftAs::Closed,
        // Its namespace has deleted it while it was set to leave what it stands for.
        Fate::Delete if is_beyond_us && orphaning::is_orphaning(&child.object) => LeftAs::Running,
        Fate::Delete if !child.stateful || parting != Parting::Retain => return Ok(None),
        Fate::Delete if is_kit => LeftAs::Snapshot,
        Fate::Delete => LeftAs::Nested,
    };
    let recorded = || claim.recorded(&child.address)?.external_name.clone();
    let mut item = Leftover {
        depends_on: child.depends_on.clone(),
        external_name: child.external_name().or_else(recorded).filter(|_| !child.is_volume_claim()),
        expiry: (fate == Fate::Release && !matches!(parting, Parting::HandOver | Parting::Orphan) || outlives_deletion)
            .then_some(Expiry::Never),
        ..bare(&child.id, &child.address, child.object.uid(), state, child.stateful)
    };
    if is_kit {
        item.object = outline(&child.object);
    } else if child.stateful && state == LeftAs::Running {
        item.volumes = volume_names(claim, &item)?;
    }
    Ok(Some(item))
}

/// What a provider needs of one of Corbel's managed resources in order to act without it.
pub(super) fn outline(object: &Object) -> Map<String, Value> {
    let annotations = PROVIDERS_ANNOTATIONS.iter().filter_map(|key| Some((*key, object.annotation(key)?)));
    let location = object["status"]["location"].as_str().unwrap_or_default();
    let parts =
        [("annotations", annotations.collect()), ("spec", object["spec"].clone()), ("location", json!(location))];
    parts.into_iter().map(|(name, part)| (name.to_owned(), part)).collect()
}

/// What a provider has noted of a resource that it is deleting stands.
fn revised(stored: &Leftover, mut item: Leftover, child: &Child) -> Leftover {
    item.copy.clone_from(&stored.copy);
    item.depends_on.extend(stored.depends_on.iter().cloned());
    item.object.extend(stored.object.get("settings").map(|settings| ("settings".to_owned(), settings.clone())));
    if child.is_leaving() && item.is_of_kit() && item.state != LeftAs::Running {
        item.external_name.clone_from(&stored.external_name);
    }
    item
}

/// What is left of a child whose object is gone.
fn of_entry(claim: &Claim<'_>, entry: &InventoryEntry, parting: Parting) -> Result<Option<Leftover>, Halt> {
    let (Some(address), Some(uid)) = (Address::recorded_in(entry), &entry.uid) else { return Ok(None) };
    let facts = claim.pass.facts;
    let state = if facts.is_claim(&entry.type_ref) { LeftAs::Nested } else { LeftAs::Running };
    let mut item = bare(&entry.id(), &address, uid, state, entry.stateful);
    if entry.type_ref != TypeRef::volume_claim() {
        item.external_name.clone_from(&entry.external_name);
    }
    if entry.stateful && parting != Parting::Discard {
        item.volumes = volume_names(claim, &item)?;
    }
    let had_data = facts.profile(&entry.type_ref).kit.is_none() && entry.stateful && parting != Parting::Discard;
    Ok((had_data || item.external_name.is_some()).then_some(item))
}

fn volume_names(claim: &Claim<'_>, item: &Leftover) -> Result<Vec<String>, Halt> {
    Ok(volumes::kept_for(claim, &item.id(), &item.type_ref)?.iter().map(|volume| volume.name().to_owned()).collect())
}

fn bare(id: &ResourceId, address: &Address, uid: &str, state: LeftAs, stateful: bool) -> Leftover {
    Leftover {
        resource: id.name.clone(),
        key: id.key.clone(),
        type_ref: address.type_ref.clone(),
        namespace: address.key.namespace.clone(),
        name: address.key.name.clone(),
        uid: uid.to_owned(),
        state,
        stateful,
        depends_on: Default::default(),
        external_name: None,
        copy: None,
        volumes: Vec::new(),
        object: Map::new(),
        expiry: None,
        message: String::new(),
    }
}
