//! The promises under faults. docs/contributing/testing.md describes the method.

mod churn;
mod fault;
mod leaks;
mod legacy;
mod play;
mod proxy;
mod reports;
mod rig;
mod safeguards;
mod state;
mod stores;
mod story;
mod sweep;
mod wire;

use std::process::Command;
use std::str::FromStr;
use std::sync::Mutex;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;

use crate::support::repository;
use play::Trial;
use story::{LifeCycle, STORIES};

const FEWEST_RUNS_OF_A_SWEEP: usize = 500;

/// The variable `CORBEL_FAULTS_NAME`.
fn setting<T: FromStr>(name: &str, default: T) -> T {
    let name = format!("CORBEL_FAULTS_{name}");
    std::env::var(&name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}")))
}

/// So that each commit tries other faults, and a failure can be repeated. Outside a clone it is 1.
fn seed_of_commit() -> u64 {
    let head = Command::new("git").args(["rev-parse", "--short=12", "HEAD"]).current_dir(repository()).output();
    head.ok().and_then(|head| u64::from_str_radix(String::from_utf8_lossy(&head.stdout).trim(), 16).ok()).unwrap_or(1)
}

/// Whether another controller may do the write's work first.
fn is_a_race(Trial { story, life_cycle, write, .. }: &Trial) -> bool {
    let (what, is_deletion) = (write.what.as_str(), write.what.starts_with("DELETE "));
    match life_cycle {
        // A namespace's Secrets go before or after Corbel's last writes to them.
        LifeCycle::DeleteNamespace => what.contains(" secrets "),
        LifeCycle::DeleteInForeground if story.is_legacy() => is_deletion && !what.contains(" xstores "),
        // A composite's Secret is whole at once if its resources are there in time.
        _ => story.is_legacy() && what.starts_with("PATCH secrets "),
    }
}

#[test]
fn every_life_cycle_ends_as_its_clean_run_under_a_seeded_fault() {
    let seed = setting("SEED", seed_of_commit());
    eprintln!("CORBEL_FAULTS_SEED={seed}");
    let random = Mutex::new(StdRng::seed_from_u64(seed));
    let one_of = |trials: Vec<Trial>| {
        let quick = trials.into_iter().filter(|it| !it.fault.is_slow() && it.write.always_comes() && !is_a_race(it));
        Vec::from_iter(quick.choose(&mut *random.lock().unwrap()))
    };
    let outcome = sweep::run(STORIES.iter().collect(), 2, seed, one_of);
    assert!(outcome.failures.is_empty() && outcome.unreached.is_empty(), "{}", outcome.summary());
}

#[test]
#[ignore = "takes over an hour on two cores"]
fn full_sweep() {
    let only: String = setting("ONLY", String::new());
    let is_wanted = |trial: &Trial| only.split(',').any(|start| trial.to_string().starts_with(start));
    let is_told = |name: &str| only.is_empty() || only.split(',').any(|start| start.split('/').next() == Some(name));
    let stories = STORIES.iter().filter(|story| is_told(story.name)).collect();
    let lanes = setting("LANES", 3 * std::thread::available_parallelism().unwrap().get().min(4));
    let outcome =
        sweep::run(stories, lanes, setting("SEED", 1), |trials| trials.into_iter().filter(is_wanted).collect());
    eprintln!("{}", outcome.summary());
    assert!(outcome.failures.is_empty());
    assert!(outcome.passed.len() >= if only.is_empty() { FEWEST_RUNS_OF_A_SWEEP } else { 1 });
}
