//! `corbel dev`: the sandbox itself.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use corbel_sandbox::{Info, StateDir};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{BARE, CONFIG_MAP, CORBEL, NAMESPACE, Options, Ran, Sandbox, poll, run};

/// A folder for `--dir` whose sandbox is stopped even if the test fails.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("corbel test's ").tempdir().unwrap())
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(CORBEL);
        command.args(args).arg("--dir").arg(self.0.path());
        command
    }

    async fn dev(&self, args: &[&str]) -> Ran {
        run(self.command(&[&["dev"], args].concat())).await
    }

    fn state(&self) -> StateDir {
        StateDir::new(self.0.path()).unwrap()
    }

    /// Runs a script after `eval "$(corbel dev env)"`, for a user with an AWS profile.
    async fn shell(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", &format!("eval \"$(\"$0\" dev env --dir \"$1\")\"; {script}"), CORBEL]).arg(self.0.path());
        command.env("AWS_PROFILE", "production");
        run(command).await.success()
    }

    /// The sandbox's supervisor and its children.
    async fn processes(&self) -> Vec<String> {
        let supervisor = std::fs::read_to_string(self.0.path().join("sandbox.lock")).unwrap();
        let table = process_table().await;
        table.into_iter().filter(|(id, parent)| *id == supervisor || *parent == supervisor).map(|(id, _)| id).collect()
    }

    /// Starts `dev up`, and returns with it and its processes once the API server is among them.
    async fn half_started(&self) -> (tokio::process::Child, Vec<String>) {
        let mut command = tokio::process::Command::from(self.command(&["dev", "up"]));
        let up = command.stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        poll(async || self.state().kubeconfig().exists(), |exists| *exists).await.unwrap();
        (up, self.processes().await)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.command(&["dev", "down"]).output();
    }
}

/// The id and the parent of every living process.
async fn process_table() -> Vec<(String, String)> {
    let mut ps = Command::new("ps");
    ps.args(["-A", "-o", "pid=,ppid=,state="]);
    let table = run(ps).await.success();
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| !row[2].starts_with('Z')).map(|row| (row[0].to_owned(), row[1].to_owned())).collect()
}

async fn survivors(processes: &[String]) -> Vec<String> {
    assert!(processes.len() >= 3, "too few processes were seen: {processes:?}");
    process_table().await.into_iter().map(|(id, _)| id).filter(|id| processes.contains(id)).collect()
}

async fn signal(name: &str, process: &str) {
    let mut kill = Command::new("sh");
    kill.args(["-c", "kill -s \"$0\" \"$1\"", name, process]);
    run(kill).await.success();
}

fn admin_uri(info: &Info) -> String {
    let admin = info.postgres_admin.as_ref().unwrap();
    format!(
        "postgresql://{}:{}@{}:{}/postgres?sslmode=verify-full",
        admin.username, admin.password, admin.host, admin.port
    )
}

#[tokio::test]
async fn state_outlasts_down_and_a_killed_supervisor_and_no_process_does() {
    let folder = Folder::new();
    let up = async || folder.dev(&["up", "--no-controllers"]).await.success();
    assert_eq!(folder.dev(&["env"]).await.code, Some(1));
    up().await;
    let first = folder.state().running().unwrap();
    let uri = admin_uri(&first);
    folder
        .shell(&format!("kubectl create configmap kept --from-literal=a=b; psql '{uri}' -c 'CREATE DATABASE kept'"))
        .await;
    assert_eq!(folder.shell("echo \"$AWS_PROFILE|$AWS_EC2_METADATA_DISABLED\"").await, "|true\n");

    let processes = folder.processes().await;
    up().await;
    assert_eq!(folder.processes().await, processes, "a second `up` changes nothing");
    let refused = folder.dev(&["up"]).await;
    assert!(refused.stderr.contains("other options"), "{refused:?}");

    let down = folder.dev(&["down"]).await;
    assert!(down.stderr.contains("the emulated AWS and its databases are not"), "{down:?}");
    assert_eq!(survivors(&processes).await, [""; 0]);
    folder.dev(&["down"]).await.success();

    up().await;
    let second = folder.state().running().unwrap();
    assert_eq!(second.installation_id, first.installation_id);
    let read = format!(
        "kubectl get configmap kept -o 'jsonpath={{.data.a}}'; psql '{}' -Atc \"SELECT datname FROM pg_database WHERE datname = 'kept'\"",
        admin_uri(&second)
    );
    assert_eq!(folder.shell(&read).await, "bkept\n");

    let processes = folder.processes().await;
    signal("KILL", &std::fs::read_to_string(folder.0.path().join("sandbox.lock")).unwrap()).await;
    poll(async || survivors(&processes).await, Vec::is_empty).await.unwrap();
    assert_eq!(folder.dev(&["env"]).await.code, Some(1));
}

#[tokio::test]
async fn ctrl_c_leaves_no_process() {
    let folder = Folder::new();
    let (mut up, processes) = folder.half_started().await;
    signal("INT", &up.id().unwrap().to_string()).await;
    assert_eq!(up.wait().await.unwrap().code(), Some(1));
    assert_eq!(survivors(&processes).await, [""; 0]);
}

#[tokio::test]
async fn a_killed_launcher_leaves_no_process() {
    let folder = Folder::new();
    let (mut up, processes) = folder.half_started().await;
    up.kill().await.unwrap();
    poll(async || survivors(&processes).await, Vec::is_empty).await.unwrap();
}

#[tokio::test]
async fn a_failed_start_shows_the_cause_and_leaves_no_process() {
    let (folder, assets) = (Folder::new(), tempfile::tempdir().unwrap());
    // The first is too old to be used. The second fits, notes its siblings and fails.
    script(&assets.path().join("etcd"), "echo 'etcd Version: 3.3.0'");
    script(
        &assets.path().join("kube-apiserver"),
        "[ \"$1\" = --version ] && exec echo 'Kubernetes v1.35.0'\n\
         ps -A -o pid=,ppid= | awk -v p=$PPID '$1 == p || $2 == p {print $1}' > \"$0.seen\"\n\
         echo 'out of order'; exit 3",
    );
    let mut up = folder.command(&["dev", "up"]);
    up.env("KUBEBUILDER_ASSETS", assets.path());
    let ran = run(up).await;
    assert_eq!(ran.code, Some(1));
    assert!(ran.stderr.contains("kube-apiserver stopped") && ran.stderr.contains("out of order"), "{ran:?}");
    let seen = std::fs::read_to_string(assets.path().join("kube-apiserver.seen")).unwrap();
    assert_eq!(survivors(&seen.lines().map(str::to_owned).collect::<Vec<_>>()).await, [""; 0]);
}

fn script(path: &Path, body: &str) {
    std::fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn a_folder_with_other_files_in_the_way_is_refused() {
    let folder = Folder::new();
    let kubeconfig = folder.0.path().join("kubeconfig");
    std::fs::write(&kubeconfig, "mine").unwrap();
    let ran = folder.dev(&["up"]).await;
    assert!(ran.code == Some(1) && ran.stderr.contains("is not a sandbox"), "{ran:?}");
    assert_eq!(std::fs::read_to_string(kubeconfig).unwrap(), "mine");
}

#[tokio::test]
async fn garbage_is_collected_and_requests_are_counted() {
    let sandbox = Sandbox::untouched(Options { audit: true, ..BARE }).await;
    let before = sandbox.admins_requests();
    let owner = sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}").await;
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]});
    sandbox.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: child}}").await;
    sandbox.patch(CONFIG_MAP, "child", json!({"metadata": {"ownerReferences": [reference]}})).await;
    let wanted = [("apply configmaps".to_owned(), 2), ("patch configmaps".to_owned(), 1)];
    assert_eq!(sandbox.admins_requests().since(&before).writes().0, wanted.into());

    sandbox.delete(CONFIG_MAP, "owner").await;
    sandbox.gone(CONFIG_MAP, "child").await;
    assert_eq!(sandbox.kubectl(&["get", "configmaps", "-o", "name"]).await.success(), "");
    sandbox.delete(NAMESPACE, &sandbox.namespace).await;
    sandbox.gone(NAMESPACE, &sandbox.namespace).await;

    let folder = sandbox.info.dir.clone();
    drop(sandbox);
    assert!(!folder.is_in_use());
}

#[tokio::test]
async fn the_shared_servers_admin_is_no_superuser() {
    let sandbox = Sandbox::shared().await;
    let admin = sandbox.info.postgres_admin.clone().unwrap();
    let secret = sandbox.within("corbel-system").await.secret("postgres-admin").await;
    assert_eq!(secret["password"], admin.password);
    let rights = "SELECT ARRAY[rolsuper, rolcreatedb, rolcreaterole, pg_has_role('pg_signal_backend', 'USAGE')] \
                  FROM pg_roles WHERE rolname = current_user";
    let row = admin.connect().await.unwrap().query_one(rights, &[]).await.unwrap();
    assert_eq!(row.get::<_, Vec<bool>>(0), [false, true, true, true]);
    let guess = corbel_sandbox::Login { password: "wrong".to_owned(), ..admin };
    assert_eq!(guess.connect().await.unwrap_err().code(), Some(&tokio_postgres::error::SqlState::INVALID_PASSWORD));
}
