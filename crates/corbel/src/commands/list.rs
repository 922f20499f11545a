//! `corbel list`: which claims exist, on which revision, and why any is not Ready.

use std::process::ExitCode;

use corbel_inspect::{
    age,
    inventory::{Branch, Filter, Inventory, Selector, States},
    status::Fleet,
};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::{
    cluster::{connect, note_gaps},
    offline::{counted, exit_code, note, print, print_json},
    table::{Output, sparse_table, walk},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The claims' namespace; the kubeconfig's, if omitted
    #[arg(short, long)]
    namespace: Option<String>,
    /// Those of every namespace, and the cluster-scoped ones
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only this kind, by its name, plural or short name
    #[arg(long)]
    kind: Option<String>,
    /// Only these states, such as `Failed,Held` or `NotReady`
    #[arg(long, value_name = "STATES")]
    state: Option<States>,
    /// Only those of this composition
    #[arg(long, value_name = "NAME")]
    composition: Option<String>,
    /// Only those on this revision
    #[arg(long, value_name = "NAME")]
    revision: Option<String>,
    /// Only those with these labels, such as `tier=gold,!preview`
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<Selector>,
    /// How to print them
    #[arg(short, long, default_value = "table")]
    output: Output,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let cluster = connect().await?;
    let kind = match &args.kind {
        Some(typed) => Some(cluster.claim_kind(&cluster.resolve(typed).await?.type_ref().group_kind()).await?),
        None => None,
    };
    let is_cluster_wide = args.all_namespaces || kind.as_ref().is_some_and(|kind| !kind.is_namespaced());
    let namespace = (!is_cluster_wide).then(|| cluster.namespace(args.namespace.as_deref()));
    let kind = kind.map(|kind| kind.type_ref.group_kind());
    let fleet = Fleet::of_claims(&cluster, namespace, kind.as_ref()).await?;
    let Args { state: states, composition, revision, selector: labels, .. } = args;
    let inventory = Inventory::of(&fleet.claims);
    let branches = inventory.select(&Filter { states, composition, revision, labels, ..Filter::default() });
    match args.output {
        Output::Json => print_json(&json!({"claims": branches, "unread": fleet.unread, "forbidden": fleet.forbidden}))?,
        Output::Table if branches.is_empty() => {
            let place = namespace.map_or("the cluster".to_owned(), |namespace| format!("the namespace {namespace}"));
            match fleet.claims.len() {
                0 => note(&format!("{place} has no claims; `corbel apis` shows what can be claimed")),
                count => note(&format!("{place} has {}, and none passes the filters", counted(count, "claim"))),
            }
        }
        Output::Table => print(&table(&branches, is_cluster_wide))?,
    }
    note_gaps(&fleet);
    Ok(exit_code(fleet.unread.is_empty()))
}

fn table(branches: &[Branch<'_>], shows_namespaces: bool) -> String {
    let (mut rows, now) = (Vec::new(), Timestamp::now());
    for top in branches {
        walk(top, |branch| &branch.children, &mut |lines, Branch { claim, .. }| {
            rows.push([
                claim.namespace.clone().filter(|_| shows_namespaces).unwrap_or_default(),
                format!("{lines}{}/{}", claim.type_ref.kind, claim.name),
                claim.state.to_string(),
                claim.revision.clone().or_else(|| claim.composition.clone()).unwrap_or_default(),
                claim.created.map(|created| age(now.duration_since(created))).unwrap_or_default(),
                claim.message.clone(),
            ]);
        });
    }
    sparse_table(["NAMESPACE", "CLAIM", "STATE", "REVISION", "AGE", "MESSAGE"], rows)
}
