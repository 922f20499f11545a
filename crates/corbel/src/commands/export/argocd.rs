//! `corbel export argocd`. Argo CD takes a kind without a health script for healthy at once.

use std::{path::PathBuf, process::ExitCode};

use anyhow::ensure;
use corbel_api::GroupKind;
use serde_json::{Map, Value, json};

use super::definitions::{self, Crd};
use crate::offline::{self, Format};

// Argo CD gives these scripts no string library.
const HEALTH: &str = include_str!("health.lua");
const LEGACY_HEALTH: &str = include_str!("health-legacy.lua");
const XRD_HEALTH: &str = include_str!("health-xrd.lua");

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders that hold definitions or Providers
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Argo CD's namespace
    #[arg(long, short, default_value = "argocd")]
    namespace: String,
    /// How to print the patch
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (project, defined, reports) = definitions::read(&args.paths);
    if !offline::show(reports) {
        return Ok(ExitCode::FAILURE);
    }
    let provided = project.documents().iter().flat_map(|document| corbel_provider_tofu::kinds_of(&document.object));
    let provided: Vec<_> = provided.map(|kind| (kind.group_kind(), HEALTH)).collect();
    ensure!(!defined.is_empty() || !provided.is_empty() || args.paths.is_empty(), "the files hold no ClaimDefinition");

    let own = definitions::own();
    let own = own.iter().filter(|crd| crd.has_subresource("status")).map(|crd| (crd.group_kind(), HEALTH));
    let claims = defined.iter().map(|crd| (crd.group_kind(), if crd.is_legacy() { LEGACY_HEALTH } else { HEALTH }));
    let xrd = GroupKind { group: corbel_crossplane::keys::GROUP.into(), kind: "CompositeResourceDefinition".into() };
    let xrd = defined.iter().any(Crd::is_legacy).then_some((xrd, XRD_HEALTH));
    // A key for each kind: wildcards all share one key, which the user may have filled already.
    let entry = |(GroupKind { group, kind }, script): (GroupKind, &str)| {
        (format!("resource.customizations.health.{group}_{kind}"), Value::from(script))
    };
    let patch = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "argocd-cm", "namespace": args.namespace},
        "data": own.chain(provided).chain(claims).chain(xrd).map(entry).collect::<Map<_, _>>(),
    });
    match args.output {
        Format::Yaml => args.output.print(&[patch])?,
        // `kubectl patch` takes no List.
        Format::Json => offline::print_json(&patch)?,
    }
    Ok(ExitCode::SUCCESS)
}
