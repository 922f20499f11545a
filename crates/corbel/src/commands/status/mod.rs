//! `corbel status`: what needs a person, in the whole cluster.

mod cloud;

use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use corbel_api::ObjectKey;
use corbel_inspect::{
    State, age,
    inventory::Inventory,
    status::{Finding, Fleet},
};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::run::parse_interval;
use crate::{
    cluster::{connect_as, note_gaps},
    offline::{counted, exit_code, note, print, print_json},
    table::{Output, table},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Look only at this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// How long a wait, a retry or a deletion may go on before it is listed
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
    let cluster = connect_as(&args.installation_id.unwrap_or_default()).await?;
    let mut fleet = Fleet::read(&cluster, args.namespace.as_deref()).await?;
    let now = Timestamp::now();
    let mut findings = fleet.findings(now, args.stuck_after);
    if args.cloud {
        findings.extend(cloud::leaks(&cluster, &mut fleet, args.region, &args.provider_config).await);
        findings.sort();
    }
    let mut unready: BTreeMap<State, usize> = BTreeMap::new();
    for claim in Inventory::of(&fleet.claims).claims().iter().filter(|claim| claim.state != State::Ready) {
        *unready.entry(claim.state).or_default() += 1;
    }
    let total: usize = unready.values().sum();
    match args.output {
        Output::Json => {
            let claims = json!({"total": fleet.claims.len(), "notReady": total, "states": unready});
            print_json(
                &json!({"findings": findings, "claims": claims, "unread": fleet.unread, "forbidden": fleet.forbidden}),
            )?;
        }
        Output::Table if findings.is_empty() => {}
        Output::Table => {
            let rows = findings.iter().map(|finding| row(finding, now));
            print(&table(["PROBLEM", "KIND", "OBJECT", "FOR", "DETAIL"], rows))?;
        }
    }
    note_gaps(&fleet);
    let seen =
        format!("{} and {}", counted(fleet.claims.len(), "claim"), counted(fleet.managed.len(), "managed resource"));
    note(&format!("{} among {seen}", counted(findings.len(), "finding")));
    if total > 0 {
        let states: Vec<String> = unready.iter().rev().map(|(state, count)| format!("{count} {state}")).collect();
        note(&format!("{} not Ready: {}", counted(total, "claim"), states.join(", ")));
    }
    Ok(exit_code(fleet.unread.is_empty()))
}

fn row(finding: &Finding, now: Timestamp) -> [String; 5] {
    let object = ObjectKey::new(finding.namespace.as_deref(), &finding.name).to_string();
    let age = finding.since.map_or_else(|| "-".to_owned(), |since| age(now.duration_since(since)));
    [finding.problem.to_string(), finding.kind.clone(), object, age, finding.message.clone()]
}
