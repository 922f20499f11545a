//! `corbel trace`: a claim's live tree, and the deepest reason why it is not Ready.

mod show;
mod tree;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use corbel_api::ObjectKey;
use corbel_runtime::Api;

use self::tree::Node;
use crate::{cluster::Cluster, offline};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The kind, its plural or its short name, with `.GROUP` if needed; or `KIND/NAME`
    kind: String,
    /// The claim's name
    name: Option<String>,
    /// The claim's namespace; the kubeconfig's, if omitted
    #[arg(short, long)]
    namespace: Option<String>,
    /// Print the tree again whenever it changes, until the claim is gone
    #[arg(short, long)]
    watch: bool,
    /// How to print the tree
    #[arg(short, long, value_enum, default_value = "text")]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    /// A table
    Text,
    /// One object; with `--watch`, one on each line
    Json,
    /// A Mermaid flowchart
    Mermaid,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let ((Some((kind, name)), None) | (None, Some((kind, name)))) =
        (args.kind.split_once('/'), args.name.as_deref().map(|name| (args.kind.as_str(), name)))
    else {
        offline::note("error: name one claim, as `KIND NAME` or `KIND/NAME`");
        return Ok(ExitCode::from(2));
    };
    let cluster = Cluster::connect().await?;
    let api = cluster.resolve(kind).await?;
    let key = ObjectKey::new(api.is_namespaced().then(|| cluster.namespace(args.namespace.as_deref())), name);
    let root = read(&cluster, &api, &key).await?.with_context(|| {
        let place = key.namespace.as_ref().map(|namespace| format!(" in the namespace {namespace}"));
        format!("there is no {} {name:?}{}", api.type_ref().kind, place.unwrap_or_default())
    })?;
    if args.watch {
        watch(&args, &cluster, &api, &key, &root).await?;
    } else {
        offline::print(&args.text(&root))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn read(cluster: &Cluster, api: &Api, key: &ObjectKey) -> Result<Option<Node>> {
    let object = api.get(key).await.with_context(|| format!("cannot read {} {key}", api.type_ref().kind))?;
    let Some(object) = object else { return Ok(None) };
    Ok(Some(Node::read(cluster, &object).await))
}

async fn watch(args: &Args, cluster: &Cluster, api: &Api, key: &ObjectKey, first: &Node) -> io::Result<()> {
    let (before, after) = match args.output {
        Output::Text if io::stdout().is_terminal() => (CLEAR_SCREEN, ""),
        Output::Text | Output::Mermaid => ("", "\n"),
        Output::Json => ("", ""),
    };
    let (mut shown, mut latest, mut failure) = (String::new(), args.text(first), String::new());
    loop {
        if latest != shown {
            match write!(io::stdout(), "{before}{latest}{after}") {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
            shown.clone_from(&latest);
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
        match read(cluster, api, key).await.map_err(|error| format!("{error:#}")) {
            Ok(Some(root)) => (latest, failure) = (args.text(&root), String::new()),
            Ok(None) => {
                offline::note(&format!("{} {key} is gone", api.type_ref().kind));
                return Ok(());
            }
            Err(error) if error == failure => {}
            Err(error) => {
                offline::note(&format!("warning: {error}; trying again"));
                failure = error;
            }
        }
    }
}

impl Args {
    fn text(&self, root: &Node) -> String {
        match self.output {
            Output::Text => show::text(root),
            Output::Json if self.watch => format!("{}\n", show::json(root)),
            Output::Json => format!("{:#}\n", show::json(root)),
            Output::Mermaid => show::mermaid(root),
        }
    }
}
