//! `corbel trace`: an object's live tree, whose it is, and the deepest reason why it is not Ready.

mod show;

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use corbel_api::ObjectKey;
use corbel_inspect::{Api, trace::Trace};

use crate::{
    cluster::{Cluster, connect, kind_and_name},
    offline,
};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The kind, its plural or its short name, with `.GROUP` if needed; or `KIND/NAME`
    #[arg(required_unless_present = "external_name")]
    kind: Option<String>,
    /// The name of the claim, or of one of its resources
    name: Option<String>,
    /// Find the object by what the cloud calls it: a name, an id, an address or an ARN
    #[arg(long, value_name = "NAME", conflicts_with_all = ["kind", "watch"])]
    external_name: Option<String>,
    /// The object's namespace [default: the kubeconfig's; all for --external-name]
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
    if let Some(outside) = &args.external_name {
        let found = Trace::search(&connect().await?, outside, args.namespace.as_deref()).await?;
        offline::print(&found.iter().map(|trace| args.text(trace)).collect::<Vec<_>>().join("\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some((kind, name)) = kind_and_name(args.kind.as_deref().unwrap_or_default(), args.name.as_deref()) else {
        return Ok(ExitCode::from(2));
    };
    let cluster = connect().await?;
    let api = cluster.resolve(kind).await?;
    let key = cluster.key(&api, args.namespace.as_deref(), name);
    let trace = Trace::read(&cluster, &cluster.find(&api, &key).await?).await;
    if args.watch {
        watch(&args, &cluster, &api, &key, &trace).await?;
    } else {
        offline::print(&args.text(&trace))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn read(cluster: &Cluster, api: &Api, key: &ObjectKey) -> Result<Option<Trace>> {
    let object = api.get(key).await.with_context(|| format!("cannot read {} {key}", api.type_ref().kind))?;
    let Some(object) = object else { return Ok(None) };
    Ok(Some(Trace::read(cluster, &object).await))
}

async fn watch(args: &Args, cluster: &Cluster, api: &Api, key: &ObjectKey, first: &Trace) -> io::Result<()> {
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
    fn text(&self, trace: &Trace) -> String {
        match self.output {
            Output::Text => show::text(trace),
            Output::Json if self.watch => format!("{}\n", trace.to_json()),
            Output::Json => format!("{:#}\n", trace.to_json()),
            Output::Mermaid => show::mermaid(&trace.root),
        }
    }
}
