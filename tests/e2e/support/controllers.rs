//! `corbel run` under a test's control. As in the chart, core and each provider are a process with its own account.

use std::process::{Command, ExitStatus};

use corbel_sandbox::{Environment, Info, Process, ProcessGroup};

use super::accounts::kubeconfig_of;
use super::waiting::PATIENCE;
use super::{CORBEL, Sandbox};

const ALL: &str = "core,aws,postgres";
/// Providers get these flags, each with its value if it has one, and core gets all.
const PROVIDER_FLAGS: [(&str, usize); 4] =
    [("--installation-id", 1), ("--leader-elect", 0), ("--poll-interval", 1), ("--take-over", 0)];

/// The package manager also needs these.
const PACKAGE_FLAGS: [&str; 3] = ["--default-activations=", "--dependency-changes=", "--package-certificate-lifetime="];

pub(super) struct Controllers {
    running: Vec<Process>,
    group: ProcessGroup,
}

impl Controllers {
    pub(super) fn new() -> Self {
        Self { running: Vec::new(), group: ProcessGroup::new(None).unwrap() }
    }

    pub(super) fn start(&mut self, info: &Info, flags: &[&str]) {
        assert!(self.running.is_empty(), "the controllers are running already");
        let (components, flags) = split_off_components(flags);
        let tofu = (components == ALL && !info.options.providers.is_empty()).then_some("tofu");
        for component in components.split(',').chain(tofu) {
            self.running.push(self.spawn(info, "corbel", component, &flags));
        }
    }

    fn spawn(&self, info: &Info, name: &str, component: &str, flags: &[&str]) -> Process {
        let mut command = run_command(info, component);
        if component == "core" {
            command.args(flags);
        } else {
            for (flag, values) in PROVIDER_FLAGS {
                command.args(flags.iter().skip_while(|given| **given != flag).take(1 + values));
            }
            command.args(flags.iter().filter(|given| PACKAGE_FLAGS.iter().any(|flag| given.starts_with(flag))));
        }
        self.group.spawn(name, &mut command, &info.dir.log(name)).unwrap()
    }
}

/// The value of `--controllers`, and the other flags.
fn split_off_components<'a>(flags: &[&'a str]) -> (&'a str, Vec<&'a str>) {
    match flags.iter().position(|flag| *flag == "--controllers") {
        Some(at) => (flags[at + 1], [&flags[..at], &flags[at + 2..]].concat()),
        None => (ALL, flags.to_vec()),
    }
}

fn run_command(info: &Info, component: &str) -> Command {
    let mut command = Command::new(CORBEL);
    Environment::of(info).apply(&mut command).args(["run", "--controllers", component]);
    command.env("KUBECONFIG", kubeconfig_of(info, &format!("corbel-{component}")));
    command
}

impl Sandbox {
    fn own_controllers(&mut self) -> (&mut Controllers, &Info) {
        (&mut self.private.as_mut().expect("only a private sandbox has controllers of its own").controllers, &self.info)
    }

    /// `corbel run` for `core`, `aws`, `postgres` or `tofu`, under that one's account.
    pub(crate) fn run_command(&self, component: &str) -> Command {
        run_command(&self.info, component)
    }

    /// Starts the controllers with extra flags, and does not wait for them.
    pub(crate) fn start_controllers(&mut self, flags: &[&str]) {
        let (controllers, info) = self.own_controllers();
        controllers.start(info, flags);
    }

    /// Starts a further process, which writes to `info.dir.log(name)` and is killed when dropped. It runs the first of
    /// `--controllers`, or core.
    pub(crate) fn spawn_controllers(&mut self, name: &str, flags: &[&str]) -> Process {
        let ((controllers, info), (components, flags)) = (self.own_controllers(), split_off_components(flags));
        controllers.spawn(info, name, components.split(',').next().unwrap(), &flags)
    }

    fn take_processes(&mut self) -> Vec<Process> {
        let processes = std::mem::take(&mut self.own_controllers().0.running);
        assert!(!processes.is_empty(), "the controllers are not running");
        processes
    }

    /// Sends SIGTERM and waits for the end. Returns a failure if any process has had one.
    pub(crate) async fn stop_controllers(&mut self) -> ExitStatus {
        let mut processes = self.take_processes();
        processes.iter_mut().for_each(Process::terminate);
        let ends = futures::future::join_all(processes.iter_mut().map(Process::wait));
        let ends = tokio::time::timeout(PATIENCE, ends).await.expect("the controllers did not stop on SIGTERM");
        ends.into_iter().find(|status| !status.success()).unwrap_or_default()
    }

    /// Sends SIGKILL and waits for the end.
    pub(crate) fn kill_controllers(&mut self) {
        self.take_processes().iter_mut().for_each(Process::kill);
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
