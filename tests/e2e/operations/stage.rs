//! One sandbox without controllers, on which tests take turns to run their own.

use std::{
    collections::BTreeMap,
    ops::Deref,
    path::PathBuf,
    process::{Command, ExitStatus},
};

use corbel_sandbox::{Process, ProcessGroup};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::{Mutex, MutexGuard},
};

use super::LEASE;
use crate::support::*;

/// What earlier tests have left in their namespaces is still there.
pub(super) struct Stage {
    sandbox: Sandbox,
    group: ProcessGroup,
    _turn: MutexGuard<'static, Option<Sandbox>>,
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
        Self { sandbox: Sandbox::attach(&info).await, group: ProcessGroup::new(None).unwrap(), _turn: turn }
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

    async fn spawn(&self, name: &str, flags: &str, mut command: Command) -> Replica {
        let log = self.info.dir.log(&format!("{}-{name}", self.namespace));
        command.args(["run", "--log-format=json", "--metrics-address=127.0.0.1:0", "--namespace", &self.namespace]);
        command.args(flags.split_whitespace()).env("HOSTNAME", name).env("CORBEL_LOG", "warn,corbel=debug");
        let process = self.group.spawn(name, &mut command, &log).unwrap();
        let mut replica = Replica { process, log, address: String::new() };
        replica.address = replica.logged("serving metrics and probes").await["address"].as_str().unwrap().to_owned();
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

/// One `corbel run`. It is killed when dropped.
pub(super) struct Replica {
    process: Process,
    log: PathBuf,
    address: String,
}

impl Replica {
    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process.id().try_into().unwrap()).unwrap(), signal).unwrap();
    }

    pub(super) async fn ended(&mut self) -> ExitStatus {
        let status = poll(async || self.process.exit_status(), Option::is_some).await;
        status.unwrap_or_else(|_| panic!("it is still running: {:#?}", self.lines())).unwrap()
    }

    /// Its log so far, every line of which must be JSON.
    pub(super) fn lines(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
    }

    /// Waits for a line whose message contains `text`.
    pub(super) async fn logged(&self, text: &str) -> Value {
        let find = async || self.lines().into_iter().find(|line| line["message"].as_str().unwrap().contains(text));
        poll(find, Option::is_some).await.unwrap_or_else(|_| panic!("no {text:?} in {:#?}", self.lines())).unwrap()
    }

    /// The paths of the objects that it has tried to write, other than Leases and events.
    pub(super) fn writes(&self) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line["message"] == "write").map(|mut line| line["path"].take()).collect()
    }

    pub(super) async fn get(&self, path: &str) -> (u16, String) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).await.unwrap(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// Each series, as it is written, with its value.
    pub(super) async fn metrics(&self) -> BTreeMap<String, f64> {
        let (_, page) = self.get("/metrics").await;
        assert!(page.ends_with("# EOF\n"), "{page}");
        let samples = page.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    /// Waits until a series has a value that passes `holds`.
    pub(super) async fn shows(&self, series: &str, holds: impl Fn(f64) -> bool) {
        let seen = poll(async || self.metrics().await, |all| all.get(series).is_some_and(|value| holds(*value))).await;
        if let Err(mut all) = seen {
            all.retain(|name, _| !name.contains("_bucket"));
            panic!("{series} is {:?} in {all:#?}", all.get(series));
        }
    }
}
