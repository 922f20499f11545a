//! Objects that the real Crossplane made, stored in a file and put back into a cluster.

use std::collections::HashMap;

use kube::api::PostParams;
use serde_json::{Value, json};

use super::*;
use crate::support::{CRD, SECRET};

/// The namespace of the claims.
pub(super) const NAMESPACE: &str = "team";
/// The claims that are stored: one of each mode.
pub(super) const CLAIMS: [&str; 2] = ["store-0", "store-1"];

/// The objects of the API and of [`CLAIMS`], owners first, one on each line.
pub(super) async fn capture(sandbox: &Sandbox) -> String {
    let mut objects = sandbox.list(XRD).await;
    for plural in ["xnetworks", "xstores", "stores"] {
        let mut crd = sandbox.get(CRD, &format!("{plural}.legacy.example.org")).await;
        remove_descriptions(&mut crd["spec"]);
        crd["status"] = Value::Null;
        objects.push(crd);
    }
    objects.extend([sandbox.list(COMPOSITION).await, sandbox.list(REVISION).await].concat());
    for claim in CLAIMS {
        let composite = composite_of(sandbox, claim).await;
        let secret = composite["spec"]["writeConnectionSecretToRef"]["name"].as_str().unwrap();
        let secret = sandbox.within("default").await.get(SECRET, secret).await;
        objects.extend([sandbox.get(STORE, claim).await, composite, secret, sandbox.get(SECRET, claim).await]);
        objects.push(sandbox.get(SECRET, &format!("{claim}-disk")).await);
        objects.extend([below(sandbox, XNETWORK, claim).await, below(sandbox, PART, claim).await].concat());
    }
    let line = |mut object: Value| {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| !["resourceVersion", "generation", "creationTimestamp"].contains(&field.as_str()));
        // Only who has applied a field matters to a later apply.
        metadata["managedFields"].as_array_mut().unwrap().retain(|entry| entry["operation"] == "Apply");
        format!("{object}\n")
    };
    objects.into_iter().map(line).collect()
}

fn remove_descriptions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.remove("description");
            fields.values_mut().for_each(remove_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_descriptions),
        _ => {}
    }
}

/// The server gives each object a new UID, so owner references are rewritten.
pub(super) async fn restore(sandbox: &Sandbox) {
    let mut uids: HashMap<Value, Value> = HashMap::new();
    for line in include_str!("fixtures/made-by-crossplane.jsonl").lines() {
        let mut object: Value = serde_json::from_str(line).unwrap();
        let (old_uid, managers) = (object["metadata"]["uid"].take(), object["metadata"]["managedFields"].take());
        for owner in object["metadata"]["ownerReferences"].as_array_mut().into_iter().flatten() {
            owner["uid"] = uids[&owner["uid"]].clone();
        }
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (version, kind, name) = (text(&object["apiVersion"]), text(&object["kind"]), name_of(&object));
        let place = sandbox.within(object["metadata"]["namespace"].as_str().unwrap_or(NAMESPACE)).await;
        let (kind, body) = ((version.as_str(), kind.as_str()), serde_json::from_value(object.clone()).unwrap());
        let created = json!(place.api(kind).await.create(&PostParams::default(), &body).await.unwrap());
        uids.insert(old_uid, created["metadata"]["uid"].clone());
        if object["status"]["conditions"].is_array() {
            place.patch_status(kind, name, object["status"].clone()).await;
        }
        // A create makes its sender the manager of every field.
        let managers = managers.as_array().unwrap().iter().map(|entry| (entry.clone(), uids.iter()));
        let renamed = managers.map(|(entry, uids)| {
            let text = uids.fold(entry.to_string(), |entry, (old, new)| entry.replace(&text(old), &text(new)));
            serde_json::from_str::<Value>(&text).unwrap()
        });
        place.patch(kind, name, json!({"metadata": {"managedFields": Vec::from_iter(renamed)}})).await;
    }
}
