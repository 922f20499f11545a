//! What passes hand on to one another. None of it is needed for safety after a restart.

use std::time::Duration;

use corbel_api::Object;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    dynamic::Written,
    error::Result,
    managed::{CREATE_PENDING, FINALIZER},
    password::Keyring,
};

#[derive(Clone, Default)]
pub(crate) struct Memory {
    pub(crate) uid: String,
    /// As of the last pass that got an answer.
    pub(super) annotations: Value,
    /// When a create was accepted. Reads may not show it yet.
    pub(super) created: Option<Instant>,
    /// When a create was sent whose answer is unknown.
    pub(super) perhaps_created: Option<Instant>,
    /// What a write has returned that could not be stored yet.
    pub(super) outcome: Option<Written>,
    /// The state of a deleted object, whose namespace may take no Secret any more.
    pub(super) unstored_state: Option<String>,
    pub(super) last_write: Option<Write>,
    /// An update, and how often it has been accepted without removing any difference.
    pub(super) futile: Option<(String, u32)>,
    /// The generation at which nothing differed. A difference at that generation is drift.
    pub(super) in_sync_at: Option<i64>,
    /// The fingerprint of the config, and the claim. Both bear on the resource without changing the generation.
    pub(super) inputs: Option<(String, Option<String>)>,
    /// How the last pass ended, if there was one in this process.
    pub(super) last_pass: Option<Ending>,
    /// Whether its polls have been moved away from those of the other objects.
    pub(super) is_spread: bool,
    pub(super) busy_since: Option<Instant>,
    pub(super) unreachable_since: Option<Instant>,
    /// Brings back the same password if both Secrets are deleted.
    pub(super) keyring: Option<Keyring>,
}

/// What a pass leaves to the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// Only a poll.
    Done,
    /// The change that brought it, which it could not carry out.
    Unfinished,
    /// Its poll, whose turn is the timer that runs.
    AwaitsTurn,
}

/// A write to the external system, and its answer.
#[derive(Clone)]
pub(super) struct Write {
    pub(super) what: String,
    pub(super) at: Instant,
    pub(super) result: Result<()>,
}

impl Memory {
    /// Picks up where an earlier process may have stopped.
    pub(crate) fn of(object: &Object) -> Self {
        let unseen = object.has_finalizer(FINALIZER) && object["status"]["externalName"].is_null();
        let may_have_created =
            unseen && object.condition("Stalled").is_none() || object.annotation(CREATE_PENDING).is_some();
        Self {
            uid: object.uid().to_owned(),
            annotations: object["metadata"]["annotations"].clone(),
            perhaps_created: may_have_created.then(Instant::now),
            in_sync_at: (is_ready(object) && object["status"]["differences"].is_null()).then(|| object.generation()),
            ..Self::default()
        }
    }

    /// Whether a write has returned something that only this process knows.
    pub(crate) fn has_unstored(&self) -> bool {
        self.outcome.is_some() || self.unstored_state.is_some()
    }
}

/// Whether the stored status says Ready about the current spec.
pub(super) fn is_ready(object: &Object) -> bool {
    object["status"]["observedGeneration"] == object.generation()
        && object.condition("Ready").is_some_and(|ready| ready["status"] == "True")
}

pub(super) fn is_within(when: Option<Instant>, period: Duration) -> bool {
    when.is_some_and(|when| when.elapsed() < period)
}
