//! A server that is upgraded from version 15 to 17, between which the rights of its admin change.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use corbel_sandbox::{Login, Process, ProcessGroup};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::postgres::{CONFIG, DATABASE, GRANT, ROLE, login_of, query};
use crate::support::{Kind, Sandbox, run, tools};

const NOBODY: u32 = 65_534;

struct Server {
    group: ProcessGroup,
    folder: TempDir,
    superuser: Login,
}

impl Server {
    fn new() -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // No other test listens at this address, so the port stays free between the two servers.
        let host = format!("127.15.{}.{}", rand::random::<u8>(), rand::random_range(1..255));
        let [username, password, database] = ["postgres"; 3].map(str::to_owned);
        let superuser = Login { host, port: 15_432, username, password, database };
        Self { group: ProcessGroup::new(None).unwrap(), folder, superuser }
    }

    fn command(&self, program: PathBuf, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split(' ')).env_clear().env("PATH", "/usr/bin:/bin").current_dir(&self.folder);
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    async fn init(&self, bin: &Path, data: &str) {
        run(self.command(bin.join("initdb"), &format!("{data} -U postgres --no-sync --locale=C -E UTF8")))
            .await
            .success();
    }

    async fn start(&self, sandbox: &Sandbox, bin: &Path, data: &str) -> Process {
        let Login { host, port, .. } = &self.superuser;
        let mut command = self.command(bin.join("postgres"), &format!("-D {data} -F -h {host} -p {port} -k ."));
        let hba = self.folder.path().join(data).join("pg_hba.conf");
        std::fs::write(hba, "local all all trust\nhost all all all trust\n").unwrap();
        let process = self.group.spawn("postgres", &mut command, &self.folder.path().join("log")).unwrap();
        sandbox
            .eventually("the server is up", async || query(&self.superuser, "SELECT 1").await, Result::is_ok)
            .await
            .unwrap();
        process
    }
}

#[tokio::test]
async fn roles_of_version_15_can_be_rotated_and_dropped_after_an_upgrade_and_all_gains_maintain() {
    let (sandbox, server) = (Sandbox::shared().await, Server::new());
    let (old, new) = (tools::postgresql("15.18").await, tools::postgresql("17.10").await);
    server.init(&old, "old").await;
    let running = server.start(&sandbox, &old, "old").await;
    query(&server.superuser, "CREATE ROLE admin LOGIN CREATEDB CREATEROLE IN ROLE pg_signal_backend").await.unwrap();
    let login = json!({"host": server.superuser.host, "port": "15432", "username": "admin", "password": "unused"});
    sandbox
        .apply_value(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "admin"}, "stringData": login}))
        .await;
    sandbox.apply_spec(CONFIG, "own", json!({"connectionSecretRef": {"name": "admin"}, "sslMode": "disable"})).await;
    let make = async |kind: Kind<'_>, name: &str, parameters: Value| {
        let mut spec =
            json!({"forProvider": parameters, "providerConfigRef": {"kind": "ProviderConfig", "name": "own"}});
        spec["writeConnectionSecretToRef"] = json!({"name": name});
        sandbox.apply_spec(kind, name, spec).await;
        sandbox.ready(kind, name).await;
    };
    let rotate = async |request: &str| {
        let before = sandbox.secret("writer").await;
        sandbox
            .patch(ROLE, "writer", json!({"metadata": {"annotations": {"corbel.dev/rotate-password": request}}}))
            .await;
        sandbox.eventually("it is rotated", async || sandbox.secret("writer").await, |now| *now != before).await;
        sandbox.ready_again(ROLE, "writer").await;
    };
    for name in ["owner", "writer"] {
        make(ROLE, name, json!({"name": name, "database": "shop"})).await;
    }
    make(DATABASE, "db", json!({"name": "shop", "owner": "owner"})).await;
    let owner = login_of(&sandbox.secret("owner").await);
    query(&owner, "CREATE TABLE t ()").await.unwrap();
    let rules = json!([{"objects": "Tables", "schema": "public", "privileges": ["ALL"]}]);
    make(GRANT, "all", json!({"role": "writer", "database": "shop", "rules": rules})).await;
    rotate("1").await;

    run(server.command(old.join("pg_ctl"), "stop -D old")).await.success();
    drop(running);
    server.init(&new, "new").await;
    let mut upgrade = server.command(new.join("pg_upgrade"), "-d old -D new -U postgres --no-sync -b");
    upgrade.arg(&old);
    run(upgrade).await.success();
    let _running = server.start(&sandbox, &new, "new").await;

    rotate("2").await;
    rotate("3").await;
    sandbox.ready_again(GRANT, "all").await;
    assert_eq!(query(&owner, "SELECT has_table_privilege('writer', 't', 'MAINTAIN')").await.unwrap(), "t");
    for (kind, name) in [(GRANT, "all"), (ROLE, "writer"), (DATABASE, "db"), (ROLE, "owner")] {
        sandbox.delete_and_wait(kind, name).await;
    }
    let left = "SELECT rolname FROM pg_roles WHERE rolname !~ '^pg_' ORDER BY 1";
    assert_eq!(query(&server.superuser, left).await.unwrap(), "admin\npostgres");
}
