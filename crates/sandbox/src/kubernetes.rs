//! etcd, the API server and the controller manager.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::json;

use crate::ports::Port;
use crate::programs::Programs;
use crate::state::write_private;
use crate::supervisor::Host;
use crate::{Cluster, Options, Process};

pub(crate) struct ControlPlane {
    pub(crate) cluster: Cluster,
    api_server: Process,
    etcd: Process,
    _ports: [Port; 3],
}

impl ControlPlane {
    pub(crate) async fn start(host: &Host, programs: &Programs, options: &Options) -> Result<Self> {
        let [client, peer] = [Port::any()?, Port::any()?];
        let port = Port::remembered(&host.dir, "kubernetes")?;
        let mut etcd = start_etcd(host, &programs.etcd, &client, &peer)?;
        etcd.until(|| client.accepts()).await?;
        let mut api_server = start_api_server(host, &programs.api_server, &client, &port, options)?;
        write_kubeconfig(host, &port)?;
        let cluster = Cluster::connect(&host.dir.kubeconfig()).await?;
        api_server.until(|| cluster.get_text("/readyz")).await?;
        Ok(Self { cluster, api_server, etcd, _ports: [client, peer, port] })
    }

    pub(crate) async fn start_controller_manager(&self, host: &Host, programs: &Programs) -> Result<Process> {
        let mut process = host.spawn(
            "kube-controller-manager",
            clean_command(&programs.controller_manager).arg("--kubeconfig").arg(host.dir.kubeconfig()).args([
                "--controllers=garbagecollector,namespace,serviceaccount,clusterrole-aggregation,pvc-protection,\
                 pv-protection,persistentvolume-binder",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=200",
                "--kube-api-burst=400",
            ]),
        )?;
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": "default"}});
        let has_worked = || async {
            ensure!(!self.cluster.reread(&account).await?.is_null(), "there is no default service account");
            Ok(())
        };
        process.until(has_worked).await?;
        Ok(process)
    }

    pub(crate) fn processes(&mut self) -> [&mut Process; 2] {
        [&mut self.api_server, &mut self.etcd]
    }
}

/// Set by the benchmark, whose etcd is to wait for the disk as one in production does.
const SYNC_ETCD: &str = "CORBEL_SANDBOX_SYNC_ETCD";

const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: None, users: ['system:apiserver']}, {level: Metadata}]
";

/// These programs read settings, proxies and in-cluster credentials from the environment.
fn clean_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    // A wrapper script needs the PATH.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

fn start_etcd(host: &Host, program: &Path, client: &Port, peer: &Port) -> Result<Process> {
    let [client, peer] = [client, peer].map(|port| format!("http://{}", port.address));
    let mut command = clean_command(program);
    command
        .env("ETCD_UNSUPPORTED_ARCH", "arm64")
        .arg("--data-dir")
        .arg(host.dir.path().join("etcd"))
        .args(["--listen-client-urls", &client, "--advertise-client-urls", &client])
        .args(["--listen-peer-urls", &peer])
        // A lone member still waits for one election.
        .args(["--heartbeat-interval=50", "--election-timeout=250"])
        .args(std::env::var_os(SYNC_ETCD).is_none().then_some("--unsafe-no-fsync"))
        .args(["--logger=zap", "--log-level=warn"]);
    Ok(host.spawn("etcd", &mut command)?.stopped_by(Signal::TERM))
}

fn start_api_server(host: &Host, program: &Path, etcd: &Port, port: &Port, options: &Options) -> Result<Process> {
    let authority = &host.authority;
    let [certificate, key] =
        authority.server("kube-apiserver", "127.0.0.1")?.write(&authority.folder, "kube-apiserver")?;
    let [signing_key, public_key] = authority.service_account_keys()?;
    let mut command = clean_command(program);
    for (flag, path) in [
        ("--tls-cert-file", certificate),
        ("--tls-private-key-file", key),
        ("--client-ca-file", host.dir.ca_certificate()),
        ("--service-account-signing-key-file", signing_key),
        ("--service-account-key-file", public_key),
    ] {
        command.arg(flag).arg(path);
    }
    command
        .arg(format!("--etcd-servers=http://{}", etcd.address))
        .arg(format!("--secure-port={}", port.number()))
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            // No controller here would ever remove the finalizers that this plugin adds.
            "--disable-admission-plugins=StorageObjectInUseProtection",
        ]);
    if options.audit {
        let log = host.dir.log("audit");
        let policy = log.with_extension("policy.yaml");
        write_private(&policy, AUDIT_POLICY)?;
        command.arg("--audit-policy-file").arg(policy).arg("--audit-log-path").arg(log);
    }
    host.spawn("kube-apiserver", &mut command)
}

fn write_kubeconfig(host: &Host, port: &Port) -> Result<()> {
    let admin = host.authority.client("sandbox-admin", "system:masters")?;
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "corbel-sandbox", "cluster": {
            "server": format!("https://{}", port.address),
            "certificate-authority-data": BASE64_STANDARD.encode(&host.authority.certificate),
        }}],
        "users": [{"name": "sandbox-admin", "user": {
            "client-certificate-data": BASE64_STANDARD.encode(admin.certificate),
            "client-key-data": BASE64_STANDARD.encode(admin.key),
        }}],
        "contexts": [{"name": "corbel-sandbox", "context": {"cluster": "corbel-sandbox", "user": "sandbox-admin"}}],
        "current-context": "corbel-sandbox",
    });
    write_private(&host.dir.kubeconfig(), &serde_json::to_string_pretty(&kubeconfig)?)
}
