//! Flux's controllers and a Git server, as processes on loopback.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use corbel_sandbox::{Process, ProcessGroup};
use tempfile::TempDir;

use crate::support::tools::in_repository;
use crate::support::{Sandbox, run};

/// The two programs, and folders or files with their CRDs, separated as in `PATH`.
pub(super) const VARIABLES: [&str; 3] =
    ["CORBEL_TEST_FLUX_SOURCE", "CORBEL_TEST_FLUX_KUSTOMIZE", "CORBEL_TEST_FLUX_CRDS"];

pub(super) struct Flux {
    processes: Vec<Process>,
    group: ProcessGroup,
    folder: TempDir,
    paths: [String; 3],
    git_server: SocketAddr,
}

impl Flux {
    pub(super) fn from_environment() -> Option<Self> {
        let [source, kustomize, crds] = VARIABLES.map(|name| env::var(name).ok());
        let paths = [source?, kustomize?, crds?];
        let (group, folder) = (ProcessGroup::new(None).unwrap(), tempfile::tempdir().unwrap());
        Some(Self { processes: Vec::new(), group, folder, paths, git_server: free_address() })
    }

    /// Starts the programs, with a repository that holds this one's manifests and no commit yet.
    pub(super) async fn start(&mut self, sandbox: &Sandbox) {
        fs::create_dir(self.file("")).unwrap();
        let mut copy = Command::new("cp");
        copy.arg("-RP").args(["compositions", "crds", "deploy"].map(in_repository)).arg(self.file(""));
        run(copy).await.success();
        self.git(&["init", "--initial-branch=main"]).await;
        let mut server = Command::new("python3");
        server.arg(in_repository("tests/e2e/fixtures/git_server.py")).arg(self.folder.path());
        self.spawn(sandbox, "git", server.arg(self.git_server.port().to_string()));

        for crds in self.paths[2].split(':') {
            sandbox.kubectl(&["apply", "--server-side", "--filename", crds]).await.success();
        }
        sandbox.kubectl(&["wait", "--for=condition=Established", "customresourcedefinitions", "--all"]).await.success();
        let (storage, address) = (self.folder.path().join("storage"), free_address().to_string());
        fs::create_dir(&storage).unwrap();
        let [mut source, mut kustomize] = [0, 1].map(|index| {
            let mut command = sandbox.command(&self.paths[index]);
            command.env("RUNTIME_NAMESPACE", "flux-system").arg(format!("--health-addr={}", free_address()));
            command.args(["--metrics-addr=0", "--requeue-dependency=1s"]);
            command
        });
        source.arg("--storage-path").arg(storage).args(["--storage-addr", &address, "--storage-adv-addr", &address]);
        self.spawn(sandbox, "source-controller", &mut source);
        self.spawn(sandbox, "kustomize-controller", &mut kustomize);
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}/fleet/.git", self.git_server)
    }

    /// A path in the repository.
    pub(super) fn file(&self, path: &str) -> PathBuf {
        self.folder.path().join("fleet").join(path)
    }

    /// Commits every change, and returns the revision as Flux spells it.
    pub(super) async fn commit(&self) -> String {
        self.git(&["add", "--all"]).await;
        self.git(&[
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "commit",
            "--allow-empty",
            "-m",
            "Edit",
        ])
        .await;
        format!("main@sha1:{}", self.git(&["rev-parse", "HEAD"]).await.trim())
    }

    async fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir(self.file("")).args(args);
        run(git).await.success()
    }

    fn spawn(&mut self, sandbox: &Sandbox, name: &str, command: &mut Command) {
        self.processes.push(self.group.spawn(name, command, &sandbox.info.dir.log(name)).unwrap());
    }
}

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}
