//! `corbel rollout`: follows and steers a composition's rollout. It writes only the status, so Git keeps the spec.

use std::{collections::BTreeMap, process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use corbel_api::{
    Composition, CompositionRevision, Health, LabelSelector, Object, ObjectKey, Phase, RolloutStatus, TypeRef, keys,
    naming,
};
use corbel_plan::{
    readiness,
    rollout::{Command, Member},
};
use corbel_runtime::Error;
use serde_json::json;

use crate::{
    cluster::Cluster,
    offline::{exit_code, print, print_json},
    table::{one_line, table},
};

const POLL: Duration = Duration::from_millis(500);
/// The controller writes the same status many times a second while claims move.
const ATTEMPTS: usize = 50;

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
    /// List the revisions, and how many claims are on each
    History { composition: String },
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
    let cluster = Cluster::connect().await?;
    let (name, command) = match args {
        Args::Status { composition, watch, output } => {
            return status(&cluster, &composition, watch, output == "json").await;
        }
        Args::History { composition } => return history(&cluster, &composition).await,
        Args::Pause { composition } => (composition, Command::Pause),
        Args::Promote { composition, all } => (composition, if all { Command::PromoteAll } else { Command::Promote }),
        Args::Abort { composition } => (composition, Command::Abort),
        Args::Undo { composition } => (composition, Command::Undo),
    };
    steer(&cluster, &name, command).await
}

async fn get(cluster: &Cluster, name: &str) -> Result<(Object, Composition)> {
    let api = cluster.api(&TypeRef::of::<Composition>()).await?;
    let object =
        api.get(&ObjectKey::new(None, name)).await?.with_context(|| format!("there is no Composition {name:?}"))?;
    let composition = object.parse().with_context(|| format!("Composition {name}"))?;
    Ok((object, composition))
}

async fn claims(cluster: &Cluster, composition: &Composition) -> Result<Vec<Object>> {
    let mut kinds = cluster.claim_kinds().await?.into_iter();
    let wanted = composition.spec.composite_type_ref.group_kind();
    let Some(kind) = kinds.find(|kind| kind.group_kind() == wanted) else { return Ok(Vec::new()) };
    Ok(cluster.api(&kind).await?.list(None, None).await?)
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

async fn history(cluster: &Cluster, name: &str) -> Result<ExitCode> {
    let composition = get(cluster, name).await?.1;
    let labels = LabelSelector { match_labels: [(keys::COMPOSITION.to_owned(), naming::label_value(name))].into() };
    let mut revisions = cluster.api(&TypeRef::of::<CompositionRevision>()).await?.list(None, Some(&labels)).await?;
    revisions.sort_by_key(|revision| revision["spec"]["revision"].as_i64());
    let mut users: BTreeMap<String, usize> = BTreeMap::new();
    for claim in claims(cluster, &composition).await? {
        *users.entry(claim["status"]["revision"].as_str().unwrap_or_default().to_owned()).or_default() += 1;
    }
    let status = composition.status.unwrap_or_default();
    let row = |revision: &Object| {
        let role = match &status.rollout {
            Some(rollout) if rollout.to == revision.name() => format!("latest, {:?}", rollout.phase),
            Some(rollout) if rollout.from == revision.name() => "previous".to_owned(),
            None if status.revision.as_deref() == Some(revision.name()) => "latest".to_owned(),
            _ => String::new(),
        };
        let created = revision["metadata"]["creationTimestamp"].as_str().unwrap_or_default().to_owned();
        let claims = users.get(revision.name()).copied().unwrap_or_default().to_string();
        [revision["spec"]["revision"].to_string(), revision.name().to_owned(), created, claims, role]
    };
    print(&table(["REVISION", "NAME", "CREATED", "CLAIMS", "ROLE"], revisions.iter().map(row)))?;
    Ok(ExitCode::SUCCESS)
}

async fn steer(cluster: &Cluster, name: &str, command: Command) -> Result<ExitCode> {
    let api = cluster.api(&TypeRef::of::<Composition>()).await?;
    let mut meant = None;
    for _ in 0..ATTEMPTS {
        let (object, composition) = get(cluster, name).await?;
        let rollout = composition.status.as_ref().and_then(|status| status.rollout.clone());
        let mut rollout = rollout.with_context(|| format!("Composition {name} has had only one revision"))?;
        // A word that was meant for one gate must not open the next, or another revision's.
        let place = (rollout.to.clone(), rollout.wave.clone().filter(|_| command == Command::Promote));
        if *meant.get_or_insert(place.clone()) != place {
            bail!("the rollout has moved on meanwhile; see `corbel rollout status {name}`");
        }
        let claims = if rollout.phase == Phase::Halted { claims(cluster, &composition).await? } else { Vec::new() };
        let members: Vec<Member> = claims.into_iter().filter_map(|claim| Member::of(claim, name, None)).collect();
        command
            .apply(&mut rollout, &composition.spec.rollout.unwrap_or_default(), &members)
            .map_err(|cause| anyhow!(cause))?;
        let mut status = object["status"].clone();
        status["rollout"] = json!(rollout);
        match api.replace_status(&object, status).await {
            Err(Error::Conflict(_)) => continue,
            result => result?,
        }
        let outcome = match command {
            Command::Pause => format!("{name} is paused; claims in flight go on"),
            Command::Promote | Command::PromoteAll => format!("{name} goes on to {}", rollout.to),
            Command::Abort | Command::Undo => {
                format!("{name} goes back to {}; revert or mend its spec to make it Ready", rollout.from)
            }
        };
        print(&format!("{outcome}\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    bail!("the status of Composition {name} keeps changing; try again")
}
