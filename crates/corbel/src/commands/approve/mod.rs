//! `corbel approve`: lists what waits for a person, and consents to it.

mod erasures;

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use corbel_api::{InventoryEntry, Object};
use corbel_functions::FunctionArgs;
use corbel_inspect::{actions, retained::held_resources as held};

use crate::{
    offline::{note, print},
    table::{one_line, table},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The claim's kind; without one, held resources of all kinds are listed
    kind: Option<String>,
    /// The claim's name; without a resource or --all, its held resources are listed
    name: Option<String>,
    /// The held resources to delete, by name or UID
    #[arg(value_name = "RESOURCE")]
    resources: Vec<String>,
    /// Delete every held resource of the claim
    #[arg(long, requires = "name", conflicts_with = "resources")]
    all: bool,
    /// Let the changes be made that would erase this claim's data or the way back to it
    #[arg(long, requires = "name", conflicts_with_all = ["resources", "all"])]
    erasures: bool,
    /// Let a managed resource, whose kind and name are given, be deleted and created anew as its status asks
    #[arg(long, requires = "name", conflicts_with_all = ["resources", "all", "erasures"])]
    replacement: bool,
    /// Let erasing changes be made for all claims of a composition, in every wave of its rollout; can be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["kind", "namespace"])]
    composition: Vec<String>,
    /// The claim's namespace [default: the kubeconfig's for one claim, and all for a list]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    functions: FunctionArgs,
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let cluster = crate::cluster::connect().await?;
    let apis = match &args.kind {
        Some(kind) => vec![cluster.resolve(kind).await?],
        None => {
            let mut apis = Vec::new();
            for kind in cluster.claim_kinds().await?.iter().filter(|it| it.is_namespaced() || args.namespace.is_none())
            {
                match cluster.api(&kind.type_ref).await {
                    Err(corbel_runtime::Error::NotServed(_)) => {}
                    api => apis.push(api?),
                }
            }
            apis
        }
    };
    let (Some(name), [api]) = (&args.name, &apis[..]) else {
        let mut claims = Vec::new();
        for api in &apis {
            claims.extend(api.list(args.namespace.as_deref(), None).await?);
        }
        if args.composition.is_empty() {
            return list(&claims);
        }
        return erasures::approve_all(&cluster, &args.composition, &claims, args.functions).await;
    };
    let key = cluster.key(api, args.namespace.as_deref(), name);
    let claim = cluster.find(api, &key).await?;
    if args.replacement {
        actions::approve_replacement(api, &claim).await?;
        let lines: Vec<String> = actions::describe_replacement(&claim).iter().map(|line| one_line(line)).collect();
        print(&format!("{}\n", lines.join("\n  ")))?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.erasures {
        return erasures::approve_own(api, &claim).await;
    }
    if args.resources.is_empty() && !args.all {
        return list(&[claim]);
    }

    let held = held(&claim);
    ensure!(!held.is_empty(), "{} {key} holds nothing", claim.kind());
    let is_named =
        |entry: &InventoryEntry, word: &String| entry.id().to_string() == *word || entry.uid.as_ref() == Some(word);
    if let Some(word) = args.resources.iter().find(|word| !held.iter().any(|entry| is_named(entry, word))) {
        let names: Vec<String> = held.iter().map(|entry| entry.id().to_string()).collect();
        bail!("{word:?} is not held; {} {key} holds {}", claim.kind(), names.join(", "));
    }
    let is_chosen = |entry: &&InventoryEntry| args.all || args.resources.iter().any(|word| is_named(entry, word));
    let uids = held.iter().filter(is_chosen).filter_map(|entry| entry.uid.as_deref());
    actions::approve_deletions(api, &claim, uids).await.context("the approval was not written")?;
    for entry in held.iter().filter(is_chosen) {
        print(&format!("{} {} will be deleted\n", entry.type_ref.kind, entry.name.as_deref().unwrap_or_default()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn list(claims: &[Object]) -> Result<ExitCode> {
    let row = |claim: &Object, entry: InventoryEntry| {
        let (namespace, kind, name) = (claim.namespace().unwrap_or_default(), claim.kind(), claim.name());
        let resource = entry.id().to_string();
        let child = format!("{}/{}", entry.type_ref.kind, entry.name.unwrap_or_default());
        [namespace.to_owned(), kind.to_owned(), name.to_owned(), resource, child, entry.uid.unwrap_or_default()]
    };
    let rows: Vec<_> =
        claims.iter().flat_map(|claim| held(claim).into_iter().map(move |entry| row(claim, entry))).collect();
    if rows.is_empty() {
        note("No resource is held.");
    } else {
        print(&table(["NAMESPACE", "KIND", "CLAIM", "RESOURCE", "OBJECT", "UID"], rows))?;
        note("To delete one: corbel approve -n NAMESPACE KIND CLAIM RESOURCE");
    }
    erasures::list(claims)?;
    Ok(ExitCode::SUCCESS)
}
