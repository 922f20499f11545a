//! Shows that the sweep can fail: Corbel is built without one safeguard at a time, and each build must be caught.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use super::fault::Fault;
use super::rig::Rig;
use super::setting;
use super::story::{LifeCycle, STORIES};
use super::sweep::{Agenda, Recording, replay};
use crate::support::repository;

struct Removal {
    safeguard: &'static str,
    file: &'static str,
    /// The code, and what takes its place.
    edit: [&'static str; 2],
    /// Where the sweep is to look, which only saves time: the story, life cycle, fault and start of the write.
    trials: (&'static str, LifeCycle, Fault, &'static str),
    /// The check that must fail.
    symptom: &'static str,
}

const REMOVALS: [Removal; 5] = [
    Removal {
        safeguard: "a password is set before its version is marked",
        file: "crates/provider/src/pass/passwords.rs",
        edit: [
            "[Request::SetPassword(observed, &password), Request::Mark(observed, &marks)]",
            "[Request::Mark(observed, &marks), Request::SetPassword(observed, &password)]",
        ],
        trials: ("rds", LifeCycle::Rotate, Fault::KillAfter, "AddTags"),
        symptom: "through the Secret",
    },
    Removal {
        safeguard: "Secrets are deleted before the finalizer comes off",
        file: "crates/provider/src/pass/deletion.rs",
        edit: [
            "self.secrets.delete_all().await?;\n            return self.finish().await;\n        };",
            "let outcome = self.finish().await?; self.secrets.delete_all().await?; return Ok(outcome); };",
        ],
        trials: ("rds", LifeCycle::DeleteInBackground, Fault::KillBefore, "DELETE secrets password-"),
        symptom: "left over",
    },
    Removal {
        safeguard: "the draft of a database that a crash has left is dropped",
        file: "providers/postgres/src/database/mod.rs",
        edit: ["if abandoned_draft(cx, &mut session).await?.is_some() {", "if false {"],
        trials: ("shared", LifeCycle::Create, Fault::KillAfter, "CREATE DATABASE"),
        symptom: "is Ready",
    },
    Removal {
        safeguard: "the first password is stored before the role is created",
        file: "crates/provider/src/pass/passwords.rs",
        edit: [
            "self.store(&keyring).await?;\n        Ok(Some(",
            "self.memory.keyring = Some(keyring.clone()); Ok(Some(",
        ],
        trials: ("shared", LifeCycle::Create, Fault::KillAfter, "CREATE ROLE"),
        symptom: "the end state differs",
    },
    Removal {
        safeguard: "the body of a failed write is not logged",
        file: "crates/runtime/src/writer.rs",
        edit: [
            "Some((content_type, body))).await?;",
            "Some((content_type, body))).await.inspect_err(|_| tracing::warn!(%body, \"not written\"))?;",
        ],
        trials: ("shared", LifeCycle::Create, Fault::LostReply, "PATCH secrets password-"),
        symptom: "a password shows in [\"the log\"]",
    },
];

#[test]
fn each_safeguard_that_is_to_be_removed_is_in_the_code_once() {
    for Removal { safeguard, file, edit, .. } in REMOVALS {
        assert_eq!(
            std::fs::read_to_string(repository().join(file)).unwrap().matches(edit[0]).count(),
            1,
            "{safeguard}"
        );
    }
}

/// Builds a copy of the repository with the edit. Files that are as they were keep their times, and so their builds.
fn build_without(removal: &Removal) -> PathBuf {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("without-safeguard");
    let files = Command::new("git").args(["ls-files", "-z"]).current_dir(repository()).output().unwrap().stdout;
    for file in String::from_utf8(files).unwrap().split_terminator('\0') {
        // The chart has links to folders, which the build does not need.
        let (Ok(mut bytes), path) = (std::fs::read(repository().join(file)), copy.join(file)) else { continue };
        if file == removal.file {
            bytes = String::from_utf8(bytes).unwrap().replace(removal.edit[0], removal.edit[1]).into_bytes();
        }
        if std::fs::read(&path).ok().as_ref() != Some(&bytes) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--workspace", "--bins", "--examples", "--target-dir", "target"]);
    assert!(cargo.current_dir(&copy).status().unwrap().success());
    copy.join("target/debug/corbel")
}

#[tokio::test]
#[ignore = "builds Corbel five times"]
async fn without_safeguards() {
    let mut rig = Rig::with_databases(true).await;
    let only: String = setting("ONLY", String::new());
    for removal in REMOVALS.iter().filter(|one| only.split(',').any(|start| one.safeguard.starts_with(start))) {
        rig.kill();
        rig.binary = build_without(removal);
        let (story, life_cycle, fault, write) = removal.trials;
        // Its clean run passes: only a fault shows what is missing.
        let recording = Recording::of(STORIES.iter().find(|known| known.name == story).unwrap(), &mut rig).await;
        let mut trials = recording.trials(0).concat();
        trials.retain(|one| (one.life_cycle, one.fault) == (life_cycle, fault) && one.write.what.starts_with(write));
        let agenda = Mutex::new(Agenda::default());
        agenda.lock().unwrap().add(trials);
        while agenda.lock().unwrap().failures.is_empty() && replay(&recording, &mut rig, &agenda).await {}
        let failure = agenda.into_inner().unwrap().failures.pop().unwrap_or_default();
        assert!(failure.contains(removal.symptom), "not caught as expected: {}: {failure}", removal.safeguard);
        eprintln!("caught without the safeguard that {}:\n  {failure}", removal.safeguard);
    }
}
