//! Changes that would erase data or the way back to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use corbel_api::{ClaimStatus, Composition, Erasure, Object, ObjectKey, TypeRef};
use corbel_functions::FunctionArgs;
use corbel_inspect::{Api, actions, retained};
use corbel_plan::Ancestry;
use serde_json::json;

use crate::{
    cluster::Cluster,
    commands::plan,
    offline::{note, print},
    table::{one_line, table},
};

pub(super) fn list(claims: &[Object]) -> Result<()> {
    let mut rows = Vec::new();
    for claim in claims {
        let ClaimStatus { composition, held_erasures, .. } = ClaimStatus::of(claim);
        let own = [
            claim.namespace().unwrap_or_default(),
            claim.kind(),
            claim.name(),
            composition.as_deref().unwrap_or_default(),
        ];
        let [namespace, kind, name, composition] = own.map(str::to_owned);
        let row = |erasure: Erasure| {
            [namespace.clone(), kind.clone(), name.clone(), composition.clone(), describe(&erasure), erasure.id]
        };
        rows.extend(held_erasures.into_iter().map(row));
    }
    if !rows.is_empty() {
        print(&table(["NAMESPACE", "KIND", "CLAIM", "COMPOSITION", "WOULD ERASE", "ID"], rows))?;
        note("To let them be made: corbel approve --composition COMPOSITION");
    }
    Ok(())
}

pub(super) async fn approve_own(api: &Api, claim: &Object) -> Result<ExitCode> {
    let held = BTreeSet::from_iter(ClaimStatus::of(claim).held_erasures);
    ensure!(!held.is_empty(), "no change of {claim:?} waits for approval");
    approve(api, &claim.key(), &held).await?;
    Ok(ExitCode::SUCCESS)
}

/// Approves what waits for the claims of these compositions and the claims below them, and what later waves will bring.
pub(super) async fn approve_all(
    cluster: &Cluster,
    names: &[String],
    claims: &[Object],
    functions: FunctionArgs,
) -> Result<ExitCode> {
    let api = cluster.api(&TypeRef::of::<Composition>()).await?;
    let mut rolling = Vec::new();
    for name in names {
        let found = cluster.find(&api, &ObjectKey::new(None, name)).await?;
        if found["status"]["rollout"]["phase"].as_str().is_some_and(|phase| phase != "Complete") {
            let metadata = json!({"name": name, "labels": found["metadata"]["labels"]});
            let as_file = json!({"apiVersion": found["apiVersion"], "kind": found.kind(), "metadata": metadata, "spec": found["spec"]});
            rolling.push(as_file.into());
        }
    }
    let mut held: BTreeMap<String, BTreeSet<Erasure>> = BTreeMap::new();
    if !rolling.is_empty() {
        held = tokio::task::spawn_blocking(move || plan::of_objects(rolling, &functions)).await??.approvals;
    }
    for claim in claims {
        let ClaimStatus { composition: Some(own), held_erasures, .. } = ClaimStatus::of(claim) else { continue };
        if !held_erasures.is_empty() && names.iter().any(|name| *name == own || Ancestry::of(claim).includes(name)) {
            held.entry(own).or_default().extend(held_erasures);
        }
    }
    ensure!(!held.is_empty(), "no change waits for approval under {}", names.join(", "));
    for (composition, erasures) in &held {
        approve(&api, &ObjectKey::new(None, composition), erasures).await?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn approve(api: &Api, key: &ObjectKey, erasures: &BTreeSet<Erasure>) -> Result<()> {
    actions::approve_erasures(api, key, erasures).await.context("the approval was not written")?;
    let lines: BTreeSet<String> =
        erasures.iter().map(|it| format!("{key}: approved {} ({})\n", describe(it), it.id)).collect();
    Ok(print(&String::from_iter(lines))?)
}

fn describe(erasure: &Erasure) -> String {
    one_line(&retained::describe(erasure))
}
