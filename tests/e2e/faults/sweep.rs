//! Recording the stories, and sharing their trials out among several sandboxes.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Mutex;

use futures::FutureExt;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;

use super::fault::Fault;
use super::play::{CleanRun, Play, Trial};
use super::rig::Rig;
use super::story::{LifeCycle, Story};

/// A trial whose write does not come is given up after this many runs.
const ATTEMPTS: u32 = 2;

/// The clean runs of one story's life cycles.
pub(super) struct Recording {
    story: &'static Story,
    runs: BTreeMap<LifeCycle, CleanRun>,
}

impl Recording {
    pub(super) async fn of(story: &'static Story, rig: &mut Rig) -> Self {
        let sandbox = rig.sandbox.within(story.name).await;
        let (mut play, mut runs) = (Play::open(story, rig, &sandbox).await, BTreeMap::new());
        for &life_cycle in story.life_cycles {
            if life_cycle == LifeCycle::SetUp {
                play.pass(life_cycle).await;
            } else {
                let run = play.record(life_cycle).await;
                assert!(!run.writes.is_empty(), "{}/{life_cycle:?} wrote nothing", story.name);
                eprintln!("recorded {}/{life_cycle:?}: {} writes", story.name, run.writes.len());
                runs.insert(life_cycle, run);
            }
        }
        Self { story, runs }
    }

    /// The trials of each life cycle.
    pub(super) fn trials(&self, seed: u64) -> Vec<Vec<Trial>> {
        let mut random = StdRng::seed_from_u64(seed);
        let of_run = |(&life_cycle, run): (_, &CleanRun)| {
            let everywhere = run.writes.iter().flat_map(|write| Fault::EVERYWHERE.map(|fault| (fault, write)));
            let somewhere = Fault::SOMEWHERE.into_iter().filter_map(|fault| {
                Some((fault, run.writes.iter().filter(|write| fault.suits(write)).choose(&mut random)?))
            });
            let trial = |(fault, write)| Trial { story: self.story, life_cycle, fault, write: Clone::clone(write) };
            everywhere.chain(somewhere).map(trial).collect()
        };
        self.runs.iter().map(of_run).collect()
    }
}

/// What is left to try, and what has come of the rest.
#[derive(Default)]
pub(super) struct Agenda {
    /// With the number of runs in which the write did not come.
    waiting: Vec<(Trial, u32)>,
    pub(super) passed: Vec<Trial>,
    pub(super) unreached: Vec<Trial>,
    pub(super) failures: Vec<String>,
}

impl Agenda {
    pub(super) fn add(&mut self, trials: impl IntoIterator<Item = Trial>) {
        self.waiting.extend(trials.into_iter().map(|trial| (trial, 0)));
    }

    fn take(&mut self, story: &Story, life_cycle: LifeCycle) -> Option<(Trial, u32)> {
        let at = self.waiting.iter().position(|(trial, _)| trial.story == story && trial.life_cycle == life_cycle)?;
        Some(self.waiting.remove(at))
    }

    fn has_any(&self, story: &Story, life_cycles: &[LifeCycle]) -> bool {
        self.waiting.iter().any(|(trial, _)| trial.story == story && life_cycles.contains(&trial.life_cycle))
    }

    fn note(&mut self, trial: Trial, misses: u32, has_struck: bool) {
        let verdict = if has_struck { "passed" } else { "not reached" };
        eprintln!("{verdict} ({} to go): {trial}", self.waiting.len());
        match has_struck {
            true => self.passed.push(trial),
            false if misses + 1 < ATTEMPTS => self.waiting.push((trial, misses + 1)),
            false => self.unreached.push(trial),
        }
    }

    pub(super) fn summary(&self) -> String {
        let mut counts = BTreeMap::<String, u32>::new();
        for Trial { story, life_cycle, fault, .. } in &self.passed {
            *counts.entry(format!("fault {fault:?}")).or_default() += 1;
            *counts.entry(format!("life cycle {}/{life_cycle:?}", story.name)).or_default() += 1;
        }
        let mut lines: Vec<String> = counts.iter().map(|(what, count)| format!("{count:5}  {what}")).collect();
        lines.extend(self.unreached.iter().map(|trial| format!("not reached: {trial}")));
        lines.extend(self.failures.iter().map(|failure| format!("FAILED: {failure}")));
        let [passed, failed, unreached] = [self.passed.len(), self.failures.len(), self.unreached.len()];
        lines.push(format!("{passed} fault runs passed, {failed} failed; the writes of {unreached} did not come"));
        lines.join("\n")
    }
}

/// Plays the story once, with trials from the agenda. Returns whether there were any.
pub(super) async fn replay(recording: &Recording, rig: &mut Rig, agenda: &Mutex<Agenda>) -> bool {
    let (story, agenda) = (recording.story, || agenda.lock().unwrap());
    if !agenda().has_any(story, story.life_cycles) {
        return false;
    }
    let sandbox = rig.sandbox.within(story.name).await;
    let mut play = Play::open(story, rig, &sandbox).await;
    let mut current = String::new();
    let whole = async {
        for (at, &life_cycle) in story.life_cycles.iter().enumerate() {
            let next = agenda().take(story, life_cycle);
            if let Some((trial, misses)) = next {
                current = trial.to_string();
                let has_struck = play.replay(&trial, &recording.runs[&life_cycle]).await;
                agenda().note(trial, misses, has_struck);
            } else if agenda().has_any(story, &story.life_cycles[at..]) {
                current = format!("{}/{life_cycle:?} without a fault", story.name);
                play.pass(life_cycle).await;
            } else {
                break;
            }
        }
    };
    let ended = AssertUnwindSafe(whole).catch_unwind().await;
    drop(play);
    if let Err(panic) = ended {
        let cause = panic.downcast_ref::<String>().map_or("", String::as_str).lines().next().unwrap_or_default();
        let mut agenda = agenda();
        let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fault-{}.log", agenda.failures.len()));
        std::fs::write(&log, rig.take_log()).unwrap();
        eprintln!("FAILED: {current}, with Corbel's log in {}", log.display());
        agenda.failures.push(format!("{current}: {cause}"));
    }
    true
}

/// Records the stories, and runs the trials that `choose` keeps of each life cycle's, in `lanes` sandboxes at once.
pub(super) fn run(
    stories: Vec<&'static Story>,
    lanes: usize,
    seed: u64,
    choose: impl Fn(Vec<Trial>) -> Vec<Trial> + Sync,
) -> Agenda {
    let (unrecorded, recordings) = (Mutex::new(stories.into_iter()), Mutex::new(Vec::new()));
    let agenda = Mutex::new(Agenda::default());
    // Unlike a barrier, this lets the other lanes go on when one has panicked.
    let is_recording = tokio::sync::RwLock::new(());
    let lane = async || {
        let mut rig = Rig::with_databases(true).await;
        let turn = is_recording.read().await;
        while let Some(story) = { || unrecorded.lock().unwrap().next() }() {
            let recording = Recording::of(story, &mut rig).await;
            agenda.lock().unwrap().add(recording.trials(seed).into_iter().flat_map(&choose));
            recordings.lock().unwrap().push(std::sync::Arc::new(recording));
        }
        drop(turn);
        drop(is_recording.write().await);
        // Stories take turns, so that a fault of Corbel's shows early whichever it is in.
        let mut has_played = true;
        while std::mem::take(&mut has_played) {
            let recordings = recordings.lock().unwrap().clone();
            for recording in recordings {
                has_played |= replay(&recording, &mut rig, &agenda).await;
            }
        }
    };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| (0..lanes).for_each(|_| drop(scope.spawn(|| runtime().block_on(lane())))));
    agenda.into_inner().unwrap()
}
