//! The real Crossplane as a process beside the sandbox.

use std::{env, fs, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use corbel_sandbox::{Process, ProcessGroup};
use serde_json::{Value, json};

use crate::support::Sandbox;

pub(super) const VARIABLES: [&str; 3] =
    ["CORBEL_TEST_CROSSPLANE", "CORBEL_TEST_CROSSPLANE_CRDS", "CORBEL_TEST_PATCH_AND_TRANSFORM"];

/// Crossplane 1.20's program and its folder of CRDs, and function-patch-and-transform.
///
/// Both programs serve metrics on all interfaces unless they are built not to.
pub(super) struct Crossplane {
    paths: [String; 3],
    folder: tempfile::TempDir,
    function: Option<Process>,
    group: ProcessGroup,
}

impl Crossplane {
    pub(super) fn from_environment() -> Option<Self> {
        let [program, crds, function] = VARIABLES.map(|name| env::var(name).ok());
        let (folder, group) = (tempfile::tempdir().unwrap(), ProcessGroup::new(None).unwrap());
        Some(Self { paths: [program?, crds?, function?], folder, function: None, group })
    }

    /// Installs the CRDs, and starts the function as if the package manager had.
    pub(super) async fn install(&mut self, sandbox: &Sandbox) {
        sandbox.kubectl(&["apply", "--server-side", "--filename", &self.paths[1]]).await.success();
        sandbox.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).await.success();
        sandbox.apply("{apiVersion: v1, kind: Namespace, metadata: {name: crossplane-system}}").await;

        // The sandbox has a certificate for a server on loopback, and one for a client.
        let dir = &sandbox.info.dir;
        let kubeconfig: Value = serde_json::from_slice(&fs::read(dir.kubeconfig()).unwrap()).unwrap();
        let decoded =
            |field: &str| BASE64_STANDARD.decode(kubeconfig["users"][0]["user"][field].as_str().unwrap()).unwrap();
        let server =
            ["crt", "key"].map(|part| fs::read(dir.path().join(format!("pki/kube-apiserver.{part}"))).unwrap());
        for (side, [certificate, key]) in
            [("server", server), ("client", ["client-certificate-data", "client-key-data"].map(decoded))]
        {
            let folder = self.certificates(side);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("tls.crt"), certificate).unwrap();
            fs::write(folder.join("tls.key"), key).unwrap();
            fs::copy(dir.ca_certificate(), folder.join("ca.crt")).unwrap();
        }
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = sandbox.command(&self.paths[2]);
        command.args(["--address", &address, "--tls-certs-dir"]).arg(self.certificates("server"));
        self.function = Some(self.group.spawn("function", &mut command, &dir.log("function")).unwrap());

        let (kind, name) = (("pkg.crossplane.io/v1", "FunctionRevision"), "function-patch-and-transform");
        let metadata = json!({"name": name, "labels": {"pkg.crossplane.io/package": name}, "annotations": {"crossplane.io/paused": "true"}});
        let spec = json!({"desiredState": "Active", "image": "never-pulled", "revision": 1});
        sandbox.apply_value(json!({"apiVersion": kind.0, "kind": kind.1, "metadata": metadata, "spec": spec})).await;
        sandbox.patch_status(kind, name, json!({"endpoint": address})).await;
    }

    pub(super) fn certificates(&self, side: &str) -> PathBuf {
        self.folder.path().join(side)
    }

    /// Starts the core, which is killed when dropped.
    pub(super) fn start(&self, sandbox: &Sandbox) -> Process {
        let mut command = sandbox.command(&self.paths[0]);
        command.args(["core", "start", "--metrics-port=0", "--health-probe-port=0"]).env("WEBHOOK_ENABLED", "false");
        command.arg("--tls-client-certs-dir").arg(self.certificates("client"));
        command.arg("--cache-dir").arg(self.folder.path().join("cache"));
        self.group.spawn("crossplane", &mut command, &sandbox.info.dir.log("crossplane")).unwrap()
    }
}
