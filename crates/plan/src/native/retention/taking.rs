//! Taking a record, which stops its expiry.

use corbel_api::{Health, Incarnation, LeftAs, Object, Reason, RecordPhase, RetainedClaimSpec, keys, naming::ClaimRef};

use super::record::Record;
use crate::{facts::Halt, native::claim::Claim};

/// Halts to take the latest of `records` that offers data, or else anything that still runs or was empty.
pub(super) fn take_best<'a>(claim: &Claim<'_>, records: impl Iterator<Item = &'a Record>) -> Result<(), Halt> {
    let records: Vec<&Record> = records.filter(|record| record.spec.phase != RecordPhase::Expiring).collect();
    let has_data = |record: &&&Record| record.offered().any(|item| item.stateful && !claim.approves(&item.uid));
    let has_objects = |record: &&&Record| {
        !record.is_taken_by(claim.pass.claim)
            && record.offered().any(|item| matches!(item.state, LeftAs::Running | LeftAs::Empty))
    };
    records.iter().find(has_data).or(records.iter().find(has_objects)).map_or(Ok(()), |record| take(claim, record))
}

fn take(claim: &Claim<'_>, record: &Record) -> Result<(), Halt> {
    let (spec, earlier) = (&record.spec, record.spec.claim.claim_ref());
    if earlier.key.namespace != claim.owner.key.namespace {
        require_consent(claim, &record.object, &earlier)?;
    }
    match (spec.phase, &spec.taken_by) {
        (RecordPhase::Deleting, _) if earlier != claim.owner => {
            Err(Halt::Retry(Health::progressing(Reason::Waiting, format!("waiting for {} to let go", earlier.key))))
        }
        (RecordPhase::Returning, Some(taker)) => {
            let message = format!("the resources of {} are going to {}", earlier.key, taker.claim_ref().key);
            Err(Halt::Retry(Health::stalled(Reason::AlreadyMoved, message)))
        }
        _ => {
            let taken_by = Some(Incarnation::of(claim.pass.claim));
            let spec = RetainedClaimSpec { phase: RecordPhase::Returning, taken_by, ..spec.clone() };
            claim.first([record.update(&spec)], &format!("taking over what {} left", earlier.key))
        }
    }
}

/// `holder` is the claim `earlier`, or its record.
pub(super) fn require_consent(claim: &Claim<'_>, holder: &Object, earlier: &ClaimRef) -> Result<(), Halt> {
    let own_key = claim.owner.key.to_string();
    if holder.annotation(keys::MOVE_TO) == Some(&own_key) {
        return Ok(());
    }
    let message = format!(
        "the resources are those of {}, and its namespace has not agreed to the move: {holder:?} needs the annotation \
         {}={own_key}",
        earlier.key,
        keys::MOVE_TO,
    );
    Err(Halt::Retry(Health::stalled(Reason::MoveNotAllowed, message)))
}
