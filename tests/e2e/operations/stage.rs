//! One sandbox without controllers, on which tests take turns to run their own.

use std::{ops::Deref, process::Command};

use corbel_sandbox::ProcessGroup;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use super::LEASE;
use crate::support::*;

/// What earlier tests have left in their namespaces is still there.
pub(super) struct Stage {
    sandbox: Sandbox,
    group: ProcessGroup,
    _turn: Option<MutexGuard<'static, Option<Sandbox>>>,
}

impl Deref for Stage {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Stage {
    pub(super) async fn take() -> Self {
        static OWNER: Mutex<Option<Sandbox>> = Mutex::const_new(None);
        let mut turn = OWNER.lock().await;
        let owner = match &mut *turn {
            Some(owner) => owner,
            none => none.insert(Sandbox::private(Options { aws: true, postgres: true, ..BARE }).await),
        };
        let info = owner.info.clone();
        Self { sandbox: Sandbox::attach(&info).await, group: ProcessGroup::new(None).unwrap(), _turn: Some(turn) }
    }

    /// A sandbox for one test alone.
    pub(super) async fn private(options: Options) -> Self {
        Self { sandbox: Sandbox::private(options).await, group: ProcessGroup::new(None).unwrap(), _turn: None }
    }

    /// Starts `corbel run` with these flags, its Leases in the test's namespace, and waits until it is ready.
    pub(super) async fn start(&self, name: &str, flags: &str) -> Replica {
        self.spawn(name, flags, self.command(CORBEL)).await
    }

    /// As [`Stage::start`], with only the rights of `user`.
    pub(super) async fn start_as(&self, user: &str, flags: &str) -> Replica {
        let admin = std::fs::read_to_string(self.info.dir.kubeconfig()).unwrap();
        let mut config = corbel_sandbox::parse_yaml(&admin).unwrap().remove(0);
        config["users"][0]["user"]["as"] = user.into();
        let path = self.info.dir.kubeconfig().with_extension(user);
        std::fs::write(&path, config.to_string()).unwrap();
        let mut command = self.command(CORBEL);
        command.env("KUBECONFIG", path);
        self.spawn(user, flags, command).await
    }

    pub(super) async fn spawn(&self, name: &str, flags: &str, mut command: Command) -> Replica {
        let log = self.info.dir.log(&format!("{}-{name}", self.namespace));
        command.args(["run", "--namespace", &self.namespace]).args(flags.split_whitespace()).env("HOSTNAME", name);
        // So that a Lease lapses only in a test of that, however busy the machine is.
        if flags.contains("--leader-elect") && !flags.contains("--lease-duration") {
            command.arg("--lease-duration=1h");
        }
        let replica = Replica::spawn(&self.group, &mut command, log).await;
        self.eventually("it is ready", async || replica.get("/readyz").await.0, |status| *status == 200).await;
        replica
    }

    /// Waits until the replica of this name holds a Lease, and returns the Lease's spec.
    pub(super) async fn led_by(&self, lease: &str, name: &str) -> Value {
        let holder = |lease: &Value| Some(lease["spec"]["holderIdentity"].as_str()?.split_once('_')?.0.to_owned());
        let is_led = |lease: &Value| holder(lease).as_deref() == Some(name);
        self.until(LEASE, lease, &format!("is led by {name}"), is_led).await["spec"].take()
    }
}
