//! Stops this process's controllers before a Lease of its own can lapse.
//!
//! A timer would not do: a process that wakes from a freeze runs its timers and its passes in any order. So each poll of
//! a pass looks at the clock first, which covers every kind of write without the writers knowing. A freeze can also strike
//! in the middle of a poll, while a pass plans, so Corbel's own writers look once more just before they send.

use std::{
    collections::BTreeMap,
    future::{pending, poll_fn},
    sync::atomic::{AtomicBool, Ordering},
    task::Poll,
    time::{Duration, SystemTime},
};

use parking_lot::RwLock;
use tokio::time::Instant;

/// Losing any Lease ends the process, so one fence serves all.
pub(crate) static FENCE: Fence = Fence::new();

pub(crate) struct Fence {
    is_closed: AtomicBool,
    /// By the Lease's name.
    deadlines: RwLock<BTreeMap<String, Deadline>>,
}

/// A time on two clocks. The monotonic one stands still while a machine is suspended, and the other can be set back.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub(crate) monotonic: Instant,
    wall: SystemTime,
}

impl Deadline {
    pub(crate) fn after(time: Duration) -> Self {
        Self { monotonic: Instant::now() + time, wall: SystemTime::now() + time }
    }

    fn has_passed(&self) -> bool {
        Instant::now() >= self.monotonic || SystemTime::now() >= self.wall
    }
}

impl Fence {
    const fn new() -> Self {
        Self { is_closed: AtomicBool::new(false), deadlines: RwLock::new(BTreeMap::new()) }
    }

    /// Once this is false, it stays so: another process may have led in between.
    pub(crate) fn is_open(&self) -> bool {
        if self.deadlines.read().values().any(Deadline::has_passed) {
            self.close();
        }
        !self.is_closed.load(Ordering::SeqCst)
    }

    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }

    /// Sets when the fence closes, unless it has closed.
    pub(crate) fn extend(&self, lease: &str, deadline: Deadline) {
        if self.is_open() {
            self.deadlines.write().insert(lease.to_owned(), deadline);
        }
    }

    /// Ends at once while the fence is open, and otherwise never.
    pub(crate) async fn pass(&self) {
        if !self.is_open() {
            pending().await
        }
    }

    /// Runs `work` while the fence is open, and never ends once it has closed.
    pub(crate) fn guard<F: Future>(&self, work: F) -> impl Future<Output = F::Output> {
        let mut work = Box::pin(work);
        poll_fn(move |cx| if self.is_open() { work.as_mut().poll(cx) } else { Poll::Pending })
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn work_that_is_ready_after_a_freeze_does_not_go_on() {
        for (freeze, goes_on) in [(MINUTE / 2, true), (MINUTE, false)] {
            let (fence, (reply, read)) = (Fence::new(), oneshot::channel());
            fence.extend("core", Deadline::after(MINUTE));
            fence.extend("aws", Deadline::after(2 * MINUTE));
            let mut pass = Box::pin(fence.guard(read));
            assert!(pass.as_mut().now_or_never().is_none());
            reply.send(()).unwrap();
            tokio::time::advance(freeze).await;
            // A renewal whose reply arrives this late must not open it again.
            fence.extend("core", Deadline::after(MINUTE));
            assert_eq!(pass.now_or_never().is_some(), goes_on);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_freeze_in_the_middle_of_a_poll_stops_the_write_that_follows() {
        for (lapses, writes) in [(false, true), (true, false)] {
            let fence = Fence::new();
            let pass = fence.guard(async {
                if lapses {
                    fence.extend("core", Deadline::after(Duration::ZERO));
                }
                fence.pass().await;
            });
            assert_eq!(pass.now_or_never().is_some(), writes);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_suspend_that_only_the_wall_clock_saw_closes_it() {
        let fence = Fence::new();
        assert!(fence.is_open());
        fence.extend("core", Deadline { wall: SystemTime::now() - MINUTE, ..Deadline::after(MINUTE) });
        assert!(!fence.is_open());
    }
}
