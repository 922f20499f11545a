//! Getting back what a record lists, and ending the record.

use std::collections::BTreeSet;

use corbel_api::{
    Expiry, Health, LeftAs, Leftover, PendingChange, Reason, RecordPhase, RetainedClaimSpec, keys,
    naming::{self, ClaimRef},
};
use serde_json::json;

use super::{
    moves,
    record::{Record, address_of},
    seed,
    taking::take_best,
};
use crate::{
    action::{Action, Write},
    address::Address,
    facts::Halt,
    native::{
        children::{Children, present_name},
        claim::Claim,
        render::Desired,
    },
    secrets::CONNECTION_SECRET,
};

/// The most snapshots that a claim's status names.
const SNAPSHOT_LIMIT: usize = 10;

/// Brings what is due to a living claim under its mark. It halts with the writes for that until all are made.
pub(crate) fn collect(claim: &Claim<'_>, children: &Children) -> Result<(), Halt> {
    let Some(record) = &claim.records.taken else {
        // A claim that has handed over, and whose successor is gone, takes its own record back.
        let own = claim.written_record().filter(|record| !record.is_taken_by(claim.pass.claim));
        take_best(claim, own.into_iter())?;
        return match claim.pending_move() {
            Some(source) => moves::ask_for(claim, children, &source),
            None if claim.starts_empty() || has_store(claim, children) => Ok(()),
            None => take_best(claim, claim.records.others.iter().filter(|record| record.stems_from(&claim.owner))),
        };
    };
    if claim.starts_empty() && claim.spec.moved_from.is_none() && !has_store(claim, children) {
        return claim.first([give_back(claim, record)], "leaving what an earlier claim left");
    }
    relabel(claim, record, children)?;
    moves::prepare(claim, record)
}

/// Whether the claim has had data of its own since it was created.
pub(crate) fn has_store(claim: &Claim<'_>, children: &Children) -> bool {
    children.all.iter().any(|child| child.stateful && !child.object.is_released() && child.is_provisioned())
        || claim.stored.resources.iter().any(|entry| entry.stateful && entry.external_name.is_some())
}

/// The record's time stood still while it was taken, so it gets at least as long again as the claim asks for.
pub(crate) fn give_back(claim: &Claim<'_>, record: &Record) -> Action {
    let until = record.spec.until.map(|until| until.max(claim.retained_until()));
    record.update(&RetainedClaimSpec { phase: RecordPhase::Retained, until, ..record.spec.clone() })
}

fn relabel(claim: &Claim<'_>, record: &Record, children: &Children) -> Result<(), Halt> {
    let is_to_find = |item: &&Leftover| {
        item.state == LeftAs::Running
            && !record.is_elsewhere(item, &claim.owner)
            && children.at(&address_of(item)).is_none()
    };
    let items: Vec<&Leftover> = record.offered().filter(is_to_find).collect();
    let objects = claim.pass.facts.require_all_live(items.iter().map(|item| address_of(item)))?;
    let marks = json!({"metadata": {
        "labels": {keys::CLAIM_ID: claim.id, keys::CLAIM_NAME: naming::label_value(&claim.owner.key.name)},
        "annotations": {keys::CLAIM: claim.owner.to_string()},
    }});
    let relabelled = items.iter().zip(objects).filter_map(|(item, object)| {
        let object = object.filter(|it| record.has_left(item, it) && it.label(keys::CLAIM_ID) != Some(&claim.id))?;
        Some(Action::new(item.id(), &address_of(item), Write::Adopt(object.clone(), marks.clone())))
    });
    claim.first(relabelled, "taking resources over")
}

/// Halts unless the composition has a place for all the data that is the claim's.
pub(crate) fn refuse_a_second_store(
    claim: &Claim<'_>,
    children: &Children,
    resources: &[Desired<'_>],
) -> Result<(), Halt> {
    if claim.starts_empty() {
        return Ok(());
    }
    let Some(record) = &claim.records.taken else { return refuse_a_silent_rename(claim, children, resources) };
    let is_wanted = |item: &Leftover| {
        let (address, name) = (record.address_for(item, &claim.owner), present_name(claim, &item.resource));
        children.at(&address).is_some()
            || resources.iter().any(|desired| match &desired.address {
                Some(wanted) => *wanted == address,
                None => desired.resource.id.name == name,
            })
    };
    let mut stores = record.offered().filter(|item| item.stateful && item.state != LeftAs::Inside);
    let Some(item) = stores.find(|item| !is_wanted(item) && !claim.approves(&item.uid)) else { return Ok(()) };
    let earlier = record.spec.composition.as_ref().filter(|name| *name != claim.pass.composition);
    let mend = match earlier {
        Some(name) => format!("set spec.compositionRef.name to {name}"),
        None => format!("give the claim the spec under which it had the resource {}", item.id()),
    };
    let way_on = if record.offered().any(|item| item.stateful && is_wanted(item)) {
        format!("{}={}", keys::APPROVE_DELETION, item.uid)
    } else {
        format!("{}=true", keys::START_EMPTY)
    };
    let message = format!(
        "{} left {item}, which this claim would not use. To get it back, {mend}; to go on without it, annotate the \
         claim with {way_on}",
        record.spec.claim.claim_ref().key,
    );
    Err(Halt::stalled(Reason::LeftBehind, message))
}

/// A new claim that writes the Secret of a deleted one has most likely been renamed.
fn refuse_a_silent_rename(claim: &Claim<'_>, children: &Children, resources: &[Desired<'_>]) -> Result<(), Halt> {
    let Some(secret) = &claim.spec.write_connection_secret_to_ref else { return Ok(()) };
    let has_published = children.all.iter().any(|it| it.id.name == CONNECTION_SECRET && !it.object.is_released())
        || claim.stored.resources.iter().any(|entry| entry.resource == CONNECTION_SECRET && entry.uid.is_some());
    if has_published || claim.spec.moved_from.is_some() || claim.spec.adopt.is_some() {
        return Ok(());
    }
    let records = Record::find(claim.pass.records, [RetainedClaimSpec::secret_term(&claim.owner, &secret.name)]);
    let is_predecessor = |record: &&Record| {
        matches!(record.spec.phase, RecordPhase::Deleting | RecordPhase::Retained)
            && record.offers_data()
            && record.spec.claim.claim_ref() != claim.owner
    };
    let Some(record) = records.iter().find(is_predecessor) else { return Ok(()) };
    let mut stores = resources.iter().filter(|desired| desired.stateful);
    if stores.clone().any(|desired| desired.filling(claim).is_some()) {
        return Ok(());
    }
    // Until the stores have rendered, they may yet turn out to be copies. They cannot be created meanwhile.
    if stores.all(|desired| desired.rendered().is_none()) {
        return Ok(());
    }
    let name = &record.spec.claim.name;
    let message = format!(
        "the Secret {} was that of the claim {name}, whose data is retained. If this claim is that one renamed, set \
         spec.movedFrom.name to {name}; if it is to start empty, annotate it with {}=true",
        secret.name,
        keys::START_EMPTY,
    );
    Err(Halt::Retry(Health::stalled(Reason::LeftBehind, message)))
}

/// The writes that end the taken record of a claim which is Ready. What the claim has no use for stays in it.
pub(crate) fn conclude(claim: &Claim<'_>, record: &Record, own: &BTreeSet<&Address>) -> Result<(), Halt> {
    let is_back = |item: &Leftover| item.is_offered() && own.contains(&record.address_for(item, &claim.owner));
    moves::evict(claim, record, |item| !item.stateful || is_back(item))?;
    claim.first(seed::discard(claim.pass.facts, record)?, "tidying up")?;

    let mut spec = record.spec.clone();
    spec.resources.retain_mut(|item| match item.state {
        LeftAs::Snapshot | LeftAs::Running if is_back(item) && item.copy.is_some() => {
            (item.state, item.expiry) = (LeftAs::Snapshot, Some(Expiry::Archived));
            true
        }
        LeftAs::Running => !is_back(item) && (item.stateful || item.external_name.is_some()),
        LeftAs::Inside => false,
        _ => !is_back(item),
    });
    spec.phase =
        if spec.resources.iter().any(Leftover::is_offered) { RecordPhase::Retained } else { RecordPhase::Ended };
    spec.until = spec.until.map(|until| until.max(claim.retained_until()));
    claim.first([record.update(&spec)], "tidying up")
}

/// Says so if the annotation that has done its work would keep a revert from bringing the data back.
pub(crate) fn reminder(claim: &Claim<'_>, children: &Children) -> Option<PendingChange> {
    (claim.starts_empty() && has_store(claim, children)).then(|| PendingChange {
        resource: None,
        field: format!("metadata.annotations.[{}]", keys::START_EMPTY),
        value: "false".to_owned(),
        until: "an edit, without which the claim starts empty again whenever it is deleted and applied".to_owned(),
    })
}

/// The snapshots that earlier claims of this name have left, the latest first.
pub(crate) fn earlier_snapshots(claim: &Claim<'_>) -> Vec<String> {
    let is_own = |earlier: ClaimRef| earlier.key.namespace == claim.owner.key.namespace;
    let records = claim.records.others.iter().filter(|record| is_own(record.spec.claim.claim_ref()));
    let items = records.flat_map(|record| record.spec.resources.iter().rev());
    let snapshots = items.filter(|item| item.state == LeftAs::Snapshot).filter_map(|item| item.copy.clone());
    snapshots.take(SNAPSHOT_LIMIT).collect()
}
