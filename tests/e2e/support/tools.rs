//! Programs that only tests need. They are installed once, at these versions.

use std::path::{Path, PathBuf};
use std::process::Command;

use corbel_sandbox::{Installer, ProcessGroup, parse_yaml};
use serde_json::Value;

use super::{CORBEL, run};

const HELM: &str = "kubernetes-helm=4.2.0";
const KUSTOMIZE: &str = "kustomize=5.8.1";
/// The version that Argo CD's interpreter implements.
const LUA: &str = "lua=5.1.5";
const AWS_CLI: &str = "awscli==1.46.3";
const OPENTOFU: &str = "opentofu=1.11.5";
const CRANE: &str = "crane=0.21.6";
const COSIGN: &str = "cosign=3.0.4";
const NODE: &str = "nodejs=22.22.3";

/// A path from the root of the repository.
pub(crate) fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// Helm, without the user's cluster, plugins and repositories.
pub(crate) async fn helm() -> Command {
    let mut command = isolated(bin_of(HELM).await.join("helm"));
    command.env("HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

pub(crate) async fn kustomize() -> Command {
    isolated(bin_of(KUSTOMIZE).await.join("kustomize"))
}

pub(crate) async fn lua() -> PathBuf {
    bin_of(LUA).await.join("lua")
}

pub(crate) async fn opentofu() -> Command {
    isolated(bin_of(OPENTOFU).await.join("tofu"))
}

pub(crate) async fn crane() -> Command {
    isolated(bin_of(CRANE).await.join("crane"))
}

pub(crate) async fn cosign() -> Command {
    isolated(bin_of(COSIGN).await.join("cosign"))
}

/// A folder that has one OpenTofu provider, unpacked.
pub(crate) async fn provider_folder(name: &str, version: &str) -> PathBuf {
    bin_of(&format!("terraform-provider-{name}={version}")).await.with_file_name("plugins")
}

/// The `bin` folder of a PostgreSQL that any user can run.
pub(crate) async fn postgresql(version: &str) -> PathBuf {
    install(async |installer| installer.conda(&format!("postgresql={version}"), true).await).await
}

/// The `bin` folder of version 1 of the AWS CLI.
pub(crate) async fn old_aws_cli() -> PathBuf {
    install(async |installer| installer.pypi(AWS_CLI).await).await.parent().unwrap().to_owned()
}

/// Node, where `require` finds these packages.
pub(crate) async fn node_with(packages: &[&str]) -> Command {
    let bin = bin_of(NODE).await;
    let modules = install(async |installer| installer.npm(&bin, packages).await).await;
    let mut command = isolated(bin.join("node"));
    command.env("NODE_PATH", modules);
    command
}

/// The folder of one npm package.
pub(crate) async fn npm_package(name: &str, version: &str) -> PathBuf {
    let bin = bin_of(NODE).await;
    install(async |installer| installer.npm(&bin, &[&format!("{name}@{version}")]).await).await.join(name)
}

/// What the chart yields with these `--set` values.
pub(crate) async fn render_chart(values: &[&str]) -> Vec<Value> {
    let mut command = helm().await;
    command.args(["template", "corbel", "deploy/chart", "--namespace=corbel-system", "--set=installationId=test"]);
    command.args(values.iter().map(|value| format!("--set={value}")));
    parse_yaml(&run(command).await.success()).unwrap()
}

/// What `corbel export` prints, run in the repository.
pub(crate) async fn export(args: &[&str]) -> Vec<Value> {
    let mut command = isolated(CORBEL.into());
    command.arg("export").args(args);
    parse_yaml(&run(command).await.success()).unwrap()
}

fn isolated(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("KUBECONFIG", in_repository("no-kubeconfig")).current_dir(in_repository(""));
    command
}

async fn bin_of(package: &str) -> PathBuf {
    install(async |installer| installer.conda(package, false).await).await
}

async fn install(step: impl AsyncFnOnce(&Installer<'_>) -> anyhow::Result<PathBuf>) -> PathBuf {
    let (group, log) = (ProcessGroup::new(None).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let installer = Installer::new(&group, log.path().to_owned(), |line| eprintln!("{line}")).unwrap();
    step(&installer).await.unwrap_or_else(|error| panic!("{error:#}"))
}
