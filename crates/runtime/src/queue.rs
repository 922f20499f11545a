//! The work queue: one pass at a time for each object, and turns for each namespace.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    hash::{Hash, Hasher},
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use corbel_api::{ObjectKey, TypeRef};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{Cache, SPANS, Subscription, fence::FENCE, metrics::QueueMetrics};

const PASS_DEADLINE: Duration = Duration::from_secs(300);
const WINDING_UP: Duration = Duration::from_secs(4);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// When an object needs its next pass, if no change brings one sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Never.
    Idle,
    /// After this time.
    After(Duration),
    /// After a time that doubles with each such result in a row, up to a minute.
    Backoff,
}

/// The objects that need a pass. Adding one that is waiting already changes nothing.
#[derive(Clone, Default)]
pub struct Queue(Arc<Shared>);

#[derive(Default)]
struct Shared {
    /// What metrics and traces call the controller.
    name: Option<String>,
    state: Mutex<State>,
    added: Notify,
}

#[derive(Default)]
struct State {
    /// Namespaces with waiting objects, in the order of their turns.
    turns: VecDeque<Option<String>>,
    lines: HashMap<Option<String>, VecDeque<ObjectKey>>,
    /// With the time since which each has waited.
    waiting: HashMap<ObjectKey, Instant>,
    running: HashSet<ObjectKey>,
    timers: BTreeSet<(Instant, ObjectKey)>,
    due: HashMap<ObjectKey, Instant>,
    /// Those that nothing but their timer has asked for since their last pass.
    only_due: HashSet<ObjectKey>,
    failures: HashMap<ObjectKey, u32>,
}

/// Puts one object on its queue.
#[derive(Clone)]
pub struct Waker {
    queue: Weak<Shared>,
    key: ObjectKey,
}

impl Queue {
    /// A queue whose metrics and traces are named after the kind of its objects.
    pub fn of(kind: &TypeRef) -> Self {
        Self(Arc::new(Shared { name: Some(kind.group_kind().to_string()), ..Shared::default() }))
    }

    /// Asks for a pass. If one is running, another follows it.
    pub fn add(&self, key: ObjectKey) {
        self.0.state.lock().add(key);
        self.0.added.notify_one();
    }

    /// Whether the pass that runs for `key` was brought by its timer alone, and by no change.
    pub fn is_only_due(&self, key: &ObjectKey) -> bool {
        self.0.state.lock().only_due.contains(key)
    }

    /// Asks for a pass for each object of `cache`, and again whenever it changes.
    pub fn follow(&self, cache: &Cache) -> Subscription {
        let queue = self.clone();
        cache.subscribe(move |change| queue.add(change.key.clone()))
    }

    /// A handle that asks for a pass for `key`.
    pub fn waker(&self, key: &ObjectKey) -> Waker {
        Waker { queue: Arc::downgrade(&self.0), key: key.clone() }
    }

    /// Runs passes until `stop`, then lets those under way finish. A pass that panics or hangs affects only itself.
    ///
    /// Half as many passes again may run for namespaces that have none, so that one's slow passes hold up no other.
    pub async fn run<F>(&self, concurrency: usize, stop: &CancellationToken, pass: impl Fn(ObjectKey) -> F)
    where
        F: Future<Output = Next> + Send + 'static,
    {
        let mut passes = JoinSet::new();
        let mut keys = HashMap::new();
        // Each pass that has stepped aside holds a clone.
        let aside = Arc::new(());
        let in_turn = |passes: &JoinSet<_>| (passes.len() + 1).saturating_sub(Arc::strong_count(&aside));
        let controller = self.0.name.as_deref().unwrap_or("other");
        let metrics = QueueMetrics::of(controller);
        let mut shown = (0, 0);
        // Queues may share a name, so each adds its own part.
        let mut show = |depth: usize, running: usize| {
            let before = std::mem::replace(&mut shown, (depth as i64, running as i64));
            metrics.depth.inc_by(shown.0 - before.0);
            metrics.running.inc_by(shown.1 - before.1);
        };
        while !stop.is_cancelled() {
            let next_timer = self.0.state.lock().fire_timers();
            while in_turn(&passes) < concurrency + concurrency / 2 {
                let Some((key, since)) = self.0.state.lock().take(in_turn(&passes) >= concurrency) else { break };
                metrics.wait.observe(since.elapsed().as_secs_f64());
                let span = tracing::trace_span!(target: SPANS, parent: None, "pass", controller, object = %key);
                let pass = self.clone().oversee(FENCE.guard(pass(key.clone())), Arc::downgrade(&aside), stop.clone());
                let pass = pass.instrument(span);
                keys.insert(passes.spawn(pass).id(), (key, Instant::now()));
            }
            show(self.0.state.lock().waiting.len(), passes.len());
            tokio::select! {
                Some(ended) = passes.join_next_with_id() => {
                    let (id, next) = match ended {
                        Ok(ended) => ended,
                        Err(panic) => (panic.id(), None),
                    };
                    let Some((key, started)) = keys.remove(&id) else { continue };
                    metrics.duration.observe(started.elapsed().as_secs_f64());
                    match next {
                        Some(Next::Idle | Next::After(_)) => metrics.done.inc(),
                        Some(Next::Backoff) => metrics.retried.inc(),
                        None => {
                            tracing::error!(controller, object = %key, "a pass panicked or ran out of time");
                            metrics.aborted.inc()
                        }
                    };
                    self.0.state.lock().finish(key, next.unwrap_or(Next::Backoff));
                }
                () = self.0.added.notified() => {}
                () = sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => {}
                () = stop.cancelled() => {}
            }
        }
        show(0, 0);
        while passes.join_next().await.is_some() {}
    }

    /// Returns nothing if the pass has run out of time.
    async fn oversee(self, pass: impl Future<Output = Next>, aside: Weak<()>, stop: CancellationToken) -> Option<Next> {
        let is_aside = CancellationToken::new();
        let mut pass = pin!(IS_ASIDE.scope(is_aside.clone(), pass));
        if let Some(ended) = is_aside.run_until_cancelled(timeout(PASS_DEADLINE, &mut pass)).await {
            return ended.ok();
        }
        let _counted = aside.upgrade();
        self.0.added.notify_one();
        match stop.run_until_cancelled(&mut pass).await {
            Some(next) => Some(next),
            None => Some(timeout(WINDING_UP, pass).await.unwrap_or(Next::Idle)),
        }
    }
}

tokio::task_local! {
    static IS_ASIDE: CancellationToken;
}

/// Lets the calling pass take as long as it needs, beside the queue. It gives up its place to other objects and has no
/// deadline, but only a moment to wind up when its queue stops. Like any pass it ends with the Lease.
pub fn step_aside() {
    IS_ASIDE.with(CancellationToken::cancel);
}

impl State {
    fn add(&mut self, key: ObjectKey) {
        self.only_due.remove(&key);
        if self.waiting.contains_key(&key) {
            return;
        }
        self.waiting.insert(key.clone(), Instant::now());
        if !self.running.contains(&key) {
            self.line_up(key);
        }
    }

    fn line_up(&mut self, key: ObjectKey) {
        let line = self.lines.entry(key.namespace.clone()).or_default();
        if line.is_empty() {
            self.turns.push_back(key.namespace.clone());
        }
        line.push_back(key);
    }

    /// The next object, and since when it has waited.
    fn take(&mut self, from_idle_namespace: bool) -> Option<(ObjectKey, Instant)> {
        let is_busy = |namespace: &Option<String>| self.running.iter().any(|key| key.namespace == *namespace);
        let turn = self.turns.iter().position(|namespace| !from_idle_namespace || !is_busy(namespace))?;
        let namespace = self.turns.remove(turn)?;
        let line = self.lines.get_mut(&namespace)?;
        let key = line.pop_front()?;
        if line.is_empty() {
            self.lines.remove(&namespace);
        } else {
            self.turns.push_back(namespace);
        }
        if let Some(due) = self.due.remove(&key) {
            self.timers.remove(&(due, key.clone()));
        }
        let since = self.waiting.remove(&key)?;
        self.running.insert(key.clone());
        Some((key, since))
    }

    fn finish(&mut self, key: ObjectKey, next: Next) {
        self.running.remove(&key);
        self.only_due.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or_default();
        let delay = match next {
            Next::Idle => None,
            Next::After(delay) => Some(delay),
            Next::Backoff => {
                self.failures.insert(key.clone(), failures.saturating_add(1));
                Some(backoff(failures))
            }
        };
        if self.waiting.contains_key(&key) {
            self.line_up(key);
        } else if let Some(due) = delay.and_then(|delay| Instant::now().checked_add(delay)) {
            self.due.insert(key.clone(), due);
            self.timers.insert((due, key));
        }
    }

    /// Queues what is due, and returns when the next timer is.
    fn fire_timers(&mut self) -> Option<Instant> {
        loop {
            let due = self.timers.first()?.0;
            if due > Instant::now() {
                return Some(due);
            }
            let (_, key) = self.timers.pop_first()?;
            self.due.remove(&key);
            if !self.waiting.contains_key(&key) {
                self.add(key.clone());
                self.only_due.insert(key);
            }
        }
    }
}

/// Jitter keeps objects that failed together from retrying together.
pub(crate) fn backoff(earlier_failures: u32) -> Duration {
    let delay = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(LONGEST_BACKOFF);
    delay.mul_f64(rand::random_range(0.75..=1.0))
}

impl Waker {
    /// Asks for a pass, if the queue still exists.
    pub fn wake(&self) {
        if let Some(queue) = self.queue.upgrade() {
            Queue(queue).add(self.key.clone());
        }
    }
}

impl PartialEq for Waker {
    fn eq(&self, other: &Self) -> bool {
        self.queue.ptr_eq(&other.queue) && self.key == other.key
    }
}

impl Eq for Waker {}

impl Hash for Waker {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(namespace: &str, name: &str) -> ObjectKey {
        ObjectKey::new(Some(namespace), name)
    }

    /// Runs `count` passes on the paused clock, and returns each one's object and start.
    async fn passes(queue: &Queue, count: usize, result: fn(&ObjectKey) -> Next) -> Vec<(String, Duration)> {
        let (stop, start, seen) = (CancellationToken::new(), Instant::now(), Mutex::new(Vec::new()));
        let pass = |key: ObjectKey| {
            let mut seen = seen.lock();
            seen.push((key.to_string(), start.elapsed()));
            if seen.len() == count {
                stop.cancel();
            }
            async move { result(&key) }
        };
        queue.run(1, &stop, pass).await;
        seen.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn namespaces_take_turns_and_repeats_merge() {
        let queue = Queue::default();
        for (namespace, name) in [("big", "1"), ("big", "2"), ("big", "1"), ("big", "3"), ("small", "1")] {
            queue.add(key(namespace, name));
        }
        let order: Vec<_> = passes(&queue, 4, |_| Next::Idle).await.into_iter().map(|(key, _)| key).collect();
        assert_eq!(order, ["big/1", "small/1", "big/2", "big/3"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_namespace_whose_passes_hang_holds_up_no_other() {
        let (queue, stop, started) = (Queue::default(), CancellationToken::new(), Mutex::new(Vec::new()));
        (0..10).for_each(|number| queue.add(key("slow", &number.to_string())));
        let pass = |key: ObjectKey| {
            started.lock().push(key.to_string());
            async {
                tokio::time::sleep(Duration::from_secs(60)).await;
                Next::Idle
            }
        };
        let latecomers = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            [key("a", "1"), key("a", "2"), key("b", "1"), key("c", "1")].into_iter().for_each(|key| queue.add(key));
            tokio::time::sleep(Duration::from_secs(1)).await;
            stop.cancel();
        };
        tokio::join!(queue.run(4, &stop, pass), latecomers);
        assert_eq!(started.into_inner(), ["slow/0", "slow/1", "slow/2", "slow/3", "a/1", "b/1"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_backs_off_and_spares_the_others() {
        let queue = Queue::default();
        queue.add(key("a", "poisoned"));
        queue.add(key("a", "sound"));
        let seen = passes(&queue, 16, |key| if key.name == "sound" { Next::Idle } else { panic!("poisoned") }).await;
        assert_eq!(seen[1], ("a/sound".to_owned(), Duration::ZERO));
        assert!(seen[2].1 <= Duration::from_millis(101), "{seen:?}");
        assert!((45..=60).contains(&(seen[15].1 - seen[14].1).as_secs()), "{seen:?}");
    }

    #[test]
    fn a_change_during_a_pass_brings_another_after_it() {
        let mut state = State::default();
        state.add(key("a", "1"));
        let (running, _) = state.take(false).unwrap();
        state.add(running.clone());
        assert_eq!(state.take(false), None);
        state.finish(running.clone(), Next::Idle);
        assert_eq!(state.take(false).unwrap().0, running);
    }
}
