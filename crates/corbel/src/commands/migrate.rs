//! `corbel migrate`: from Crossplane to Corbel, and back.

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use corbel_packages::migration::{self, Plan, Severity};
use serde_json::json;

use crate::offline::{self, counted, note, print};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Carry the steps out; without this, nothing is written
    #[arg(long)]
    apply: bool,
    /// Give the cluster back to Crossplane
    #[arg(long)]
    back: bool,
    /// How long one step may wait
    #[arg(long, default_value = "5m", value_parser = super::run::parse_interval, value_name = "TIME")]
    timeout: Duration,
    /// How to print the findings and the steps
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    /// For people
    Text,
    /// One object
    Json,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = crate::cluster::connect().await?.runtime;
    let plan = if args.back { migration::plan_back(&runtime).await } else { migration::plan(&runtime).await };
    let Plan { findings, steps, afterwards } =
        plan.context("cannot inspect the cluster, which takes an administrator")?;
    let blockers = findings.iter().filter(|finding| finding.severity == Severity::Blocker).count();
    let (applies, is_text) = (args.apply && blockers == 0, args.output == Output::Text);
    for finding in findings.iter().filter(|_| is_text) {
        let word = if finding.severity == Severity::Blocker { "blocker" } else { "warning" };
        print(&format!("{word}: {}: {}\n", finding.about, finding.message))?;
    }
    for (number, step) in steps.iter().enumerate() {
        let line = format!("{}. {}", number + 1, step.what);
        if applies {
            note(&line);
            step.carry_out(&runtime, args.timeout).await.context("the migration has stopped; run it again to go on")?;
        } else if is_text {
            print(&format!("{line}\n"))?;
        }
    }
    if !is_text {
        let steps: Vec<&str> = steps.iter().map(|step| step.what.as_str()).collect();
        offline::print_json(
            &json!({"findings": findings, "steps": steps, "applied": applies, "afterwards": afterwards}),
        )?;
    } else if blockers > 0 {
        print(&format!("Nothing was changed: {} must be mended first.\n", counted(blockers, "blocker")))?;
    } else if applies || steps.is_empty() {
        print(&format!("Done. {afterwards}\n"))?;
    } else {
        print("Nothing was changed. With --apply, these steps are carried out.\n")?;
    }
    Ok(offline::exit_code(blockers == 0))
}
