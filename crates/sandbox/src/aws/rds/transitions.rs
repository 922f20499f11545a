//! Busy states, and what happens when they end.

use std::time::{Duration, Instant};

use tokio::task::JoinHandle;

use super::Kind::Cluster;
use super::{Key, Rds};
use crate::aws::control::Ailment;
use crate::aws::params::Params;
use crate::aws::refusal::Answer;

/// Minutes on AWS. Long enough here that a controller meets each state.
const DURATION: Duration = Duration::from_secs(1);

pub(super) enum Ending {
    Nothing,
    PendingChanges,
    Reboot,
    Removal,
}

/// A busy state, which lasts until its time is up and its work is done.
pub(super) struct Transition {
    pub(super) status: &'static str,
    pub(super) sets_password: bool,
    until: Instant,
    /// Real work on a server.
    work: Option<JoinHandle<anyhow::Result<()>>>,
    /// Another resource that must not be in its first busy state any more.
    after: Option<Key>,
    ending: Ending,
}

impl Transition {
    pub(super) fn new(status: &'static str) -> Self {
        Self {
            status,
            sets_password: false,
            until: Instant::now() + DURATION,
            work: None,
            after: None,
            ending: Ending::Nothing,
        }
    }

    /// Starts `work` once the earlier work has succeeded.
    pub(super) fn doing(mut self, work: impl Future<Output = anyhow::Result<()>> + Send + 'static) -> Self {
        let earlier = self.work.take();
        self.work = Some(tokio::spawn(async move {
            if let Some(earlier) = earlier {
                earlier.await??;
            }
            work.await
        }));
        self
    }

    pub(super) fn after(self, other: Key) -> Self {
        Self { after: Some(other), ..self }
    }

    pub(super) fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    /// Ends by making the queued changes.
    pub(super) fn applying(self, pending: &Params) -> Self {
        let status = if pending.has("EngineVersion") { "upgrading" } else { "modifying" };
        Self { status, ending: Ending::PendingChanges, ..self }
    }
}

impl Rds {
    /// Ends the busy states that are due.
    pub(in crate::aws) async fn advance(&mut self) {
        let busy = self.records.iter().filter_map(|(key, record)| Some((key, record.transition.as_ref()?)));
        let due: Vec<Key> =
            busy.filter(|(key, transition)| self.is_due(key, transition)).map(|(key, _)| key.clone()).collect();
        for key in due {
            if let Err(refusal) = self.finish(&key).await {
                eprintln!("the emulated {} {} has failed: {}", key.0.noun(), key.1, refusal.message);
                if let Some(record) = self.records.get_mut(&key) {
                    record.status = "failed";
                }
            }
        }
    }

    fn is_due(&self, key: &Key, transition: &Transition) -> bool {
        let other = transition.after.as_ref().and_then(|other| self.records.get(other)?.transition.as_ref());
        let must_stay =
            || self.disturbances.held_status(key).is_some() || key.0 == Cluster && !self.members(&key.1).is_empty();
        Instant::now() >= transition.until
            && transition.work.as_ref().is_none_or(JoinHandle::is_finished)
            && other.is_none_or(|other| other.status != "creating")
            && !self.disturbances.is_paused(key)
            && !(matches!(transition.ending, Ending::Removal) && must_stay())
    }

    async fn finish(&mut self, key: &Key) -> Answer {
        let Some(transition) = self.record_mut(key)?.transition.take() else {
            return Ok(());
        };
        if matches!(transition.ending, Ending::Removal) {
            return self.remove(key).await;
        }
        if let Some(work) = transition.work {
            work.await.map_err(anyhow::Error::from)??;
        }
        let ailment = self.disturbances.ailment(key).cloned();
        let database = &mut self.record_mut(key)?.database;
        match transition.ending {
            Ending::PendingChanges if let Some(Ailment::UndoesChanges(event)) = ailment => {
                database.pending = Params::default();
                database.failures.extend(event.map(|message| (jiff::Timestamp::now(), message)));
            }
            Ending::PendingChanges => {
                let changes = std::mem::take(&mut database.pending);
                if self.apply(key, changes).await? {
                    self.record_mut(key)?.transition = Some(Transition::new("storage-optimization"));
                }
            }
            Ending::Reboot => database.needs_reboot = false,
            Ending::Nothing | Ending::Removal => {}
        }
        Ok(())
    }
}
