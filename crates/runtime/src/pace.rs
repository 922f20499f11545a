//! How many requests may be under way, once API Priority and Fairness has refused one.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

/// After a refusal, one more request at a time is tried this often.
const WIDENING: Duration = Duration::from_secs(1);

/// There is no limit until the server names one, so that requests which hang in a webhook hold up no others.
#[derive(Default)]
pub(crate) struct Pace {
    state: Mutex<State>,
    /// Held by the first of the requests that wait.
    line: tokio::sync::Mutex<()>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    under_way: usize,
    /// The limit, and from when it widens.
    narrowed: Option<(usize, Instant)>,
}

/// One request that is under way.
pub(crate) struct Slot<'a>(&'a Pace);

impl Pace {
    /// Waits for a place, in the order of asking.
    pub(crate) async fn admit(&self) -> Slot<'_> {
        let _first = self.line.lock().await;
        while !self.state.lock().enter() {
            let _ = timeout(WIDENING, self.freed.notified()).await;
        }
        Slot(self)
    }
}

impl State {
    fn limit(&self) -> usize {
        let steps = |since: Instant| usize::try_from(since.elapsed().as_millis() / WIDENING.as_millis()).ok();
        self.narrowed.and_then(|(limit, since)| limit.checked_add(steps(since)?)).unwrap_or(usize::MAX)
    }

    fn enter(&mut self) -> bool {
        let has_room = self.under_way < self.limit();
        self.under_way += usize::from(has_room);
        has_room
    }
}

impl Slot<'_> {
    /// The others under way are at most what the server had room for. A quarter of that is left to other clients.
    pub(crate) fn refused(self, retry_after: Duration) {
        let mut state = self.0.state.lock();
        let limit = ((state.under_way - 1) * 3 / 4).clamp(1, state.limit());
        state.narrowed = Some((limit, Instant::now() + retry_after));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state.lock().under_way -= 1;
        self.0.freed.notify_one();
    }
}
