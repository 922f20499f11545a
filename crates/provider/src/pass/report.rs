//! The end of a pass: its status, and when the next one is.

use std::time::Duration;

use corbel_api::{Health, Reason};
use corbel_runtime::Next;
use tokio::time::Instant;

use super::{Outcome, Pass};
use crate::{
    error::{Error, Result},
    provider::Provider,
};

const FASTEST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_BUSY_POLL: Duration = Duration::from_secs(15);
const WAY_OUT: &str = "to give up and leave the resource running, set spec.deletionPolicy to Orphan";

impl<P: Provider> Pass<'_, P> {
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
        self.controller.write_status(&self.object, &mut self.status, &health).await.map_or(Next::Backoff, |_| next)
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
                Next::After(jittered(poll * self.about.poll_every).min(due))
            }
            Health::Progressing { reason, .. } if *reason != Reason::WaitingForClaim => {
                self.memory.busy_since = Some(busy_since);
                Next::After((busy_since.elapsed() / 3).max(FASTEST_POLL).min(SLOWEST_BUSY_POLL).min(poll))
            }
            Health::Progressing { .. } | Health::Stalled { .. } => Next::After(jittered(poll)),
        }
    }
}
