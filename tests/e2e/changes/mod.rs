//! Changing compositions and definitions under many claims.

mod catalog;
mod erasures;
mod plan;
mod prediction;
mod reverts;
mod rollout;
mod versions;

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::support::*;

const CLAIMS: usize = 200;

async fn apply_all(sandbox: &Sandbox, objects: impl IntoIterator<Item = Value>) {
    stream::iter(objects).for_each_concurrent(8, async |object| drop(sandbox.apply_value(object).await)).await;
}

/// A sandbox of its own with [`CLAIMS`] Ready claims, which differ in every field.
async fn fleet(composition: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::private(Options { controllers: true, audit: true, ..BARE }).await;
    sandbox.install_things().await;
    let revision = sandbox.compose(composition).await;
    let claim = |index: usize| {
        let spec =
            json!({"count": index % 3, "enabled": index.is_multiple_of(2), "items": (["a", "b"][..index % 5 / 2])});
        let mut claim = sandbox.thing_manifest(&format!("claim-{index}"), spec);
        claim["metadata"]["labels"] = json!({"canary": (index < 5).to_string()});
        claim
    };
    apply_all(&sandbox, (0..CLAIMS).map(claim)).await;
    all_reach(&sandbox, &revision, is_ready).await;
    (sandbox, revision)
}

/// Waits until every claim is on a revision and passes `holds`.
async fn all_reach(sandbox: &Sandbox, revision: &str, holds: impl Fn(&Value) -> bool) {
    let is_behind = |claim: &Value| claim["status"]["revision"] != revision || !holds(claim);
    let straggler = async || sandbox.list(THING).await.into_iter().find(is_behind);
    sandbox.eventually(&format!("all claims reach {revision}"), straggler, Option::is_none).await;
}

/// The Parts by `NAMESPACE/NAME`.
async fn parts(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let parts = sandbox.list(PART).await.into_iter();
    parts.map(|part| (format!("{}/{}", sandbox.namespace, name_of(&part)), part)).collect()
}

/// Runs `corbel plan` on one object.
async fn plan(sandbox: &Sandbox, object: &Value, flags: &[&str]) -> Ran {
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, object.to_string()).unwrap();
    sandbox.corbel(&[&["plan", file.path().to_str().unwrap()], flags].concat()).await
}

/// A copy of one of the catalog's compositions, named after the test's namespace.
async fn copy_of(sandbox: &Sandbox, composition: &str) -> Value {
    let spec = sandbox.get(COMPOSITION, composition).await["spec"].take();
    json!({"apiVersion": COMPOSITION.0, "kind": COMPOSITION.1, "metadata": {"name": sandbox.namespace}, "spec": spec})
}

/// Waits until the test's composition has judged its spec, and its rollout is in this phase.
async fn reaches(sandbox: &Sandbox, phase: &str) -> Value {
    let is_there = |it: &Value| {
        it["status"]["rollout"]["phase"] == phase && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    };
    sandbox.until(COMPOSITION, &sandbox.namespace, &format!("is {phase}"), is_there).await
}
