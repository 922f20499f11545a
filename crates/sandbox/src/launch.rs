//! Starting and stopping a sandbox's supervisor from another process.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Signal, kill_process, test_kill_process};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{Info, Options, StateDir, tail};

/// A line from the supervisor to its launcher.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Progress(String),
    Ready(Box<Info>),
    Failed(String),
}

impl Report {
    pub(crate) fn send(&self) {
        // A launcher that has gone is noticed at the other pipe.
        if let Ok(line) = serde_json::to_string(self) {
            let _ = writeln!(std::io::stdout(), "{line}");
        }
    }
}

/// Tells the user, through the launcher, what the start is busy with.
pub(crate) fn progress(message: impl Into<String>) {
    Report::Progress(message.into()).send();
}

/// The line with which a launcher lets the sandbox outlive it.
pub(crate) const DETACH: &str = "detach";

/// A sandbox that stops when this value is dropped or its process dies. It needs no particular runtime.
pub struct Launch {
    dir: StateDir,
    supervisor: Option<Child>,
    reports: mpsc::UnboundedReceiver<Report>,
}

impl Launch {
    /// Starts the supervisor, which is a hidden command of the `corbel` binary.
    pub fn start(corbel: &Path, dir: &StateDir, options: &Options) -> Result<Self> {
        dir.create()?;
        let mut supervisor = Command::new(corbel)
            .args(["dev", "supervise", "--dir"])
            .arg(dir.path())
            .arg(serde_json::to_string(options)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::options().create(true).append(true).open(dir.log("sandbox"))?)
            .spawn()
            .with_context(|| format!("cannot start {}", corbel.display()))?;
        let output = BufReader::new(supervisor.stdout.take().context("the supervisor has no output")?);
        let (sender, reports) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .filter_map(|line| serde_json::from_str(&line).ok())
                .try_for_each(|report| sender.send(report).ok())
        });
        Ok(Self { dir: dir.clone(), supervisor: Some(supervisor), reports })
    }

    /// Waits until the sandbox can be used.
    pub async fn ready(&mut self, mut on_progress: impl FnMut(&str)) -> Result<Info> {
        loop {
            match self.reports.recv().await {
                Some(Report::Progress(message)) => on_progress(&message),
                Some(Report::Ready(info)) => return Ok(*info),
                Some(Report::Failed(message)) => bail!(message),
                None => bail!("the sandbox was stopped while it started\n{}", tail(&self.dir.log("sandbox"), 15)),
            }
        }
    }

    /// Leaves the sandbox running until [`stop`].
    pub fn detach(mut self) -> Result<()> {
        if let Some(mut lifeline) = self.supervisor.take().and_then(|supervisor| supervisor.stdin) {
            writeln!(lifeline, "{DETACH}").context("the sandbox has stopped")?;
        }
        Ok(())
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        if let Some(supervisor) = &mut self.supervisor {
            // Waiting closes the supervisor's input first, which is its sign to stop.
            let _ = supervisor.wait();
        }
    }
}

/// Stops the sandbox in `dir` and waits until its processes are gone. False if none was running.
pub async fn stop(dir: &StateDir) -> Result<bool> {
    let Some(supervisor) = dir.supervisor() else {
        return Ok(false);
    };
    for signal in [Signal::TERM, Signal::KILL] {
        if dir.supervisor() != Some(supervisor) {
            break;
        }
        let _ = kill_process(supervisor, signal);
        wait_while(Duration::from_secs(45), || dir.is_in_use()).await;
    }
    ensure!(!dir.is_in_use(), "the sandbox in {} does not stop", dir.path().display());
    // The lock is released a moment before its holder is gone.
    wait_while(Duration::from_secs(1), || test_kill_process(supervisor).is_ok()).await;
    Ok(true)
}

async fn wait_while(limit: Duration, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + limit;
    while condition() && Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
