//! `corbel export rbac`: the rights that the chart cannot know about.

mod composition;
mod rules;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::ensure;
use serde_json::Value;

use super::definitions::{self, Crd};
use crate::offline::{self, Format};
use composition::Survey;
use rules::{Rules, Verbs};

/// The chart's ClusterRole `corbel-composed` has the rules of every ClusterRole with this label.
const FOR_CORE: &str = "corbel.dev/aggregate-to-core";
const FOR_VIEWERS: &str = "rbac.authorization.k8s.io/aggregate-to-view";
const FOR_EDITORS: &str = "rbac.authorization.k8s.io/aggregate-to-edit";

const READ: Verbs = &["get", "list", "watch"];
const SERVE: Verbs = &["get", "list", "watch", "patch"];
const COMPOSE: Verbs = &["get", "list", "watch", "create", "patch", "delete"];
const EDIT: Verbs = &["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders that hold definitions, compositions or their revisions, and the CRDs of other kinds
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print the roles
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (project, defined, mut reports) = definitions::read(&args.paths);
    let survey = Survey::new(&defined, project.documents());
    let mut by_composition: BTreeMap<&str, Rules> = BTreeMap::new();
    for document in project.documents() {
        if let Some(name) = composition::name_of(&document.object) {
            let found = survey.add_needs(&document.object, by_composition.entry(name).or_default());
            reports.extend(found.iter().map(|diagnostic| document.report(diagnostic)));
        }
    }
    if !offline::show(reports) {
        return Ok(ExitCode::FAILURE);
    }
    ensure!(!defined.is_empty() || !by_composition.is_empty(), "the files hold no ClaimDefinition and no Composition");

    by_composition.retain(|_, rules| !rules.is_empty());
    let composed = by_composition
        .iter()
        .map(|(name, rules)| rules.cluster_role(&format!("corbel:composition:{name}"), Some(FOR_CORE)));
    args.output.print(&defined.iter().flat_map(claim_roles).chain(composed).collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}

/// What Corbel, viewers and editors may do with the claims of one kind.
fn claim_roles(crd: &Crd) -> [Value; 3] {
    let (group, plural) = (crd.group_kind().group, crd.plural());
    let [mut core, mut view, mut edit] = <[Rules; 3]>::default();
    // In legacy mode Corbel creates a claim's composite, and owner references block deletion.
    core.allow(if crd.is_legacy() { COMPOSE } else { SERVE }, &group, plural);
    core.allow(&["update"], &group, &format!("{plural}/status"));
    if crd.is_legacy() {
        core.allow(&["update"], &group, &format!("{plural}/finalizers"));
    }
    view.allow(READ, &group, plural);
    edit.allow(EDIT, &group, plural);
    if crd.has_subresource("scale") {
        view.allow(&["get"], &group, &format!("{plural}/scale"));
        edit.allow(&["get", "update", "patch"], &group, &format!("{plural}/scale"));
    }
    // The built-in roles are about one namespace, so a cluster-scoped kind is left for someone to bind.
    let name = format!("corbel:claims:{}", crd.name());
    [
        core.cluster_role(&name, Some(FOR_CORE)),
        view.cluster_role(&format!("{name}:view"), crd.is_namespaced().then_some(FOR_VIEWERS)),
        edit.cluster_role(&format!("{name}:edit"), crd.is_namespaced().then_some(FOR_EDITORS)),
    ]
}
