//! The end of a pass: its status, and when the next one is.

use std::time::Duration;

use corbel_api::{Health, Reason};
use corbel_runtime::Next;
use tokio::time::Instant;

use super::{Outcome, Pass, memory::Ending};
use crate::{
    error::{Error, Result},
    polls,
    provider::Provider,
};

const FASTEST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_BUSY_POLL: Duration = Duration::from_secs(15);
const WAY_OUT: &str = "to give up and leave the resource running, set spec.deletionPolicy to Orphan";

impl<P: Provider> Pass<'_, P> {
    pub(super) async fn conclude(mut self, outcome: Result<Outcome>) -> Next {
        let (is_prompted, awaits_turn) = (self.is_prompted(), matches!(outcome, Ok(Outcome::Deferred(_))));
        let next = self.report(outcome).await;
        self.memory.last_pass = Some(match next {
            _ if awaits_turn => Ending::AwaitsTurn,
            Next::Backoff if is_prompted => Ending::Unfinished,
            _ => Ending::Done,
        });
        next
    }

    async fn report(&mut self, outcome: Result<Outcome>) -> Next {
        if !matches!(outcome, Ok(Outcome::Unreachable | Outcome::Deferred(_))) {
            self.memory.annotations = self.object["metadata"]["annotations"].clone();
        }
        let health = match outcome {
            Ok(Outcome::Report(health)) => health,
            Ok(Outcome::Finished) => return Next::After(Duration::ZERO),
            Ok(Outcome::Unreachable) => return Next::Backoff,
            Ok(Outcome::Deferred(wait)) => return Next::After(wait),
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
        let busy_since = self.memory.busy_since.take().unwrap_or_else(Instant::now);
        match health {
            Health::Paused => Next::Idle,
            Health::Retrying { .. } => Next::Backoff,
            Health::Ready => {
                let due = self.rotation_due_in.map_or(Duration::MAX, |due| due.max(FASTEST_POLL));
                let was_spread = std::mem::replace(&mut self.memory.is_spread, true);
                let lined_up = if was_spread { 0 } else { self.controller.objects.size() };
                Next::After(polls::delay(poll * self.about.poll_every, lined_up).min(due))
            }
            Health::Progressing { reason, .. } if *reason != Reason::WaitingForClaim => {
                self.memory.busy_since = Some(busy_since);
                Next::After((busy_since.elapsed() / 3).max(FASTEST_POLL).min(SLOWEST_BUSY_POLL).min(poll))
            }
            Health::Progressing { .. } | Health::Stalled { .. } => Next::After(polls::delay(poll, 0)),
        }
    }
}
