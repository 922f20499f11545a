//! The work queue: one pass at a time for each object, and turns for each namespace.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    hash::{Hash, Hasher},
    sync::{Arc, Weak},
    time::Duration,
};

use corbel_api::ObjectKey;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

const PASS_DEADLINE: Duration = Duration::from_secs(300);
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
    state: Mutex<State>,
    added: Notify,
}

#[derive(Default)]
struct State {
    /// Namespaces with waiting objects, in the order of their turns.
    turns: VecDeque<Option<String>>,
    lines: HashMap<Option<String>, VecDeque<ObjectKey>>,
    waiting: HashSet<ObjectKey>,
    running: HashSet<ObjectKey>,
    timers: BTreeSet<(Instant, ObjectKey)>,
    due: HashMap<ObjectKey, Instant>,
    failures: HashMap<ObjectKey, u32>,
}

/// Puts one object on its queue.
#[derive(Clone)]
pub struct Waker {
    queue: Weak<Shared>,
    key: ObjectKey,
}

impl Queue {
    /// Asks for a pass. If one is running, another follows it.
    pub fn add(&self, key: ObjectKey) {
        self.0.state.lock().add(key);
        self.0.added.notify_one();
    }

    /// A handle that asks for a pass for `key`.
    pub fn waker(&self, key: &ObjectKey) -> Waker {
        Waker { queue: Arc::downgrade(&self.0), key: key.clone() }
    }

    /// Runs passes until `stop`, then lets those under way finish. A pass that panics or hangs affects only itself.
    pub async fn run<F>(&self, concurrency: usize, stop: &CancellationToken, pass: impl Fn(ObjectKey) -> F)
    where
        F: Future<Output = Next> + Send + 'static,
    {
        let mut passes = JoinSet::new();
        let mut keys = HashMap::new();
        while !stop.is_cancelled() {
            let next_timer = self.0.state.lock().fire_timers();
            while passes.len() < concurrency {
                let Some(key) = self.0.state.lock().take() else { break };
                keys.insert(passes.spawn(timeout(PASS_DEADLINE, pass(key.clone()))).id(), key);
            }
            tokio::select! {
                Some(ended) = passes.join_next_with_id() => {
                    let (id, next) = match ended {
                        Ok((id, next)) => (id, next.ok()),
                        Err(panic) => (panic.id(), None),
                    };
                    let Some(key) = keys.remove(&id) else { continue };
                    if next.is_none() {
                        tracing::error!(object = %key, "a pass panicked or ran out of time");
                    }
                    self.0.state.lock().finish(key, next.unwrap_or(Next::Backoff));
                }
                () = self.0.added.notified() => {}
                () = sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => {}
                () = stop.cancelled() => {}
            }
        }
        while passes.join_next().await.is_some() {}
    }
}

impl State {
    fn add(&mut self, key: ObjectKey) {
        if self.waiting.insert(key.clone()) && !self.running.contains(&key) {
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

    fn take(&mut self) -> Option<ObjectKey> {
        let namespace = self.turns.pop_front()?;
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
        self.waiting.remove(&key);
        self.running.insert(key.clone());
        Some(key)
    }

    fn finish(&mut self, key: ObjectKey, next: Next) {
        self.running.remove(&key);
        let failures = self.failures.remove(&key).unwrap_or_default();
        let delay = match next {
            Next::Idle => None,
            Next::After(delay) => Some(delay),
            Next::Backoff => {
                self.failures.insert(key.clone(), failures.saturating_add(1));
                Some(backoff(failures))
            }
        };
        if self.waiting.contains(&key) {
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
            self.add(key);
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
        let running = state.take().unwrap();
        state.add(running.clone());
        assert_eq!(state.take(), None);
        state.finish(running.clone(), Next::Idle);
        assert_eq!(state.take(), Some(running));
    }
}
