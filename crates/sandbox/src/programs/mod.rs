//! Finds the programs of a sandbox on this machine, and has the missing ones installed.

mod install;

use std::env;
use std::fs::Permissions;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;

use crate::postgres::stand_in_user;
use crate::state::{private_dir, remove_dir};
use crate::supervisor::Host;
use crate::{Options, StateDir};
pub use install::Installer;

type Version = [u32; 3];

/// A program, the versions of it that fit, and the conda-forge package that is installed otherwise.
struct Requirement {
    program: &'static str,
    version_args: &'static [&'static str],
    versions: Range<Version>,
    /// Programs that must be in the same folder.
    companions: &'static [&'static str],
    package: &'static str,
}

const ETCD: Requirement = Requirement {
    program: "etcd",
    version_args: &["--version"],
    versions: [3, 4, 16]..[4, 0, 0],
    companions: &[],
    package: "etcd=3.4.16",
};
const API_SERVER: Requirement = Requirement {
    program: "kube-apiserver",
    version_args: &["--version"],
    versions: [1, 33, 0]..[2, 0, 0],
    companions: &[],
    package: "kubernetes-server=1.34.3",
};
const CONTROLLER_MANAGER: Requirement = Requirement { program: "kube-controller-manager", ..API_SERVER };
const KUBECTL: Requirement = Requirement {
    program: "kubectl",
    version_args: &["version", "--client"],
    package: "kubernetes-client=1.34.3",
    ..API_SERVER
};
const POSTGRES: Requirement = Requirement {
    program: "postgres",
    version_args: &["--version"],
    versions: [16, 0, 0]..[u32::MAX, 0, 0],
    companions: &["initdb", "pg_basebackup", "psql"],
    package: "postgresql=16.14",
};

/// The layer in front of moto corrects the behaviour of this series.
const MOTO_VERSIONS: Range<Version> = [5, 2, 7]..[5, 3, 0];
const MOTO_PACKAGE: &str = "moto[server]==5.2.7";

pub(crate) struct Programs {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    pub(crate) controller_manager: PathBuf,
    kubectl: PathBuf,
    /// The folder of PostgreSQL's programs.
    pub(crate) postgres: Option<PathBuf>,
    /// An interpreter that can import moto's server.
    pub(crate) moto_python: Option<PathBuf>,
}

impl Programs {
    pub(crate) async fn find_or_install(host: &Host, options: &Options) -> Result<Self> {
        let installer = Installer::new(&host.group, host.dir.log("install"), crate::launch::progress)?;
        let mut programs = Self {
            etcd: ETCD.resolve(&installer, None).await?,
            api_server: API_SERVER.resolve(&installer, None).await?,
            controller_manager: CONTROLLER_MANAGER.resolve(&installer, None).await?,
            kubectl: KUBECTL.resolve(&installer, None).await?,
            postgres: None,
            moto_python: None,
        };
        if options.postgres || (options.aws && options.rds_servers) {
            let server = POSTGRES.resolve(&installer, stand_in_user()).await?;
            programs.postgres = server.parent().map(Path::to_owned);
        }
        if options.aws {
            programs.moto_python = Some(match python_with_moto().await {
                Some(python) => python,
                None => installer.pypi(MOTO_PACKAGE).await?,
            });
        }
        Ok(programs)
    }

    /// Fills the folder that `corbel dev env` puts on the PATH.
    pub(crate) fn link_clients(&self, dir: &StateDir) -> Result<()> {
        let bin = dir.path().join("bin");
        remove_dir(&bin)?;
        private_dir(&bin)?;
        std::os::unix::fs::symlink(&self.kubectl, bin.join("kubectl"))?;
        if let Some(postgres) = &self.postgres {
            for client in ["psql", "pg_dump", "pg_restore"] {
                std::os::unix::fs::symlink(postgres.join(client), bin.join(client))?;
            }
        }
        std::fs::write(bin.join("aws"), include_str!("aws.sh"))?;
        Ok(std::fs::set_permissions(bin.join("aws"), Permissions::from_mode(0o700))?)
    }
}

impl Requirement {
    /// A fitting copy that `user` (if not this process's) can run.
    async fn resolve(&self, installer: &Installer<'_>, user: Option<u32>) -> Result<PathBuf> {
        for candidate in candidates(self.program) {
            let mut command = Command::new(&candidate);
            command.args(self.version_args).current_dir("/").env("KUBECONFIG", "/dev/null");
            if let Some(user) = user {
                command.uid(user).gid(user);
            }
            // PostgreSQL's programs are often links to the folder that has them all.
            let path = if self.companions.is_empty() { candidate } else { candidate.canonicalize()? };
            if self.companions.iter().all(|name| path.with_file_name(name).exists())
                && output(command)
                    .await
                    .and_then(|text| version_in(&text))
                    .is_some_and(|version| self.versions.contains(&version))
            {
                return Ok(path);
            }
        }
        Ok(installer.conda(self.package, user.is_some()).await?.join(self.program))
    }
}

/// Every file called `program` in `KUBEBUILDER_ASSETS` and on the PATH, in that order.
fn candidates(program: &str) -> Vec<PathBuf> {
    let lists = ["KUBEBUILDER_ASSETS", "PATH"].map(|name| env::var_os(name).unwrap_or_default());
    let folders = lists.iter().flat_map(env::split_paths).filter_map(|folder| std::path::absolute(folder).ok());
    // A sandbox's own links are about to be replaced.
    let folders = folders.filter(|folder| !folder.parent().is_some_and(StateDir::is_sandbox));
    folders.map(|folder| folder.join(program)).filter(|path| path.is_file()).collect()
}

async fn python_with_moto() -> Option<PathBuf> {
    const PROBE: &str = "import sys; from importlib.metadata import version; \
        version('flask'); version('flask-cors'); print(version('moto')); print(sys.executable)";
    let server = candidates("moto_server").into_iter().next()?;
    let mut command = Command::new(server.with_file_name("python3"));
    command.args(["-I", "-c", PROBE]);
    let text = output(command).await?;
    let (version, python) = text.trim().split_once('\n')?;
    MOTO_VERSIONS.contains(&version_in(version)?).then(|| python.into())
}

/// What a short command prints, if it succeeds.
async fn output(command: Command) -> Option<String> {
    let mut command = tokio::process::Command::from(command);
    let run = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(30), run).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The first dotted number in `text`.
fn version_in(text: &str) -> Option<Version> {
    text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
        let mut parts = word.split('.').map(|part| part.parse().ok());
        Some([parts.next()??, parts.next()??, parts.next().flatten().unwrap_or(0)])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_what_the_programs_print() {
        for (text, version) in [
            ("etcd Version: 3.4.16\nGo Version: go1.12", Some([3, 4, 16])),
            ("Client Version: v1.32.4-dispatcher\nKustomize Version: v5.5.0", Some([1, 32, 4])),
            ("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)", Some([15, 18, 0])),
            ("k8s: no such flag.", None),
        ] {
            assert_eq!(version_in(text), version, "{text}");
        }
    }
}
