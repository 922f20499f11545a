//! `corbel run` under a test's control.

use std::process::ExitStatus;

use corbel_sandbox::{Process, ProcessGroup};

use super::waiting::PATIENCE;
use super::{CORBEL, Sandbox};

pub(super) struct Controllers {
    running: Option<Process>,
    group: ProcessGroup,
}

impl Controllers {
    pub(super) fn new() -> Self {
        Self { running: None, group: ProcessGroup::new(None).unwrap() }
    }
}

impl Sandbox {
    fn controllers(&mut self) -> &mut Controllers {
        &mut self.private.as_mut().expect("only a private sandbox has controllers of its own").controllers
    }

    /// Starts `corbel run` with extra flags, and does not wait for it.
    pub(crate) fn start_controllers(&mut self, flags: &[&str]) {
        assert!(self.controllers().running.is_none(), "the controllers are running already");
        let process = self.spawn_controllers("corbel", flags);
        self.controllers().running = Some(process);
    }

    /// Starts a further `corbel run`, which writes to `info.dir.log(name)` and is killed when dropped.
    pub(crate) fn spawn_controllers(&mut self, name: &str, flags: &[&str]) -> Process {
        let (mut command, log) = (self.command(CORBEL), self.info.dir.log(name));
        self.controllers().group.spawn(name, command.arg("run").args(flags), &log).unwrap()
    }

    /// Sends SIGTERM and waits for the end.
    pub(crate) async fn stop_controllers(&mut self) -> ExitStatus {
        let mut process = self.controllers().running.take().expect("the controllers are not running");
        process.terminate();
        tokio::time::timeout(PATIENCE, process.wait()).await.expect("the controllers did not stop on SIGTERM")
    }

    /// Sends SIGKILL and waits for the end.
    pub(crate) fn kill_controllers(&mut self) {
        drop(self.controllers().running.take().expect("the controllers are not running"));
    }

    /// Stops the controllers with SIGTERM and starts them again.
    pub(crate) async fn restart_controllers(&mut self, flags: &[&str]) {
        self.stop_controllers().await;
        self.start_controllers(flags);
    }

    /// What the controllers have logged, over all their starts.
    pub(crate) fn log(&self) -> String {
        corbel_sandbox::tail(&self.info.dir.log("corbel"), usize::MAX)
    }
}
