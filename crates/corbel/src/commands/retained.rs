//! `corbel retained`: what deleted claims have left.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use corbel_api::{Expiry, Leftover, ObjectKey, RecordPhase, RetainedClaim, TypeRef};
use corbel_inspect::retained::{Record, Term};
use corbel_runtime::{Api, Error};
use serde_json::json;
use tokio::time::Instant;

use super::run::parse_interval;
use crate::{
    offline::{counted, exit_code, note, print, print_json},
    table::{Output, one_line, table},
};

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// List what deleted claims have left, and until when
    List {
        /// Only the claims of this namespace
        #[arg(short, long)]
        namespace: Option<String>,
        /// Those of every namespace, which is the default
        #[arg(short = 'A', long, conflicts_with = "namespace")]
        all_namespaces: bool,
        /// How to print them
        #[arg(short, long, default_value = "table")]
        output: Output,
    },
    /// Delete for good what one claim has left, snapshots included
    Purge {
        /// The record's name, or its claim as NAME or NAMESPACE/NAME
        name: String,
        /// The claim's namespace
        #[arg(short, long)]
        namespace: Option<String>,
        /// How long to wait for the end; the purge goes on afterwards
        #[arg(long, default_value = "10m", value_parser = parse_interval, value_name = "TIME")]
        timeout: Duration,
    },
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let cluster = crate::cluster::connect().await?;
    let (api, mut records) = (cluster.api(&TypeRef::of::<RetainedClaim>()).await?, cluster.records(None).await?);
    let is_in = |namespace: &Option<String>, it: &Record| namespace.is_none() || it.spec.claim.namespace == *namespace;
    match args {
        Args::List { namespace, output, .. } => {
            records.retain(|record| is_in(&namespace, record));
            list(&records, output)
        }
        Args::Purge { name, namespace, timeout } => {
            let chosen = choose(records.iter().filter(|record| is_in(&namespace, record)), &name)?;
            purge(&api, &with_nested(&records, chosen), timeout).await
        }
    }
}

fn list(records: &[Record], output: Output) -> Result<ExitCode> {
    match output {
        Output::Json => {
            let entry = |record: &Record| {
                let mut entry = json!(record.spec);
                entry["name"] = record.object.name().into();
                entry
            };
            print_json(&json!({"retained": records.iter().map(entry).collect::<Vec<_>>()}))?;
        }
        Output::Table if records.is_empty() => note("no deleted claim has left anything"),
        Output::Table => {
            let rows =
                records.iter().flat_map(|record| record.telling().into_iter().map(move |item| row(record, item)));
            print(&table(["NAME", "KIND", "CLAIM", "UNTIL", "RESOURCE", "LEFT"], rows))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(record: &Record, item: &Leftover) -> [String; 6] {
    let spec = &record.spec;
    let until = match record.term(item) {
        Term::Until(until) => format!("{until:.0}"),
        Term::Purged => "purged".to_owned(),
        Term::DeletedByHand => "deleted by hand".to_owned(),
        Term::Deleting => "deleting".to_owned(),
        Term::Returning => "returning".to_owned(),
        Term::Expiring => "expiring".to_owned(),
    };
    let left = if item.message.is_empty() { item.to_string() } else { format!("{item}: {}", item.message) };
    let (name, kind) = (record.object.name().to_owned(), spec.claim.type_ref.kind.clone());
    [name, kind, record.claim().to_string(), until, item.id().to_string(), left]
}

fn choose<'a>(records: impl Iterator<Item = &'a Record>, name: &str) -> Result<&'a Record> {
    let is_named = |record: &&Record| {
        record.object.name() == name || record.spec.claim.name == name || record.claim().to_string() == name
    };
    match records.filter(is_named).collect::<Vec<_>>()[..] {
        [] => bail!("no record or deleted claim is called {name:?}; `corbel retained list` shows those that are"),
        [only] => Ok(only),
        ref several => {
            let line = |it: &&Record| format!("\n  {} ({} of {:.0})", it.object.name(), it.claim(), it.spec.since);
            bail!("{name:?} has several records; name one of them:{}", several.iter().map(line).collect::<String>())
        }
    }
}

/// `record`, and those of the claims that its claim had composed.
fn with_nested<'a>(all: &'a [Record], record: &'a Record) -> Vec<&'a Record> {
    let is_nested = |other: &&Record| {
        other.object.name() != record.object.name()
            && record.spec.resources.iter().any(|item| item.uid == other.spec.claim.uid)
    };
    let nested = all.iter().filter(is_nested).flat_map(|nested| with_nested(all, nested));
    nested.chain([record]).collect()
}

async fn purge(api: &Api, records: &[&Record], timeout: Duration) -> Result<ExitCode> {
    for record in records {
        match record.spec.phase {
            RecordPhase::Deleting => bail!("the claim {} is still being deleted", record.claim()),
            RecordPhase::Returning => bail!("a claim is getting back what {} left", record.claim()),
            _ => {}
        }
    }
    for record in records {
        match api.merge(&record.object, json!({"spec": {"purge": true}})).await {
            Err(Error::Conflict(_)) => bail!("{:?} has just changed; look at it again", record.object),
            result => result?,
        }
        for item in record.spec.resources.iter().filter(|item| item.expiry == Some(Expiry::Impossible)) {
            note(&one_line(&format!("warning: {item} is forgotten, and not deleted: {}", item.message)));
        }
    }
    let (deadline, mut is_done) = (Instant::now() + timeout, true);
    for record in records {
        let (name, count) = (record.object.name(), record.spec.resources.len());
        match outcome(api, &record.object.key(), deadline).await? {
            None => print(&format!("purged {name}: {}\n", counted(count, "resource")))?,
            Some(left) => {
                is_done = false;
                let verdict = if left.spec.purge { "is still being purged" } else { "cannot be purged" };
                note(&format!("error: {} {verdict}", left.object.name()));
                left.spec.resources.iter().for_each(|item| note(&one_line(&format!("  {}", row(&left, item)[5]))));
            }
        }
    }
    Ok(exit_code(is_done))
}

/// Waits until the record is gone, or returns it when a provider has called the purge off or the time is up.
async fn outcome(api: &Api, key: &ObjectKey, deadline: Instant) -> Result<Option<Record>> {
    loop {
        match api.get(key).await?.and_then(Record::read) {
            Some(record) if record.spec.purge && Instant::now() < deadline => tokio::time::sleep(POLL).await,
            ended => return Ok(ended),
        }
    }
}
