//! `corbel plan`: what applying some files would do to the claims that exist.

mod live;
mod print;
mod providers;

use std::{path::PathBuf, process::ExitCode};

use corbel_api::Object;
use corbel_authoring::{
    Document, Project, Report,
    preview::{Change, Checkout, Class, Obstacle, Preview, Setting, preview},
};
use corbel_functions::FunctionArgs;
use corbel_provider::{Effect, FieldChange};
use serde_json::json;

use crate::offline;
use live::Live;
use providers::Oracle;

const DEFAULT_NAMESPACE: &str = "corbel-system";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Changed compositions, definitions, environment configs or claims: files and folders in any order
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the plan
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
    /// Exit with 1 on a change of this kind or a graver one, or if a claim would fail
    #[arg(long, value_enum, value_name = "KIND")]
    fail_on: Option<Threshold>,
    /// Also ask the API server's admission about each write; this needs the rights to make them
    #[arg(long)]
    server_dry_run: bool,
    /// Compare with another checkout instead of a cluster: a folder as PATH replaces it, and files are laid over it
    #[arg(long, value_name = "DIR", conflicts_with = "server_dry_run")]
    against: Option<PathBuf>,
    /// The cluster's installation id, to show the names of new resources
    #[arg(long, env = "CORBEL_INSTALLATION_ID", value_name = "ID")]
    installation_id: Option<String>,
    /// The namespace that Corbel runs in, which has the key to OpenTofu providers' states
    #[arg(long, env = "CORBEL_NAMESPACE", default_value = DEFAULT_NAMESPACE, value_name = "NAME")]
    corbel_namespace: String,
    #[command(flatten)]
    functions: FunctionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    /// For a terminal
    Text,
    /// Every change of every claim
    Json,
    /// For a pull request
    Markdown,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Threshold {
    /// A restart or a failover
    Disruptive,
    /// A resource that is deleted or held, or a change that erases data or is refused
    Destructive,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let oracle = Oracle::new(args.against.is_none().then_some(args.corbel_namespace.as_str()));
    let preview = match with_setting(&args.functions, args.installation_id.as_deref(), &oracle, |it| make(&args, it))? {
        Ok(preview) => preview,
        Err(Obstacle::Unreadable(cause)) => anyhow::bail!(cause),
        Err(Obstacle::Mistakes(reports)) => return Ok(offline::exit_code(offline::show(reports))),
    };
    preview.warnings.iter().for_each(|warning| offline::note(&format!("warning: {warning}")));
    match args.output {
        Output::Text => offline::print(&print::text(&preview))?,
        Output::Json => offline::print_json(&json!(preview))?,
        Output::Markdown => offline::print(&print::markdown(&preview))?,
    }
    let limit = args.fail_on.map(|threshold| match threshold {
        Threshold::Disruptive => Class::Disruptive,
        Threshold::Destructive => Class::Delete,
    });
    Ok(offline::exit_code(limit.is_none() || preview.gravest() < limit))
}

/// What the cluster's compositions will have done once their rollouts are over, or what a claim would bring.
pub(crate) fn of_objects(objects: Vec<Object>, functions: &FunctionArgs) -> anyhow::Result<Preview> {
    let documents: Vec<Document> = objects.into_iter().map(Document::without_file).collect();
    let live = Live::connect(false, &documents)?;
    match with_setting(functions, None, &Oracle::new(Some(DEFAULT_NAMESPACE)), |setting| {
        preview(documents, &live, setting)
    })? {
        Ok(preview) => Ok(preview),
        Err(Obstacle::Unreadable(cause)) => anyhow::bail!(cause),
        Err(Obstacle::Mistakes(reports)) => {
            let mistakes: Vec<&str> = reports.iter().map(|report| report.message.as_str()).collect();
            anyhow::bail!("what would happen cannot be told: {}", mistakes.join("; "))
        }
    }
}

fn with_setting<T>(
    functions: &FunctionArgs,
    installation: Option<&str>,
    oracle: &Oracle,
    work: impl FnOnce(Setting<'_>) -> T,
) -> anyhow::Result<T> {
    let functions = offline::functions(functions)?;
    let (aws, postgres) = (corbel_provider_aws::kinds(), corbel_provider_postgres::kinds());
    Ok(work(Setting {
        own_crds: &offline::known_crds(),
        classifier: &|kind, old, new| {
            let (old_spec, new_spec) = (&old["spec"], &new["spec"]);
            let declared = aws.changes(kind, old_spec, new_spec).or_else(|| postgres.changes(kind, old_spec, new_spec));
            declared.map(classed).or_else(|| oracle.changes(kind, old, new))
        },
        installation,
        project: &|documents, installed: &[Object]| {
            Project::new(documents, installed).with_functions(functions.clone())
        },
    }))
}

fn make(args: &Args, setting: Setting<'_>) -> Result<Preview, Obstacle> {
    let proposed = read(&args.paths)?;
    match &args.against {
        Some(folder) => {
            let is_checkout = args.paths.iter().any(|path| path.is_dir());
            preview(proposed, &Checkout::settle(read(std::slice::from_ref(folder))?, is_checkout, setting)?, setting)
        }
        None => {
            let live = Live::connect(args.server_dry_run, &proposed);
            preview(proposed, &live.map_err(|error| Obstacle::Unreadable(format!("{error:#}")))?, setting)
        }
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Document>, Obstacle> {
    let reading = offline::read_something(paths);
    if reading.reports.iter().any(Report::is_error) {
        return Err(Obstacle::Mistakes(reading.reports));
    }
    offline::show(reading.reports);
    Ok(reading.documents)
}

fn classed(changes: Vec<FieldChange>) -> Vec<Change> {
    let change = |FieldChange { field, from, to, effect, note }| {
        let class = match effect {
            Effect::InPlace => Class::InPlace,
            Effect::Deferred => Class::Deferred,
            Effect::Disruptive => Class::Disruptive,
            Effect::Refused => Class::Refused,
        };
        Change { class, field: Some(field), from, to, note: note.map(str::to_owned), ..Change::default() }
    };
    changes.into_iter().map(change).collect()
}
