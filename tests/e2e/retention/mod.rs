//! Deleting, renaming, moving and importing claims without losing their data.

mod adoption;
mod expiry;
mod kinds;
mod moves;
mod routes;
mod ways_out;

use serde_json::{Value, json};

use crate::support::stores::{Data, Store};
use crate::support::{Ran, Sandbox};

const REGION: &str = "us-east-1";
const ROW: &str = "precious";

/// The claim, with these further fields in its `spec`.
fn claim_with(store: Store, name: &str, spec: Value) -> Value {
    let mut claim = store.claim(name, REGION);
    json_patch::merge(&mut claim["spec"], &spec);
    claim
}

fn annotation(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

/// Makes a claim, and writes [`ROW`] through its Secret.
async fn filled(sandbox: &Sandbox, store: Store, name: &str) -> Data {
    sandbox.apply_value(store.claim(name, REGION)).await;
    let data = store.open(sandbox, name).await;
    data.write(ROW).await;
    data
}

/// Waits until a claim is Ready, at which its Secret must lead to [`ROW`].
async fn assert_filled(sandbox: &Sandbox, store: Store, name: &str) -> Data {
    let data = store.open(sandbox, name).await;
    assert_eq!(data.read().await, ROW, "through the Secret of {name}, a {store:?}");
    data
}

/// A file for a command, with `objects` in the test's namespace.
fn file_of(sandbox: &Sandbox, objects: &[Value]) -> tempfile::NamedTempFile {
    let placed = objects.iter().cloned().map(|mut object| {
        object["metadata"]["namespace"] = json!(sandbox.namespace);
        format!("---\n{object}\n")
    });
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, placed.collect::<String>()).unwrap();
    file
}

/// The changes that `corbel plan` announces for a claim, each as `CLASS RESOURCE [FIELD]`.
async fn planned(sandbox: &Sandbox, claim: &Value) -> Vec<String> {
    let file = file_of(sandbox, std::slice::from_ref(claim));
    let printed = sandbox.corbel(&["plan", file.path().to_str().unwrap(), "-o", "json"]).await.success();
    let plan: Value = printed.parse().unwrap();
    let changes = plan["claims"].as_array().unwrap().iter().flat_map(|claim| claim["changes"].as_array().unwrap());
    let line = |change: &Value| {
        ["class", "resource", "field"].iter().filter_map(|key| change[key].as_str()).collect::<Vec<_>>().join(" ")
    };
    changes.map(line).collect()
}

/// Runs `corbel retained` on the test's namespace.
async fn retained(sandbox: &Sandbox, args: &[&str]) -> Ran {
    sandbox.corbel(&[&["retained"], args, &["-n", &sandbox.namespace]].concat()).await
}
