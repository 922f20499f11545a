//! A `corbel run` whose log and metrics a test reads.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use corbel_sandbox::{Process, ProcessGroup};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Sandbox, poll};

/// One `corbel run`. It is killed when dropped.
pub(crate) struct Replica {
    process: Process,
    log: PathBuf,
    address: String,
}

impl Replica {
    /// Starts a `corbel run` command with a detailed log, and waits until it serves its metrics.
    pub(crate) async fn spawn(group: &ProcessGroup, command: &mut Command, log: PathBuf) -> Self {
        command.args(["--log-format=json", "--metrics-address=127.0.0.1:0"]).env("CORBEL_LOG", "warn,corbel=debug");
        let process = group.spawn("corbel", command, &log).unwrap();
        let mut replica = Self { process, log, address: String::new() };
        replica.address = replica.logged("serving metrics and probes").await["address"].as_str().unwrap().to_owned();
        replica
    }

    /// Its resident memory, in KiB.
    pub(crate) fn memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("a running process");
        size.trim_end_matches("kB").trim().parse().unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process.id().try_into().unwrap()).unwrap(), signal).unwrap();
    }

    pub(crate) async fn ended(&mut self) -> ExitStatus {
        let status = poll(async || self.process.exit_status(), Option::is_some).await;
        status.unwrap_or_else(|_| panic!("it is still running: {:#?}", self.lines())).unwrap()
    }

    /// Its log so far, every line of which must be JSON.
    pub(crate) fn lines(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
    }

    /// Waits for a line whose message contains `text`.
    pub(crate) async fn logged(&self, text: &str) -> Value {
        let find = async || self.lines().into_iter().find(|line| line["message"].as_str().unwrap().contains(text));
        poll(find, Option::is_some).await.unwrap_or_else(|_| panic!("no {text:?} in {:#?}", self.lines())).unwrap()
    }

    /// The paths of the objects that it has tried to write, other than Leases and events.
    pub(crate) fn writes(&self) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line["message"] == "write").map(|mut line| line["path"].take()).collect()
    }

    pub(crate) async fn get(&self, path: &str) -> (u16, String) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).await.unwrap(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// Each series, as it is written, with its value.
    pub(crate) async fn metrics(&self) -> BTreeMap<String, f64> {
        let (_, page) = self.get("/metrics").await;
        assert!(page.ends_with("# EOF\n"), "{page}");
        let samples = page.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
        samples.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
    }

    /// Waits until no pass runs or waits, and this process has made one for each of `objects`.
    pub(crate) async fn until_idle(&self, sandbox: &Sandbox, objects: &[Value]) {
        let series = |object: &Value| {
            let (kind, version) = (object["kind"].as_str().unwrap(), object["apiVersion"].as_str().unwrap());
            format!(
                "corbel_passes_total{{controller=\"{kind}.{}\",result=\"done\"}}",
                version.split_once('/').unwrap().0
            )
        };
        let owed: Vec<String> =
            objects.iter().filter(|object| object["status"]["conditions"].is_array()).map(series).collect();
        let unfinished = async || {
            let metrics = self.metrics().await;
            let lags = |name: &&String| {
                metrics.get(*name).is_none_or(|done| *done < owed.iter().filter(|other| other == name).count() as f64)
            };
            let is_work =
                |name: &str| name.starts_with("corbel_queue_depth") || name.starts_with("corbel_passes_running");
            let busy = metrics.iter().filter(|(name, count)| is_work(name) && **count > 0.0).map(|(name, _)| name);
            owed.iter().filter(lags).chain(busy).cloned().collect::<Vec<_>>()
        };
        sandbox.eventually("Corbel is idle", unfinished, Vec::is_empty).await;
    }

    /// Waits until a series has a value that passes `holds`.
    pub(crate) async fn shows(&self, series: &str, holds: impl Fn(f64) -> bool) {
        let seen = poll(async || self.metrics().await, |all| all.get(series).is_some_and(|value| holds(*value))).await;
        if let Err(mut all) = seen {
            all.retain(|name, _| !name.contains("_bucket"));
            panic!("{series} is {:?} in {all:#?}", all.get(series));
        }
    }
}
