//! The end of a retention: what a record lists is deleted, in reverse order of its dependencies.
//!
//! The record turns `Expiring` before anything is deleted, and a claim takes it before anything is reopened. Both
//! writes name the record's version, so only one of them happens.

use corbel_api::{Expiry, Health, Incarnation, LeftAs, Leftover, Object, RecordPhase, keys};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    leftovers, orphaning,
    record::{Record, address_of},
    seed, volumes,
};
use crate::{
    action::Action,
    address::Address,
    facts::{Facts, Halt, Need},
    native::pass::RecordLookup,
    readiness::deletion_health,
    secrets::SEED_SECRET,
};

/// No watch tells of a claim or object that a record waits for.
const RECHECK: SignedDuration = SignedDuration::from_secs(60);

/// The next step for one record.
#[derive(Debug, Default)]
pub struct Expiration {
    /// Writes to make one after the other, before asking again.
    pub actions: Vec<Action>,
    /// Whether an object is being deleted, and should be looked at again soon.
    pub is_waiting: bool,
    /// When to ask again if nothing changes.
    pub next: Option<Timestamp>,
}

/// Plans the next step for `record`, or says what must be known first. Every need is a [`Need::Live`].
pub fn expire(
    record: &Object,
    records: RecordLookup<'_>,
    facts: &Facts,
    now: Timestamp,
) -> Result<Expiration, Vec<Need>> {
    let Some(record) = Record::read(record.clone()) else { return Ok(Expiration::default()) };
    match step(&record, records, facts, now) {
        Ok(step) => Ok(step),
        Err(Halt::Needs(needs)) => Err(needs),
        Err(_) => Ok(Expiration { is_waiting: true, ..Expiration::default() }),
    }
}

fn step(record: &Record, records: RecordLookup<'_>, facts: &Facts, now: Timestamp) -> Result<Expiration, Halt> {
    let mut spec = record.spec.clone();
    let later = |next| Ok(Expiration { next, ..Expiration::default() });
    match spec.phase {
        RecordPhase::Deleting | RecordPhase::Returning => {
            let holder = spec.taken_by.as_ref().filter(|_| spec.phase == RecordPhase::Returning).unwrap_or(&spec.claim);
            if exists(facts, holder)? {
                return later(now.checked_add(RECHECK).ok());
            }
            // Its finalizer was removed by force, so nobody knows what state its resources are in.
            (spec.phase, spec.until) = (RecordPhase::Retained, None);
        }
        RecordPhase::Retained if !spec.purge && spec.until.is_none_or(|until| until > now) => return later(spec.until),
        RecordPhase::Ended if !spec.purge => return later(None),
        RecordPhase::Retained | RecordPhase::Ended => spec.phase = RecordPhase::Expiring,
        RecordPhase::Expiring => return dispose(record, records, facts),
    }
    Ok(Expiration { actions: vec![record.update(&spec)], ..Expiration::default() })
}

/// A restore from a backup gives a claim another UID, so its name decides.
fn exists(facts: &Facts, claim: &Incarnation) -> Result<bool, Halt> {
    Ok(facts.require_live(Address { type_ref: claim.type_ref.clone(), key: claim.claim_ref().key })?.is_some())
}

/// What comes next for one item.
enum Turn {
    /// It leaves the record.
    Done,
    /// Its entry is to say this.
    Note(Option<Expiry>, String),
    /// Its object is about to be deleted, and this is all that will be known of it.
    Begin(Box<Leftover>),
    /// Its object is being deleted, and says this.
    Wait(String),
    /// These writes come first.
    Write(Vec<Action>),
}

fn dispose(record: &Record, records: RecordLookup<'_>, facts: &Facts) -> Result<Expiration, Halt> {
    let mut others = Record::find(records, record.spec.claims().map(|claim| claim.to_string()));
    others.retain(|other| other.object.name() != record.object.name() && other.spec.phase != RecordPhase::Expiring);
    let (mut spec, mut step) = (record.spec.clone(), Expiration::default());
    let all = std::mem::take(&mut spec.resources);
    let is_awaited = |item: &Leftover| {
        let mut dependents = all.iter().filter(|other| other.resource != item.resource);
        dependents.any(|other| other.depends_on.contains(&item.resource) && other.state != LeftAs::Inside)
    };
    // Objects of different revisions can depend on each other. Then no order is right, but one is needed.
    let is_circle = all.iter().all(is_awaited);
    for item in &all {
        let turn = if is_awaited(item) && !is_circle { None } else { Some(turn(record, &others, facts, item)?) };
        let mut entry = item.clone();
        match turn {
            Some(Turn::Done) => continue,
            Some(Turn::Note(expiry, message)) => {
                // A purge forgets only what whoever asked for it could know to be beyond Corbel.
                spec.purge &= expiry != Some(Expiry::Impossible);
                (entry.expiry, entry.message) = (expiry, message);
            }
            Some(Turn::Begin(begun)) => entry = *begun,
            Some(Turn::Wait(message)) => (step.is_waiting, entry.message) = (true, message),
            Some(Turn::Write(writes)) => step.actions.extend(writes),
            None => {}
        }
        spec.resources.push(entry);
    }
    let is_with_provider = spec.resources.iter().any(|item| item.expiry == Some(Expiry::Due));
    let is_at_rest = step.actions.is_empty() && !step.is_waiting && !is_with_provider && spec == record.spec;
    if is_at_rest || spec.resources.is_empty() {
        spec.phase = RecordPhase::Ended;
    }
    step.actions.extend((spec != record.spec).then(|| record.update(&spec)));
    Ok(step)
}

fn turn(record: &Record, others: &[Record], facts: &Facts, item: &Leftover) -> Result<Turn, Halt> {
    let (purges, address) = (record.spec.purge, address_of(item));
    let as_it_is = || Turn::Note(item.expiry, item.message.clone());
    let is_in_later_record = |other: &Record| {
        other.offered().any(|its| {
            matches!(its.state, LeftAs::Running | LeftAs::Closed) && its.copy.is_none() && address_of(its) == address
        })
    };
    let is_shared = item.copy.is_none() && item.volumes.is_empty() && others.iter().any(is_in_later_record);
    Ok(match (item.expiry, item.state) {
        (_, LeftAs::Empty | LeftAs::Inside | LeftAs::Nested) => Turn::Done,
        _ if is_shared => Turn::Done,
        (Some(Expiry::Due), _) => as_it_is(),
        (Some(Expiry::Impossible), _) if purges => Turn::Done,
        (Some(Expiry::Impossible | Expiry::Never | Expiry::Archived), _) if !purges => as_it_is(),
        (_, LeftAs::Snapshot) if !purges => Turn::Note(Some(Expiry::Archived), String::new()),
        (_, LeftAs::Snapshot | LeftAs::Closed) => Turn::Note(Some(Expiry::Due), String::new()),
        (_, LeftAs::Running) => running(record, facts, item)?,
    })
}

fn running(record: &Record, facts: &Facts, item: &Leftover) -> Result<Turn, Halt> {
    if let Some(write) = seed::discard(facts, record)?.filter(|_| item.resource == SEED_SECRET) {
        return Ok(Turn::Write(vec![write]));
    }
    let found = facts.require_live(address_of(item))?;
    let has_begun = item.expiry == Some(Expiry::Deleting);
    // A later claim may have made it again, and left it to this record.
    let is_left_anew = |it: &Object| !item.stateful && it.is_released() && record.has_mark(it.label(keys::CLAIM_ID));
    if let Some(object) = found.filter(|object| object.uid() != item.uid && is_left_anew(object)) {
        return Ok(Turn::Begin(beginning(item, object).into()));
    }
    if let Some(object) = found.filter(|object| object.uid() == item.uid) {
        // A nested claim stops being released one write before it is deleted.
        let is_ownerless = object.owner_references().iter().all(|owner| owner["controller"] != true);
        let is_halfway = has_begun && is_ownerless && record.has_mark(object.label(keys::CLAIM_ID));
        return Ok(match object.is_deleting() {
            true => Turn::Wait(cause(&deletion_health(object))),
            false if !record.has_left(item, object) && !is_halfway => Turn::Done,
            false if !has_begun => Turn::Begin(beginning(item, object).into()),
            false => Turn::Write(delete(record, item, object)),
        });
    }

    let (mut writes, mut users) = (Vec::new(), Vec::new());
    for name in &item.volumes {
        let volume = facts.require_live(Address::cluster_scoped("v1", "PersistentVolume", name))?;
        let Some(volume) = volume.filter(|it| record.has_mark(it.label(keys::KEPT_FOR))) else { continue };
        match volumes::user(facts, volume)? {
            Some(_) if found.is_some() => {}
            Some(user) => users.push(user.name()),
            None => writes.push(volumes::let_go(volume)),
        }
    }
    let impossible = |why: String| Turn::Note(Some(Expiry::Impossible), why);
    Ok(match &item.external_name {
        _ if !writes.is_empty() => Turn::Write(writes),
        _ if !users.is_empty() => impossible(format!("PersistentVolumeClaims still use it: {}", users.join(", "))),
        // A later claim has made the object again.
        _ if found.is_some() => Turn::Done,
        _ if item.is_of_kit() => Turn::Note(Some(Expiry::Due), String::new()),
        Some(name) if !has_begun => impossible(format!("its object is gone, so Corbel cannot delete {name}")),
        _ => Turn::Done,
    })
}

/// A released object lives on, so its provider may have created its resource since it was recorded.
fn beginning(item: &Leftover, object: &Object) -> Leftover {
    let mut item = Leftover { uid: object.uid().to_owned(), expiry: Some(Expiry::Deleting), ..item.clone() };
    item.message.clear();
    if item.is_of_kit() {
        item.object.extend(leftovers::outline(object));
        let name = object["status"]["externalName"].as_str().or(object.annotation(keys::EXTERNAL_NAME));
        item.external_name = name.map(str::to_owned).or(item.external_name);
    }
    item
}

/// The writes that delete a released object. One of Corbel's stays released: its provider then acts on the record.
fn delete(record: &Record, item: &Leftover, object: &Object) -> Vec<Action> {
    let mut patch = orphaning::undo_patch(object).into();
    // A nested claim that is still released would orphan its data.
    if object.has_finalizer(keys::CLAIM_FINALIZER) && !item.is_of_kit() {
        let annotations = json!({keys::RELEASED: null, keys::RETAIN_FOR: record.spec.purge.then_some("0s")});
        patch = json!({"metadata": {"annotations": annotations}});
    }
    let first = (patch != json!({})).then(|| Action::patch_aside(object, patch));
    first.into_iter().chain([Action::delete_aside(object)]).collect()
}

fn cause(health: &Health) -> String {
    if matches!(health, Health::Progressing { .. }) { String::new() } else { health.message().to_owned() }
}
