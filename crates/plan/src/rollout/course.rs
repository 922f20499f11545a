//! Where a rollout leads, and which revision that gives a claim.

use corbel_api::{Health, Phase, Reason, RolloutStatus};
use jiff::Timestamp;

/// The rollout after a composition's latest revision has changed from `previous` to `target`.
pub fn aim(stored: Option<RolloutStatus>, previous: &str, target: &str, now: Timestamp) -> RolloutStatus {
    let fresh = RolloutStatus {
        from: previous.to_owned(),
        to: target.to_owned(),
        superseded: Vec::new(),
        phase: Phase::Progressing,
        paused: false,
        wave: None,
        started_at: whole_second(now),
        soaking_since: None,
        wave_moved_at: None,
        in_flight: Vec::new(),
        excused: Vec::new(),
        total: 0,
        updated: 0,
        failed: 0,
        message: String::new(),
    };
    match stored.filter(|stored| stored.phase != Phase::Complete) {
        None => fresh,
        // Most claims never left this revision, and the others should not wait for waves to get back to it.
        Some(stored) if stored.from == target => {
            // The reverted revision is nothing for `undo` to go back to.
            RolloutStatus {
                from: stored.from,
                phase: Phase::Complete,
                message: format!("reverted {previous}"),
                ..fresh
            }
        }
        // What was broken before is judged as of the first attempt, so that a second one has to mend the first's harm.
        Some(RolloutStatus { from, to, mut superseded, started_at, excused, paused, .. }) => {
            superseded.push(to);
            superseded.retain(|revision| revision != target);
            RolloutStatus { from, superseded, started_at, excused, paused, ..fresh }
        }
    }
}

/// The revision that a claim which follows its composition is to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    /// This one.
    To(&'a str),
    /// This earlier one, unless [`super::danger_of_going_back`] objects.
    BackTo(&'a str),
}

/// `claim` is `NAMESPACE/NAME`, and `in_force` the revision that it is on, if any.
pub fn route<'a>(rollout: &'a RolloutStatus, claim: &str, in_force: Option<&'a str>) -> Route<'a> {
    match (rollout.phase, in_force) {
        (Phase::Complete, _) => Route::To(&rollout.to),
        (Phase::RollingBack | Phase::RolledBack, Some(revision)) if revision != rollout.from => {
            Route::BackTo(&rollout.from)
        }
        _ if rollout.in_flight.iter().any(|admission| admission.claim == claim) => Route::To(&rollout.to),
        _ => Route::To(in_force.unwrap_or(&rollout.from)),
    }
}

/// How a rollout shows on its composition: as progressing or failed, for as long as the spec is not in force.
pub fn health(rollout: &RolloutStatus) -> Health {
    let message = &rollout.message;
    match rollout.phase {
        Phase::Complete => Health::Ready,
        Phase::Halted => Health::stalled(Reason::RolloutHalted, message),
        Phase::RollingBack => Health::stalled(Reason::RollingBack, message),
        Phase::RolledBack => Health::stalled(Reason::RolledBack, message),
        _ if rollout.paused => Health::progressing(Reason::RolloutPaused, message),
        Phase::AwaitingPromotion => Health::progressing(Reason::AwaitingPromotion, message),
        Phase::Progressing | Phase::Soaking => Health::progressing(Reason::RollingOut, message),
    }
}

/// Conditions have their times in whole seconds.
pub(super) fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
