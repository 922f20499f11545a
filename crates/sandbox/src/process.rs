//! Child processes that never outlive their owner.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::state::open_to_append;

const POLL: Duration = Duration::from_millis(20);
const START_LIMIT: Duration = Duration::from_secs(120);
const STOP_LIMIT: Duration = Duration::from_secs(10);

/// Waits for its input to close, which happens however the owner ends, then ends its group.
/// The first signal lets PostgreSQL give back its shared memory.
const GUARD: &str = "trap '' INT TERM HUP; read _; kill -s INT 0; sleep 2; kill -s KILL 0";

/// A process group that is killed when this value is dropped or its process dies, even by SIGKILL.
pub struct ProcessGroup {
    guard: Child,
}

impl ProcessGroup {
    /// An empty group. `held` stays open, and so keeps its lock, until the group is gone.
    pub fn new(held: Option<File>) -> Result<Self> {
        let guard = Command::new("/bin/sh")
            .args(["-c", GUARD])
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(held.map_or_else(Stdio::null, Stdio::from))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self { guard })
    }

    /// Starts `command` in the group, with its output appended to `log`.
    pub fn spawn(&self, name: &str, command: &mut Command, log: &Path) -> Result<Process> {
        let output = open_to_append(log)?;
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(Pid::from_child(&self.guard).as_raw_pid())
            .spawn()
            .with_context(|| format!("cannot start {name} ({:?})", command.get_program()))?;
        Ok(Process { name: name.to_owned(), child, log: log.to_owned(), stop_signal: Signal::KILL })
    }

    /// Runs `command` to its end, which must be a success.
    pub(crate) async fn run(&self, name: &str, command: &mut Command, log: &Path) -> Result<()> {
        let mut process = self.spawn(name, command, log)?;
        let status = process.wait().await;
        ensure!(status.success(), process.failure(&format!("failed ({status})")));
        Ok(())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.guard), Signal::KILL);
        let _ = self.guard.wait();
    }
}

/// A child process. Dropping it stops the process and waits for its end.
pub struct Process {
    pub(crate) name: String,
    child: Child,
    log: PathBuf,
    stop_signal: Signal,
}

impl Process {
    /// For a program with state to save, which SIGKILL would not let it do.
    pub(crate) fn stopped_by(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Sends SIGTERM.
    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    /// Sends SIGKILL.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        // Once the process is reaped, its id may be another's.
        if self.exit_status().is_none() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// Waits for the process to end.
    pub async fn wait(&mut self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Repeats `probe` until it succeeds. Gives up early if the process ends.
    pub(crate) async fn until<T, F>(&mut self, mut probe: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let deadline = Instant::now() + START_LIMIT;
        let mut pause = POLL;
        loop {
            let outcome = tokio::time::timeout(Duration::from_secs(60), probe()).await;
            if let Some(status) = self.exit_status() {
                return Err(self.failure(&format!("stopped while starting ({status})")));
            }
            match outcome.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(value) => return Ok(value),
                Err(error) if Instant::now() > deadline => {
                    return Err(self.failure(&format!("did not become ready: {error:#}")));
                }
                Err(_) => tokio::time::sleep(pause).await,
            }
            pause = (pause * 2).min(POLL * 10);
        }
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        anyhow!("{} {what}. The end of {}:\n{}", self.name, self.log.display(), tail(&self.log, 15))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.stop_signal);
        let deadline = Instant::now() + STOP_LIMIT;
        while self.exit_status().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.kill();
        let _ = self.child.wait();
    }
}

/// The last lines of a log; nothing if it cannot be read.
pub fn tail(log: &Path, lines: usize) -> String {
    let bytes = std::fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let all: Vec<&str> = text.lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}
