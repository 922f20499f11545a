//! `corbel demo`: two claims become databases in the sandbox.

use std::collections::BTreeMap;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use corbel_api::Object;
use corbel_sandbox::aws::Aws;
use corbel_sandbox::{Cluster, Environment, Info, Options, condition, is_ready, parse_yaml};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::dev::{Location, interruptible, program, up};
use crate::offline::{note, print};

const NAMESPACE: &str = "payments";
const PATIENCE: Duration = Duration::from_secs(300);

const ON_RDS: &str = "\
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: payments-db, namespace: payments}
spec:
  parameters: {size: small, region: us-east-1}
  writeConnectionSecretToRef: {name: payments-db-connection}
";

const ON_SHARED_SERVER: &str = "\
apiVersion: database.example.org/v1alpha1
kind: PostgreSQLInstance
metadata: {name: reports-db, namespace: payments}
spec:
  parameters: {size: small, region: us-east-1}
  compositionSelector: {matchLabels: {provider: shared}}
  writeConnectionSecretToRef: {name: reports-db-connection}
";

const QUERY: &str = "SELECT format('logged in as %s to the database %s', current_user, current_database())";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    location: Location,
}

pub(crate) async fn run(Args { location }: Args) -> Result<ExitCode> {
    interruptible(async {
        let (info, launch) = up(&location, &Options::default()).await?;
        let cluster = Cluster::connect(&info.dir.kubeconfig()).await?;
        let demo = Demo { info, cluster };
        demo.cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})).await?;
        demo.remove_if_lost(&parse(ON_RDS)?).await?;
        demo.show("A team asks for a database, and gets an RDS instance (emulated here):", ON_RDS).await?;
        demo.show("With another composition, the same API gives a database on a shared server:", ON_SHARED_SERVER)
            .await?;
        launch.map_or(Ok(()), corbel_sandbox::Launch::detach)
    })
    .await?;
    print(&format!(
        "\nThe sandbox keeps running. To go on:\n\n    \
         eval \"$({})\"\n    \
         kubectl -n {NAMESPACE} get postgresqlinstances,dbinstances,secrets\n    \
         psql \"$(kubectl -n {NAMESPACE} get secret payments-db-connection -o 'go-template={{{{.data.uri | base64decode}}}}')\"\n\n\
         To see it in a browser, after that eval:\n\n    {} ui\n\n\
         To stop it:\n\n    {}\n",
        location.command("env"),
        program(),
        location.command("down"),
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn parse(yaml: &str) -> Result<Object> {
    parse_yaml(yaml)?.pop().map(Object::from).context("the claim is empty")
}

fn secret_name(claim: &Object) -> &str {
    claim["spec"]["writeConnectionSecretToRef"]["name"].as_str().unwrap_or_default()
}

struct Demo {
    info: Info,
    cluster: Cluster,
}

impl Demo {
    async fn show(&self, introduction: &str, yaml: &str) -> Result<()> {
        let claim = parse(yaml)?;
        let indented: String = yaml.lines().map(|line| format!("    {line}\n")).collect();
        print(&format!("\n{introduction}\n\n{indented}\n"))?;
        self.cluster.apply(&claim).await?;
        self.follow(&claim, "become Ready", is_ready).await?;

        let secret = self.secret(&claim).await?.context("the claim is Ready without its Secret")?;
        let mut listing = format!("{} is Ready. Its Secret {} holds:\n\n", claim.name(), secret_name(&claim));
        let password = secret.get("password").context("the Secret has no password")?;
        for (key, value) in &secret {
            let shown = if value.contains('\n') { "…".to_owned() } else { value.replace(password, "********") };
            listing += &format!("    {key:<9} {shown}\n");
        }
        print(&listing)?;
        let answer = self.query(secret.get("uri").context("the Secret has no uri")?).await?;
        Ok(print(&format!("\nA query with that URI answers: {answer}"))?)
    }

    /// Waits for a state of the claim, and shows what the claim says meanwhile.
    async fn follow(&self, claim: &Object, goal: &str, is_reached: impl Fn(&Value) -> bool) -> Result<()> {
        let started = Instant::now();
        let mut said = String::new();
        loop {
            let live = self.cluster.reread(claim).await?;
            if is_reached(&live) {
                return Ok(());
            }
            let message = condition(&live, "Ready").and_then(|ready| ready["message"].as_str()).unwrap_or_default();
            if !message.is_empty() && message != said {
                note(&format!("  {:>4.1} s  {message}", started.elapsed().as_secs_f32()));
                message.clone_into(&mut said);
            }
            let log = self.info.dir.log("corbel");
            ensure!(started.elapsed() < PATIENCE, "{} did not {goal}: {said} (see {})", claim.name(), log.display());
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// The emulated AWS forgets its databases at a stop, and Corbel never replaces a lost one with an empty one.
    async fn remove_if_lost(&self, claim: &Object) -> Result<()> {
        let Some(port) = self.secret(claim).await?.and_then(|mut secret| secret.remove("port")) else {
            return Ok(());
        };
        let listed = Aws::of(&self.info)?.rds("DescribeDBInstances", &[]).await?;
        let mut instances = listed["DBInstances"].as_array().into_iter().flatten();
        if instances.any(|instance| instance["Endpoint"]["Port"] == port) || self.cluster.reread(claim).await?.is_null()
        {
            return Ok(());
        }
        note(&format!("Deleting the earlier {}, whose instance was lost when the sandbox stopped", claim.name()));
        let api = self.cluster.api(&claim.type_ref().api_version, claim.kind(), Some(NAMESPACE)).await?;
        api.delete(claim.name(), &DeleteParams::default()).await?;
        self.follow(claim, "go away", Value::is_null).await
    }

    async fn secret(&self, claim: &Object) -> Result<Option<BTreeMap<String, String>>> {
        self.cluster.secret(NAMESPACE, secret_name(claim)).await
    }

    async fn query(&self, uri: &str) -> Result<String> {
        let mut psql = Command::new("psql");
        Environment::of(&self.info).apply(&mut psql).args(["--no-psqlrc", "--no-password", "-At", "-c", QUERY, uri]);
        let output =
            tokio::process::Command::from(psql).kill_on_drop(true).output().await.context("cannot run psql")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
