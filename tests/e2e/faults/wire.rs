//! What the proxies have seen, and the switches by which a test disturbs them.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Mutex, MutexGuard};

use hyper::StatusCode;
use tokio::sync::{oneshot, watch};

use super::leaks::Leaks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Kubernetes,
    Aws,
    Postgres,
}

/// A request that can change something.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Write {
    pub(super) target: Target,
    /// What it does, in words that are the same in every run.
    pub(super) what: String,
    /// How many of the same words came before it.
    pub(super) repeats: usize,
    /// The Kubernetes resource or DB instance whose reads it outdates.
    pub(super) subject: Option<String>,
    /// The path of the Kubernetes object, if the write holds only for one version of that.
    pub(super) guarded: Option<String>,
}

impl Write {
    pub(super) fn new(target: Target, what: String) -> Self {
        Self { target, what, repeats: 0, subject: None, guarded: None }
    }

    /// Timing decides whether a passing state is reported, and how often a write is made.
    pub(super) fn always_comes(&self) -> bool {
        self.repeats == 0 && !["status of ", "event of "].iter().any(|start| self.what.starts_with(start))
    }
}

impl fmt::Display for Write {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} #{}", self.what, self.repeats + 1)
    }
}

/// A write that waits in its proxy. Dropping this cuts its connection.
pub(super) struct Held {
    pub(super) write: Write,
    send: Option<oneshot::Sender<()>>,
    answered: oneshot::Receiver<()>,
    reply: oneshot::Sender<()>,
}

impl Held {
    /// Lets the write take effect, and holds the reply instead.
    pub(super) async fn deliver(&mut self) {
        self.send.take().unwrap().send(()).unwrap();
        (&mut self.answered).await.unwrap();
    }

    /// Lets write and reply go their way.
    pub(super) fn release(self) {
        self.send.into_iter().chain([self.reply]).for_each(|gate| gate.send(()).unwrap());
    }
}

/// What becomes of watch events.
#[derive(Clone, Default)]
pub(super) struct Watches {
    /// The resource whose events are kept back, or `*` for all.
    pub(super) stalled: Option<String>,
    /// Raising this ends every open watch, and loses what was kept back.
    pub(super) epoch: u32,
    /// Whether they end with 410 Gone, after which they cannot be resumed.
    pub(super) expire: bool,
}

type Trap = (Box<dyn Fn(&Write) -> bool + Send>, oneshot::Sender<Held>);

#[derive(Default)]
pub(super) struct Wire {
    pub(super) watches: watch::Sender<Watches>,
    pub(super) leaks: Mutex<Leaks>,
    in_flight: watch::Sender<usize>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writes: Vec<Write>,
    repeats: HashMap<String, usize>,
    tally: BTreeMap<String, u32>,
    trap: Option<Trap>,
    refusals: Vec<(Target, StatusCode)>,
}

impl Wire {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Holds the next write that passes `test`, unless the receiver has been dropped by then.
    pub(super) fn trap(&self, test: impl Fn(&Write) -> bool + Send + 'static) -> oneshot::Receiver<Held> {
        let (spring, sprung) = oneshot::channel();
        self.state().trap = Some((Box::new(test), spring));
        sprung
    }

    /// Answers the next requests to `target` with an error. A count of 0 ends that.
    pub(super) fn refuse(&self, target: Target, status: StatusCode, count: usize) {
        self.state().refusals = vec![(target, status); count];
    }

    /// The writes since the last call, whether they arrived or not.
    pub(super) fn take_writes(&self) -> Vec<Write> {
        let mut state = self.state();
        state.repeats.clear();
        std::mem::take(&mut state.writes)
    }

    /// How often each thing was really created or deleted.
    pub(super) fn tally(&self) -> BTreeMap<String, u32> {
        self.state().tally.clone()
    }

    /// Forgets all that was seen, and ends every disturbance.
    pub(super) fn reset(&self) {
        *self.state() = State::default();
        *self.leaks.lock().unwrap() = Leaks::default();
        self.watches.send_modify(|watches| watches.stalled = None);
    }

    /// Waits until every write that was sent on has its answer.
    pub(super) async fn drained(&self) {
        self.in_flight.subscribe().wait_for(|count| *count == 0).await.unwrap();
    }

    /// For proxies: the error to answer a request with, if one is due.
    pub(super) fn refusal(&self, target: Target) -> Option<StatusCode> {
        self.state().refusals.pop_if(|(refusing, _)| *refusing == target).map(|(_, status)| status)
    }

    /// For proxies: notes a create or delete that has taken effect.
    pub(super) fn count(&self, what: String) {
        *self.state().tally.entry(what).or_default() += 1;
    }

    /// For proxies: notes a write and runs `send`. Without a reply, the connection is to be cut.
    pub(super) async fn carry<R>(&self, write: Write, send: impl Future<Output = Option<R>>) -> Option<R> {
        let send = async {
            self.in_flight.send_modify(|count| *count += 1);
            let reply = send.await;
            self.in_flight.send_modify(|count| *count -= 1);
            reply
        };
        let Some((write, spring)) = self.note(write) else { return send.await };
        let [(open, may_send), (answer, answered), (reply, may_reply)] = [(); 3].map(|()| oneshot::channel());
        spring.send(Held { write, send: Some(open), answered, reply }).unwrap_or_else(Held::release);
        may_send.await.ok()?;
        let reply = send.await;
        let _ = answer.send(());
        may_reply.await.ok().and(reply)
    }

    /// Returns the write if it has sprung the trap.
    fn note(&self, mut write: Write) -> Option<(Write, oneshot::Sender<Held>)> {
        let mut state = self.state();
        let seen = state.repeats.entry(write.what.clone()).or_default();
        write.repeats = std::mem::replace(seen, *seen + 1);
        state.writes.push(write.clone());
        state.trap.take_if(|(test, _)| test(&write)).map(|(_, spring)| (write, spring))
    }
}
