//! `corbel apis`: what can be claimed here.

use std::process::ExitCode;

use corbel_authoring::to_yaml;
use corbel_inspect::catalog::{Choice, ClaimApi};
use serde_json::json;

use crate::{
    cluster::connect,
    offline::{note, print, print_json},
    table::{Output, one_line, plain_lines, sparse_table},
};

const UNKNOWN: &str = "(you may not read them)";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One kind, to see its fields, its compositions and an example
    kind: Option<String>,
    /// Show the compositions that this namespace may use; the kubeconfig's, if omitted
    #[arg(short, long)]
    namespace: Option<String>,
    /// Show every composition, whichever namespaces may use it
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// How to print them
    #[arg(short, long, default_value = "table")]
    output: Output,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cluster = connect().await?;
    let namespace = (!args.all_namespaces).then(|| cluster.namespace(args.namespace.as_deref()));
    if let Some(typed) = &args.kind {
        let api = cluster.claim_api(&cluster.resolve(typed).await?.type_ref().group_kind(), namespace).await?;
        match args.output {
            Output::Json => print_json(&json!(api))?,
            Output::Table => print(&details(&api))?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let apis = cluster.claim_apis(namespace).await?;
    match args.output {
        Output::Json => print_json(&json!({"apis": apis}))?,
        Output::Table if apis.is_empty() => note("this cluster defines no kind of claim"),
        Output::Table => {
            let rows = apis.iter().map(overview).collect();
            print(&sparse_table(["KIND", "SHORT", "API VERSION", "COMPOSITIONS", "DESCRIPTION"], rows))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn name_of(choice: &Choice) -> String {
    format!("{}{}", choice.name, if choice.default { " (default)" } else { "" })
}

fn overview(api: &ClaimApi) -> [String; 5] {
    let compositions = api.compositions.as_ref().map(|all| all.iter().map(name_of).collect::<Vec<_>>().join(", "));
    let (kind, version) = (api.type_ref.kind.clone(), api.type_ref.api_version.clone());
    [kind, api.short_names.join(","), version, compositions.unwrap_or(UNKNOWN.to_owned()), api.description.clone()]
}

fn details(api: &ClaimApi) -> String {
    let scope = if api.namespaced { "in a namespace" } else { "cluster-wide" };
    let mut parts = vec![plain_lines(&format!("{}, {scope}\n{}", api.type_ref, api.description))];
    let labels = |it: &Choice| Vec::from_iter(it.labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
    parts.push(match api.compositions.as_deref() {
        None => format!("Compositions: {UNKNOWN}\n"),
        Some([]) => "No composition is open to this namespace.\n".to_owned(),
        Some(all) => sparse_table(["COMPOSITION", "LABELS"], all.iter().map(|it| [name_of(it), labels(it)]).collect()),
    });
    let rows = api.fields.iter().map(|field| {
        let required = if field.required { ", required" } else { "" };
        [field.path.clone(), format!("{}{required}", field.of_type), field.description.clone()]
    });
    parts.push(sparse_table(["FIELD", "TYPE", "DESCRIPTION"], rows.collect()));
    if !api.connection_secret_keys.is_empty() {
        parts.push(format!("Its Secret has: {}\n", one_line(&api.connection_secret_keys.join(", "))));
    }
    parts.push(format!("Example:\n\n{}", plain_lines(&to_yaml(&api.example))));
    parts.join("\n")
}
