//! Where a rollout leads, and which revision that gives a claim.

use corbel_api::{Health, Phase, Reason, RolloutStatus};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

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

/// What a composition must have outside its status for a restore not to finish `rollout`. It changes rarely.
pub fn memo(composition: &str, rollout: &RolloutStatus) -> Option<String> {
    let RolloutStatus { from, to, superseded, started_at, .. } = rollout;
    let (phase, message) = match rollout.phase {
        Phase::Complete => return None,
        Phase::Halted | Phase::RollingBack | Phase::RolledBack => (rollout.phase, rollout.message.as_str()),
        _ => (Phase::Progressing, ""),
    };
    let kept = json!({"from": from, "to": to, "superseded": superseded, "startedAt": started_at, "phase": phase, "message": message});
    // The name keeps a copy of the composition from taking the rollout for its own.
    Some(json!({composition: kept}).to_string())
}

/// The rollout that a [`memo`] tells of. It is paused, since its claims may not have been restored yet.
pub fn recall(composition: &str, memo: &str) -> Option<RolloutStatus> {
    let rollout = RolloutStatus::deserialize(&memo.parse::<Value>().ok()?[composition]).ok()?;
    Some(RolloutStatus { paused: matches!(rollout.phase, Phase::Progressing | Phase::Halted), ..rollout })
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
        Phase::AwaitingApproval => Health::stalled(Reason::ErasureHeld, message),
        _ if rollout.paused => Health::progressing(Reason::RolloutPaused, message),
        Phase::AwaitingPromotion => Health::progressing(Reason::AwaitingPromotion, message),
        Phase::Progressing | Phase::Soaking => Health::progressing(Reason::RollingOut, message),
    }
}

/// Conditions have their times in whole seconds.
pub(super) fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
