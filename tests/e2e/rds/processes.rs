//! Tests that start and kill `corbel run` themselves. They take turns in one sandbox.

use std::process::Command;
use std::time::{Duration, Instant};

use corbel_sandbox::{Process, ProcessGroup};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, MutexGuard};

use super::account::*;
use crate::support::{BARE, Call, Fault, Options, SECRET, Sandbox, Scope};

/// One test's turn.
struct Turn {
    running: Option<Process>,
    group: ProcessGroup,
    _sandbox: MutexGuard<'static, Option<Sandbox>>,
}

impl Turn {
    async fn take() -> (Self, Account) {
        static SANDBOX: Mutex<Option<Sandbox>> = Mutex::const_new(None);
        let mut sandbox = SANDBOX.lock().await;
        if sandbox.is_none() {
            *sandbox = Some(Sandbox::private(Options { aws: true, rds_servers: true, ..BARE }).await);
        }
        let info = sandbox.as_ref().unwrap().info.clone();
        let turn = Self { running: None, group: ProcessGroup::new(None).unwrap(), _sandbox: sandbox };
        (turn, Account::of(Sandbox::attach(&info).await))
    }

    /// Kills the provider, if it runs, and starts it again.
    fn start(&mut self, account: &Account, adjust: impl FnOnce(&mut Command) -> &mut Command) {
        self.running = None;
        let mut command = account.run_command("aws");
        adjust(&mut command);
        self.running = Some(self.group.spawn("corbel", &mut command, &account.info.dir.log("corbel")).unwrap());
    }
}

#[tokio::test]
async fn exactly_once_a_crash_in_a_create_a_restore_or_a_rotation_loses_no_password() {
    let (mut turn, account) = Turn::take().await;
    turn.start(&account, |run| run);
    account.create(INSTANCE, "rotated", postgres(json!({}))).await;
    account.create(SNAPSHOT, "backup", json!({"dbInstanceIdentifier": account.id("rotated")})).await;
    let old = account.secret("rotated").await;

    // Created, but never seen. Restored, but with the snapshot's password. Set, but not marked.
    account.aws.stale_reads(&account.id("created")).await.unwrap();
    account.submit(INSTANCE, "created", postgres(json!({}))).await;
    account.aws.pause(&account.id("restored")).await.unwrap();
    account.submit(INSTANCE, "restored", json!({"restoreFrom": {"snapshotIdentifier": account.id("backup")}})).await;
    let refusal = Fault::error("AccessDenied", "Not just now.");
    account.aws.inject(account.scope("rotated"), "AddTagsToResource", refusal, u32::MAX).await.unwrap();
    account.annotate(INSTANCE, "rotated", "corbel.dev/rotate-password", "now").await;
    account.called("created", "CreateDBInstance").await;
    account.called("restored", "RestoreDBInstanceFromDBSnapshot").await;
    account.called("rotated", "AddTagsToResource").await;
    turn.running = None;

    account.available("rotated").await;
    let secrets = account.list(SECRET).await;
    let keyring = secrets.iter().find(|secret| secret["data"]["nextPassword"].is_string()).unwrap();
    let next = account.secret(crate::support::name_of(keyring)).await["nextPassword"].clone();
    account.psql(&old["uri"].replace(&old["password"], &next), "SELECT 1").await.success();

    account.aws.clear_faults(account.scope("rotated")).await.unwrap();
    account.aws.release(&account.id("restored")).await.unwrap();
    turn.start(&account, |run| run);
    account.reports(INSTANCE, "created", "DBInstanceAlreadyExists").await;
    account.aws.release(&account.id("created")).await.unwrap();
    assert_eq!(account.password_after("rotated", &old["password"]).await, next);
    for name in ["created", "restored", "rotated"] {
        account.ready(INSTANCE, name).await;
        account.sql(name, "SELECT 1").await.success();
    }
    assert_eq!(account.writes("created").await.iter().filter(|call| call.error.is_none()).count(), 1);
}

#[tokio::test]
async fn only_what_is_ours_another_clusters_database_is_observed_until_it_is_taken_over() {
    let (mut turn, account) = Turn::take().await;
    turn.start(&account, |run| run);
    let db = account.create(INSTANCE, "db", mysql(json!({}))).await;
    account.set_tag(&db, "corbel.dev/holder", "the-old-cluster").await;
    account.edit(INSTANCE, "db", json!({"backupRetentionPeriod": 9})).await;
    account.reports(INSTANCE, "db", "another cluster (the-old-cluster) holds").await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance"]);
    turn.start(&account, |run| run.arg("--take-over"));
    account.ready(INSTANCE, "db").await;
    assert_eq!(account.actions("db").await, ["CreateDBInstance", "AddTagsToResource", "ModifyDBInstance"]);
}

#[tokio::test]
async fn the_default_chain_finds_a_web_identity_and_a_pod_identity() {
    let (mut turn, account) = Turn::take().await;
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "a-token").unwrap();
    let role = "arn:aws:iam::123456789012:role/corbel";
    let last_call = async || account.aws.calls(account.scope("group")).await.unwrap().pop().unwrap();
    fn without_keys(run: &mut Command) -> &mut Command {
        run.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY")
    }

    turn.start(&account, |run| {
        without_keys(run).env("AWS_ROLE_ARN", role).env("AWS_WEB_IDENTITY_TOKEN_FILE", token.path())
    });
    account.create(PARAMETER_GROUP, "group", json!({"family": "mysql8.0"})).await;
    assert_eq!(last_call().await.role.as_deref(), Some(role));

    let agent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let uri = format!("http://{}/v1/credentials", agent.local_addr().unwrap());
    tokio::spawn(serve_pod_identity(agent));
    turn.start(&account, |run| {
        let run = without_keys(run).env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &uri);
        run.env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.path())
    });
    account.eventually("the agent's key is used", last_call, |call| call.access_key == "OF-THE-POD").await;
}

/// Stands for the agent on a node, and gives keys only for the right token.
async fn serve_pod_identity(listener: tokio::net::TcpListener) {
    let keys = json!({
        "AccessKeyId": "OF-THE-POD", "SecretAccessKey": "x", "Token": "y", "Expiration": "2100-01-01T00:00:00Z",
    });
    while let Ok((mut stream, _)) = listener.accept().await {
        let (mut lines, mut body) = (BufReader::new(&mut stream).lines(), String::new());
        while let Some(line) = lines.next_line().await.ok().flatten().filter(|line| !line.is_empty()) {
            if line.eq_ignore_ascii_case("authorization: a-token") {
                body = keys.to_string();
            }
        }
        let reply = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let _ = stream.write_all(reply.as_bytes()).await;
    }
}

/// `CORBEL_TEST_INSTANCES=1000` gives the figure in the manual.
#[tokio::test]
async fn quiet_at_rest_settled_instances_share_one_listing_and_a_busy_one_is_polled_faster() {
    const POLL: Duration = Duration::from_secs(2);
    const ROUNDS: u32 = 3;
    let count: usize = std::env::var("CORBEL_TEST_INSTANCES").map_or(101, |count| count.parse().unwrap());
    let (mut turn, mut account) = Turn::take().await;
    let key = "333333333333";
    account.aws = account.aws.in_account(key);
    account.put_secret("keys", json!({"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": "x"})).await;
    let keys = json!({"source": "Secret", "secretRef": {"name": "keys", "namespace": account.namespace}});
    let config = account.cluster_config(json!({"credentials": keys})).await;

    turn.start(&account, |run| run.args(["--poll-interval", "1h"]));
    account.aws.pause(&account.id("db-0")).await.unwrap();
    for name in (0..count).map(|number| format!("db-{number}")) {
        let spec = merged(config.clone(), json!({"writeConnectionSecretToRef": null}));
        account.submit_as(INSTANCE, &name, &account.id(&name), mysql(json!({"backupRetentionPeriod": 7})), spec).await;
    }
    let reads = async || account.aws.calls(account.scope("db-0")).await.unwrap().len();
    account.eventually("the busy one is read again and again", reads, |reads| *reads > 6).await;
    account.aws.release(&account.id("db-0")).await.unwrap();
    for number in 0..count {
        account.ready(INSTANCE, &format!("db-{number}")).await;
    }

    turn.running = None;
    let calls = async || account.aws.calls(Scope::key(key)).await.unwrap();
    let (before, objects, started) = (calls().await.len(), account.list(INSTANCE).await, Instant::now());
    turn.start(&account, |run| run.args(["--poll-interval", &format!("{}s", POLL.as_secs())]));
    let is_first_page = |call: &Call| call.service == "rds" && call.params.is_empty();
    let rounds = async || {
        let since = calls().await.split_off(before);
        let rounds = since.chunk_by(|_, next| !is_first_page(next)).filter(|round| is_first_page(&round[0]));
        (rounds.map(<[Call]>::len).collect::<Vec<_>>(), since.iter().take_while(|call| !is_first_page(call)).count())
    };
    let (rounds, at_the_start) =
        account.eventually("some rounds are over", rounds, |(rounds, _)| rounds.len() > ROUNDS as usize).await;
    eprintln!("{count} instances: {:?} calls a round", &rounds[..ROUNDS as usize]);
    assert_eq!((&rounds[..ROUNDS as usize], at_the_start), (&[count.div_ceil(100); ROUNDS as usize][..], 1));
    assert!(started.elapsed() >= POLL * ROUNDS, "there is at most one round to a poll interval");
    assert!(account.list(INSTANCE).await == objects, "no object was written");

    // Polling alone finds drift.
    account.console("ModifyDBInstance DBInstanceIdentifier=@db-7 BackupRetentionPeriod=1").await;
    assert_eq!(account.called("db-7", "ModifyDBInstance").await.param("BackupRetentionPeriod"), "7");
}
