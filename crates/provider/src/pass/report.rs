//! The end of a pass: its status, and when the next one is.

use std::time::Duration;

use corbel_api::{CommonStatus, Health, Object, Reason};
use corbel_runtime::{Next, Severity};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Outcome, Pass};
use crate::{Error, Kind, Result, controller::Controller, managed::Status};

const FASTEST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_BUSY_POLL: Duration = Duration::from_secs(15);
const WAY_OUT: &str = "to give up and leave the resource running, set spec.deletionPolicy to Orphan";

impl<K: Kind> Pass<'_, K> {
    pub(super) async fn report(mut self, outcome: Result<Outcome>) -> Next {
        if !matches!(outcome, Ok(Outcome::Unreachable)) {
            self.memory.annotations = self.object["metadata"]["annotations"].clone();
        }
        let health = match outcome {
            Ok(Outcome::Report(health)) => health,
            Ok(Outcome::Finished) => return Next::After(Duration::ZERO),
            Ok(Outcome::Unreachable) => return Next::Backoff,
            Err(error) if *error.reason() == Reason::Outdated => return Next::Backoff,
            Err(error @ (Error::Retry { .. } | Error::Stop { .. })) if self.is_due_for_deletion() => {
                Health::from(error).map_message(|message| format!("{}; {WAY_OUT}", message.trim_end_matches('.')))
            }
            Err(error) => error.into(),
        };
        let hide =
            |message: &str| self.hidden.iter().fold(message.to_owned(), |text, value| text.replace(value, "***"));
        let health = health.map_message(hide);
        let next = self.next(&health);
        write(self.controller, &self.object, self.status, &health).await.map_or(Next::Backoff, |()| next)
    }

    fn next(&mut self, health: &Health) -> Next {
        let poll = self.controller.shared.options.poll_interval;
        // Jitter spreads the objects that a restart has lined up.
        let jittered = |delay: Duration| delay.mul_f64(rand::random_range(1.0..1.1));
        let busy_since = self.memory.busy_since.take().unwrap_or_else(Instant::now);
        match health {
            Health::Paused => Next::Idle,
            Health::Retrying { .. } => Next::Backoff,
            Health::Ready => {
                let due = self.rotation_due_in.map_or(Duration::MAX, |due| due.max(FASTEST_POLL));
                Next::After(jittered(poll * K::POLL_EVERY).min(due))
            }
            Health::Progressing { reason, .. } if *reason != Reason::WaitingForClaim => {
                self.memory.busy_since = Some(busy_since);
                Next::After((busy_since.elapsed() / 3).max(FASTEST_POLL).min(SLOWEST_BUSY_POLL).min(poll))
            }
            Health::Progressing { .. } | Health::Stalled { .. } => Next::After(jittered(poll)),
        }
    }
}

pub(super) async fn write<K: Kind>(
    controller: &Controller<K>,
    object: &Object,
    mut status: Status<Value>,
    health: &Health,
) -> Result<()> {
    status.common = CommonStatus::derive(object, health, Timestamp::now());
    let written = controller.objects.set_status(object, json!(status)).await.inspect_err(|error| {
        if matches!(error, corbel_runtime::Error::Invalid(_) | corbel_runtime::Error::Forbidden(_)) {
            tracing::warn!(?object, %error, "the status was refused");
        }
    })?;
    let complaint = |object: &Object| object.condition("Stalled").map(|stalled| stalled["message"].clone());
    if complaint(&written).is_some_and(|new| Some(new) != complaint(object)) {
        let (reason, message) = (health.reason().as_str(), health.message());
        controller.shared.runtime.event(object, Severity::Warning, reason, message).await;
    }
    Ok(())
}
