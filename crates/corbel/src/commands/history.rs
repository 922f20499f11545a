//! `corbel history`: what has happened to a claim, when, and through which change.

use std::process::ExitCode;

use corbel_inspect::history::{Entry, Story};
use serde_json::json;

use crate::{
    cluster::{connect, kind_and_name},
    offline::{note, print, print_json},
    table::{Output, one_line, table},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The kind, its plural or its short name, with `.GROUP` if needed; or `KIND/NAME`
    kind: String,
    /// The claim's name
    name: Option<String>,
    /// The claim's namespace; the kubeconfig's, if omitted
    #[arg(short, long)]
    namespace: Option<String>,
    /// How to print the entries
    #[arg(short, long, default_value = "table")]
    output: Output,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Some((kind, name)) = kind_and_name(&args.kind, args.name.as_deref()) else { return Ok(ExitCode::from(2)) };
    let cluster = connect().await?;
    let api = cluster.resolve(kind).await?;
    let story = Story::read(&cluster, &api, &cluster.key(&api, args.namespace.as_deref(), name)).await?;
    match args.output {
        Output::Json => print_json(&json!(story))?,
        Output::Table => {
            let row = |Entry { time, object, event, what, cause, times }| {
                let event = if times > 1 { format!("{event} ×{times}") } else { event };
                [format!("{time:.0}"), object, event, cause, what]
            };
            print(&table(["TIME", "OBJECT", "EVENT", "CAUSE", "WHAT"], story.history.into_iter().map(row)))?;
            story.notes.iter().for_each(|text| note(&one_line(text)));
        }
    }
    Ok(ExitCode::SUCCESS)
}
