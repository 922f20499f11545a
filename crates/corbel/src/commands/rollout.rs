//! `corbel rollout`: follows and steers a composition's rollout. It writes only the status, so Git keeps the spec.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use corbel_api::{Health, Phase, RolloutStatus};
use corbel_inspect::composition::{Lineage, Revision, get};
use corbel_plan::{readiness, rollout::Command};
use serde_json::json;

use crate::{
    cluster::Cluster,
    offline::{exit_code, print, print_json},
    table::{Output, one_line, plain_lines, table},
};

const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// Show how far the latest rollout has come; exits with 1 if it has failed
    Status {
        composition: String,
        /// Go on until it is complete or has failed
        #[arg(short, long)]
        watch: bool,
        /// Print the composition's status as JSON
        #[arg(short, long, value_parser = ["text", "json"], default_value = "text")]
        output: String,
    },
    /// List the revisions, with their commits and how many claims are on each
    History {
        composition: String,
        /// How to print them
        #[arg(short, long, default_value = "table")]
        output: Output,
    },
    /// Show how two revisions differ
    Diff {
        composition: String,
        /// A revision's number or name; the one before TO, if omitted
        from: Option<String>,
        /// Another's; the latest, if omitted
        to: Option<String>,
        /// Print the two revisions and their difference as JSON
        #[arg(short, long, value_parser = ["text", "json"], default_value = "text")]
        output: String,
    },
    /// Move no more claims until `promote`
    Pause { composition: String },
    /// Go on from a pause or a gate, accept a halted rollout's failures, or retry one that was rolled back
    Promote {
        composition: String,
        /// Skip all remaining waves, soaks and gates
        #[arg(long)]
        all: bool,
    },
    /// Stop a rollout, and move its claims back where that is safe
    Abort { composition: String },
    /// Move all claims back to the revision before the latest, where that is safe
    Undo { composition: String },
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let cluster = crate::cluster::connect().await?;
    let (name, command) = match args {
        Args::Status { composition, watch, output } => {
            return status(&cluster, &composition, watch, output == "json").await;
        }
        Args::History { composition, output } => return history(Lineage::read(&cluster, &composition).await?, output),
        Args::Diff { composition, from, to, output } => {
            let lineage = Lineage::read(&cluster, &composition).await?;
            let comparison = lineage.compare(from.as_deref(), to.as_deref())?;
            if output == "json" {
                print_json(&json!(comparison))?
            } else {
                print(&plain_lines(&comparison.diff))?
            }
            return Ok(ExitCode::SUCCESS);
        }
        Args::Pause { composition } => (composition, Command::Pause),
        Args::Promote { composition, all } => (composition, if all { Command::PromoteAll } else { Command::Promote }),
        Args::Abort { composition } => (composition, Command::Abort),
        Args::Undo { composition } => (composition, Command::Undo),
    };
    print(&format!("{}\n", cluster.steer(&name, command).await?))?;
    Ok(ExitCode::SUCCESS)
}

async fn status(cluster: &Cluster, name: &str, watch: bool, as_json: bool) -> Result<ExitCode> {
    let mut shown = String::new();
    loop {
        let (object, composition) = get(cluster, name).await?;
        let (health, status) = (readiness(&object), composition.status.unwrap_or_default());
        let line = match &status.rollout {
            Some(RolloutStatus { phase, from, to, updated, total, failed, .. }) if *phase != Phase::Complete => {
                let message = one_line(health.message());
                format!("{phase:?}: {from} -> {to}, {updated} of {total} claims moved, {failed} failed\n{message}")
            }
            _ if health == Health::Ready => {
                format!("Complete: claims follow {}", status.revision.as_deref().unwrap_or_default())
            }
            _ => one_line(health.message()),
        };
        if line != shown {
            if as_json {
                print_json(&json!(status))?
            } else {
                print(&format!("{line}\n"))?
            }
            shown = line;
        }
        let has_failed = matches!(health, Health::Stalled { .. });
        if !watch || has_failed || health == Health::Ready {
            return Ok(exit_code(!has_failed));
        }
        tokio::time::sleep(POLL).await;
    }
}

fn history(Lineage { revisions, .. }: Lineage, output: Output) -> Result<ExitCode> {
    let row = |Revision { revision, name, created, claims, role, commit, .. }| {
        let created = created.map(|time| time.to_string()).unwrap_or_default();
        [revision.to_string(), name, created, claims.to_string(), role, commit.unwrap_or_default()]
    };
    match output {
        Output::Json => print_json(&json!({"revisions": revisions}))?,
        Output::Table => {
            print(&table(["REVISION", "NAME", "CREATED", "CLAIMS", "ROLE", "COMMIT"], revisions.into_iter().map(row)))?
        }
    }
    Ok(ExitCode::SUCCESS)
}
