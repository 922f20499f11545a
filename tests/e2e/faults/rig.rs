//! A private sandbox, and a `corbel run` that reaches it only through the proxies.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use corbel_sandbox::{Environment, Process, ProcessGroup};
use kube::api::ListParams;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::proxy;
use super::state::{ADMIN_SECRET, AWS_CONFIG, POSTGRES_CONFIG, all_kinds};
use super::wire::Wire;
use crate::support::accounts::SYSTEM;
use crate::support::*;

/// The same in every sandbox, and so are all derived names.
const INSTALLATION: &str = "faults";
const LEASE: Kind = ("coordination.k8s.io/v1", "Lease");
/// Here a claim's Secret holds the master user, and no role of its own.
pub(super) const REGION_OF_MASTER_USERS: &str = "us-east-2";
pub(super) const SHARED_COMPOSITION: &str = include_str!("../../../compositions/postgresql/shared.yaml");
const CATALOG: [&str; 8] = [
    "postgresql/definition",
    "postgresql/aws",
    "postgresql/aurora",
    "postgresql/shared",
    "bucket/definition",
    "bucket/aws",
    "queue/definition",
    "queue/aws",
];

pub(super) struct Rig {
    pub(super) wire: Arc<Wire>,
    pub(super) binary: PathBuf,
    /// Whether the next process is started with `--leader-elect`.
    pub(super) elects: bool,
    /// Whether it is started with `--crossplane`.
    pub(super) is_legacy: bool,
    corbel: Option<Replica>,
    logs: Vec<PathBuf>,
    starts: u32,
    restarted_api_server: Option<Process>,
    group: ProcessGroup,
    pub(super) sandbox: Sandbox,
}

impl Rig {
    /// Corbel is not running yet. `CORBEL_FAULTS_BINARY` names another build of it than the tests' own.
    pub(super) async fn new(options: Options) -> Self {
        let (sandbox, wire) = (Sandbox::untouched(options).await, Arc::<Wire>::default());
        let address = proxy::kubernetes::start(wire.clone(), sandbox.cluster.client()).await;
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
            "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "current-context": "proxy",
        });
        std::fs::write(sandbox.info.dir.kubeconfig().with_extension("proxy"), kubeconfig.to_string()).unwrap();
        Self {
            wire,
            binary: std::env::var_os("CORBEL_FAULTS_BINARY").map_or(CORBEL.into(), PathBuf::from),
            elects: false,
            is_legacy: false,
            corbel: None,
            logs: Vec::new(),
            starts: 0,
            restarted_api_server: None,
            group: ProcessGroup::new(None).unwrap(),
            sandbox,
        }
    }

    /// With AWS, the shared PostgreSQL server, and the catalog's compositions for both.
    pub(super) async fn with_databases(rds_servers: bool) -> Self {
        let mut rig = Self::new(Options { aws: true, rds_servers, postgres: true, ..BARE }).await;
        let (system, info) = (rig.sandbox.within(SYSTEM).await, &rig.sandbox.info);
        let aws = proxy::aws::start(rig.wire.clone(), info.aws_endpoint.clone().unwrap()).await;
        system.patch(AWS_CONFIG, "default", json!({"spec": {"endpoint": format!("http://{aws}")}})).await;
        let admin = info.postgres_admin.as_ref().unwrap();
        let server = format!("{}:{}", admin.host, admin.port).parse().unwrap();
        let postgres = proxy::postgres::start(rig.wire.clone(), server).await;
        let address = json!({"host": postgres.ip().to_string(), "port": postgres.port().to_string()});
        system.patch(SECRET, ADMIN_SECRET, json!({"stringData": address})).await;
        system.patch(POSTGRES_CONFIG, "default", json!({"spec": {"sslMode": "disable", "caBundle": null}})).await;

        let network = format!("aws-{REGION_OF_MASTER_USERS}");
        system.patch(ENVIRONMENT_CONFIG, &network, json!({"data": {"applicationRole": false}})).await;
        for file in CATALOG {
            system
                .apply(&std::fs::read_to_string(repository().join(format!("compositions/{file}.yaml"))).unwrap())
                .await;
        }
        rig.start().await;
        for definition in system.list(DEFINITION).await {
            system.ready(DEFINITION, name_of(&definition)).await;
        }
        rig
    }

    pub(super) fn corbel(&self) -> &Replica {
        self.corbel.as_ref().expect("Corbel is running")
    }

    /// Starts Corbel, and returns the process that ran until now.
    pub(super) async fn start(&mut self) -> Option<Replica> {
        let (dir, mut command) = (&self.sandbox.info.dir, Command::new(&self.binary));
        Environment::of(&self.sandbox.info)
            .apply(&mut command)
            .env("KUBECONFIG", dir.kubeconfig().with_extension("proxy"));
        command.args(["run", "--installation-id", INSTALLATION]).args(self.elects.then_some("--leader-elect"));
        command.args(["--controllers=core", "--crossplane"].into_iter().filter(|_| self.is_legacy));
        self.starts += 1;
        let log = dir.log(&format!("corbel-{}", self.starts));
        self.logs.push(log.clone());
        self.corbel.replace(Replica::spawn(&self.group, &mut command, log).await)
    }

    /// Sends SIGKILL, and waits for the end.
    pub(super) fn kill(&mut self) {
        self.corbel = None;
    }

    pub(super) async fn restart(&mut self) {
        self.kill();
        self.start().await;
    }

    /// Restarts Corbel as a leader, which need not wait for an earlier one's Leases to lapse.
    pub(super) async fn restart_as_leader(&mut self) {
        self.kill();
        let leases = self.sandbox.cluster.api(LEASE.0, LEASE.1, Some(SYSTEM)).await.unwrap();
        leases.delete_collection(&Default::default(), &ListParams::default()).await.unwrap();
        self.elects = true;
        self.start().await;
    }

    pub(super) async fn until_idle(&self, objects: &[Value]) {
        self.corbel().until_idle(&self.sandbox, objects).await;
    }

    /// A new process must find nothing to do for `objects`.
    pub(super) async fn check_rest(&mut self, objects: &[Value]) {
        self.wire.take_writes();
        self.elects = false;
        self.restart().await;
        self.until_idle(objects).await;
        let writes: Vec<String> = self.wire.take_writes().iter().map(ToString::to_string).collect();
        assert!(writes.is_empty(), "a further round wrote {writes:#?}");
    }

    /// No password may be in a write that is not a Secret's data, in a log, or in the running process's metrics.
    pub(super) async fn check_secrecy(&mut self) {
        let (log, (_, metrics)) = (self.take_log(), self.corbel().get("/metrics").await);
        assert!(!log.contains("panicked"), "{log}");
        let mut leaks = self.wire.leaks.lock().unwrap();
        leaks.add_password(&self.sandbox.info.postgres_admin.as_ref().unwrap().password);
        leaks.add_text("the log", log);
        leaks.add_text("the metrics", metrics);
        let places = leaks.find();
        drop(leaks);
        assert!(places.is_empty(), "a password shows in {places:?}");
    }

    /// The logs of the latest process, and of those that have ended since the last call.
    pub(super) fn take_log(&mut self) -> String {
        let log = self.logs.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        self.logs.drain(..self.logs.len().saturating_sub(1)).for_each(|path| std::fs::remove_file(path).unwrap());
        log
    }

    /// Kills the API server, calls `meanwhile`, and waits until a new one serves every kind.
    pub(super) async fn restart_api_server(&mut self, meanwhile: impl FnOnce()) {
        let mut server = self.sandbox.server("kube-apiserver");
        // The tally could not tell whether a write without an answer has taken effect.
        self.wire.drained().await;
        // A server that is not ready yet hides custom kinds, and a namespace controller that asks it then removes
        // Namespaces whose objects remain. Behind a load balancer it could not ask.
        let manager = self.sandbox.server("kube-controller-manager");
        manager.signal(Signal::STOP);
        server.signal(Signal::KILL);
        meanwhile();
        let log = self.sandbox.info.dir.log("kube-apiserver");
        let mut spawn = || self.group.spawn("kube-apiserver", &mut server.command, &log).unwrap();
        let (process, cluster) = (self.restarted_api_server.insert(spawn()), &self.sandbox.cluster);
        let serves = async || {
            // The old one may still have held the port.
            if process.exit_status().is_some() {
                *process = spawn();
            }
            cluster.get_text("/readyz").await?;
            for (version, kind) in all_kinds() {
                cluster.api(version, kind, None).await?.list(&ListParams::default().limit(1)).await?;
            }
            anyhow::Ok(())
        };
        let outcome = poll(serves, Result::is_ok).await;
        manager.signal(Signal::CONT);
        assert!(outcome.is_ok(), "no API server: {outcome:?}\n{}", corbel_sandbox::tail(&log, 10));
    }

    /// Kills one of the shared server's processes, at which it ends all sessions and recovers from its log.
    pub(super) async fn crash_postgres(&self, meanwhile: impl FnOnce()) {
        let superuser = self.sandbox.info.postgres_superuser.as_ref().unwrap();
        let (victim, bystander) = (superuser.connect().await.unwrap(), superuser.connect().await.unwrap());
        let pid: i32 = victim.query_one("SELECT pg_backend_pid()", &[]).await.unwrap().get(0);
        self.wire.drained().await;
        kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
        self.sandbox.eventually("the sessions have ended", async || bystander.is_closed(), |closed| *closed).await;
        meanwhile();
        self.sandbox.eventually("the server is back", async || superuser.connect().await.is_ok(), |up| *up).await;
    }
}
