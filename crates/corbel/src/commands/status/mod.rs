//! `corbel status`: what needs a person, in the whole cluster.

mod cloud;
mod findings;
mod fleet;

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use corbel_api::ObjectKey;
use corbel_runtime::Runtime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::run::parse_interval;
use crate::{
    offline::{counted, exit_code, note, print, print_json},
    table::{Output, table},
};
use findings::Finding;
use fleet::Fleet;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Look only at this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// How long a deletion or a retry may go on before it is listed
    #[arg(long, default_value = "15m", value_parser = parse_interval, value_name = "TIME")]
    stuck_after: Duration,
    /// Also ask AWS for this installation's databases that no object stands for
    #[arg(long, requires = "installation_id")]
    cloud: bool,
    /// A region to ask, besides those that managed resources name
    #[arg(long, requires = "cloud", value_delimiter = ',')]
    region: Vec<String>,
    /// A ClusterProviderConfig to ask through [default: all]
    #[arg(long, requires = "cloud", value_delimiter = ',', value_name = "NAME")]
    provider_config: Vec<String>,
    /// As for `corbel run`
    #[arg(long, env = "CORBEL_INSTALLATION_ID")]
    installation_id: Option<String>,
    /// How to print the findings
    #[arg(short, long, default_value = "table")]
    output: Output,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = kube::Client::try_default().await.context("found no cluster: set KUBECONFIG")?;
    let runtime = Runtime::new(client, args.installation_id.unwrap_or_default());
    let mut fleet = Fleet::read(&runtime, args.namespace).await?;
    let now = Timestamp::now();
    let mut findings = findings::of(&fleet, now, args.stuck_after);
    if args.cloud {
        findings.extend(cloud::leaks(&runtime, &mut fleet, args.region, &args.provider_config).await);
    }
    findings.sort();
    match args.output {
        Output::Json => print_json(&json!({"findings": findings, "unread": fleet.unread}))?,
        Output::Table if findings.is_empty() => {}
        Output::Table => {
            let rows = findings.iter().map(|finding| row(finding, now));
            print(&table(["PROBLEM", "KIND", "OBJECT", "FOR", "DETAIL"], rows))?;
        }
    }
    fleet.unread.iter().for_each(|what| note(&format!("error: cannot read {what}")));
    let seen =
        format!("{} and {}", counted(fleet.claims.len(), "claim"), counted(fleet.managed.len(), "managed resource"));
    note(&format!("{} among {seen}", counted(findings.len(), "finding")));
    Ok(exit_code(fleet.unread.is_empty()))
}

fn row(finding: &Finding, now: Timestamp) -> [String; 5] {
    let problem = json!(finding.problem).as_str().unwrap_or_default().to_owned();
    let object = ObjectKey::new(finding.namespace.as_deref(), &finding.name).to_string();
    let age = finding.since.map_or_else(|| "-".to_owned(), |since| age(now.duration_since(since).as_secs()));
    [problem, finding.kind.clone(), object, age, finding.message.clone()]
}

fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
