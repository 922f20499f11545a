//! From Crossplane to Corbel, and back.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{crossplane::Crossplane, *};
use crate::support::{BARE, CRD, DEFINITION, Options, Requests, SECRET};

const CLAIMS: usize = 50;

#[tokio::test]
async fn corbel_takes_over_what_crossplane_has_stored() {
    let mut sandbox = in_team(Options { crossplane: true, audit: true, ..BARE }).await;
    sandbox.apply(PART_CRD).await;
    stored::restore(&sandbox).await;
    // Crossplane's chart has this binding. Without one, a Lease outside its usual namespace is anybody's.
    let account = format!("--serviceaccount={}:crossplane", sandbox.namespace);
    sandbox
        .kubectl(&["create", "clusterrolebinding", "crossplane", "--clusterrole=crossplane", &account])
        .await
        .success();
    hold_lease(&sandbox.neighbour().await, "a-tenant").await;
    hold_lease(&sandbox, "crossplane-pod").await;
    let before = snapshot(&sandbox).await;

    let refused = sandbox.corbel(&["run", "--crossplane"]).await;
    assert_eq!(refused.code, Some(1));
    assert!(refused.stderr.contains("crossplane-pod holds the lease"), "{}", refused.stderr);

    // Without the flag it runs beside Crossplane, and will not have a CRD of that one's.
    sandbox.start_controllers(&["--controllers", "core"]);
    let versions = json!([{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]);
    let spec =
        json!({"group": "legacy.example.org", "names": {"kind": "Store", "plural": "stores"}, "versions": versions});
    let name = "stores.legacy.example.org";
    sandbox
        .apply_value(
            json!({"apiVersion": DEFINITION.0, "kind": DEFINITION.1, "metadata": {"name": name}, "spec": spec}),
        )
        .await;
    sandbox.reports(DEFINITION, name, "is not Corbel's").await;
    sandbox.delete(DEFINITION, name).await;
    sandbox.gone(DEFINITION, name).await;
    sandbox.stop_controllers().await;
    assert_eq!(snapshot(&sandbox).await, before);

    hold_lease(&sandbox, "").await;
    take_over(&mut sandbox).await;
    sandbox.stop_controllers().await;

    let mut corbel = sandbox.spawn_controllers("corbel", &LEGACY);
    resize(&sandbox, "store-1", 9).await;
    hold_lease(&sandbox, "crossplane-pod").await;
    let ended = async || corbel.exit_status().map(|status| status.code());
    assert_eq!(sandbox.eventually("Corbel gives way", ended, Option::is_some).await, Some(Some(1)));
}

/// With `CORBEL_TEST_CAPTURE=FILE` this also writes what the test above reads.
#[tokio::test]
#[ignore = "needs Crossplane; see docs/contributing/testing.md"]
async fn corbel_takes_over_from_the_real_crossplane_and_hands_back() {
    let mut crossplane =
        Crossplane::from_environment().unwrap_or_else(|| panic!("set {}", crossplane::VARIABLES.join(", ")));
    let mut sandbox = in_team(Options { audit: true, ..BARE }).await;
    crossplane.install(&sandbox).await;
    let core = crossplane.start(&sandbox);
    install_stores(&sandbox).await;
    let names: Vec<String> = (0..CLAIMS).map(|number| format!("store-{number}")).collect();
    for (name, composition) in names.iter().zip(["store", "store-pipeline"].iter().cycle()) {
        apply_store(&sandbox, name, json!({"note": "by Crossplane", "compositionRef": {"name": composition}})).await;
    }
    for name in &names {
        sandbox.until(STORE, name, "is settled", |claim| is_true(claim, "Ready") && claim["status"]["size"] == 1).await;
        sandbox.eventually("its Secret is whole", async || sandbox.secret(name).await, |data| data.len() == 2).await;
    }
    drop(core);
    if let Ok(path) = std::env::var("CORBEL_TEST_CAPTURE") {
        std::fs::write(path, stored::capture(&sandbox).await).unwrap();
    }
    take_over(&mut sandbox).await;

    // With Crossplane's client certificate, Corbel calls the function that Crossplane has installed.
    let certificates = crossplane.certificates("client");
    sandbox.restart_controllers(&[&LEGACY[..], &["--function-tls-dir", certificates.to_str().unwrap()]].concat()).await;
    for (name, composition) in [("store-0", "store"), ("late", "store-pipeline")] {
        apply_store(&sandbox, name, json!({"note": "by Corbel", "compositionRef": {"name": composition}})).await;
        holds(&sandbox, STORE, name, "Ready").await;
    }
    sandbox.stop_controllers().await;

    let before = snapshot(&sandbox).await;
    let _core = crossplane.start(&sandbox);
    let names: Vec<&str> = names.iter().map(String::as_str).chain(["late"]).collect();
    for name in &names {
        sandbox.patch(STORE, name, json!({"spec": {"size": 20, "note": null}})).await;
    }
    let are_resized = |parts: &Vec<Value>| parts.iter().all(|part| part["spec"]["forProvider"]["size"] == 20);
    sandbox.eventually("Crossplane resizes every part", async || sandbox.list(PART).await, are_resized).await;
    for name in &names {
        let is_settled =
            |claim: &Value| claim["status"]["size"] == 20 && is_true(claim, "Ready") && is_true(claim, "Synced");
        sandbox.until(STORE, name, "is settled", is_settled).await;
    }
    assert_eq!(part_of(&sandbox, "late", "disk").await["spec"]["forProvider"], json!({"size": 20}));
    assert_eq!(project(&snapshot(&sandbox).await, identity), project(&before, identity));
    for name in ["late", "store-0", "store-2"] {
        delete_store(&sandbox, name).await;
    }
}

/// Starts Corbel on what Crossplane has left, and leaves it running with `store-0` deleted.
async fn take_over(sandbox: &mut Sandbox) {
    let (before, counted) = (snapshot(sandbox).await, sandbox.requests());
    sandbox.start_controllers(&LEGACY);
    for kind in [XNETWORK, XSTORE, STORE] {
        // Crossplane 1 writes no generation into a condition.
        let is_seen =
            |object: &Value| condition(object, "Ready")["observedGeneration"].is_i64() && is_true(object, "Ready");
        sandbox
            .eventually("Corbel has seen them all", async || sandbox.list(kind).await, |all| all.iter().all(is_seen))
            .await;
    }
    let (after, writes) = (snapshot(sandbox).await, writes_since(sandbox, &counted));
    eprintln!("taking over {} objects: {writes:?}", before.len());
    assert_eq!(project(&after, identity), project(&before, identity));
    assert!(sandbox.list(CRD).await.iter().all(|crd| crd["metadata"]["ownerReferences"].is_null()));
    let mut made = writes.filter(|verb, resource| ["create", "delete"].contains(&verb) && !is_corbels_own(resource));
    // The certificate of the webhook for Usages.
    made.0.retain(|write, count| (write.as_str(), *count) != ("create secrets", 1));
    assert_eq!(made, Requests::default());
    let content = |object: &Value| match object["kind"].as_str().unwrap() {
        "Store" | "XStore" | "XNetwork" => {
            json!([object["spec"], object["metadata"]["labels"], object["status"]["size"]])
        }
        "CustomResourceDefinition" | "CompositeResourceDefinition" => Value::Null,
        _ => object.clone(),
    };
    assert_eq!(project(&after, content), project(&before, content));

    // The pipeline's resource loses a field that Crossplane has applied.
    sandbox.patch(STORE, "store-1", json!({"spec": {"note": null}})).await;
    resize(sandbox, "store-1", 2).await;
    assert_eq!(part_of(sandbox, "store-1", "disk").await["spec"]["forProvider"], json!({"size": 2}));
    resize(sandbox, "store-0", 2).await;
    let are_resized = |parts: &Vec<Value>| parts.iter().all(|part| part["spec"]["forProvider"]["size"] == 2);
    sandbox.eventually("both parts are resized", async || below(sandbox, PART, "store-0").await, are_resized).await;

    // A restart adds nothing to the cost of two edits, by which time every object has had its pass.
    sandbox.stop_controllers().await;
    let counted = sandbox.requests();
    sandbox.start_controllers(&LEGACY);
    resize(sandbox, "store-1", 3).await;
    resize(sandbox, "store-1", 4).await;
    let edits = ["apply parts", "apply xstores", "update stores/status", "update xstores/status"];
    let (writes, wanted) = (async || writes_since(sandbox, &counted).0, edits.map(|write| (write.to_owned(), 2)));
    sandbox.eventually("only the edits are counted", writes, |writes| *writes == wanted.clone().into()).await;

    delete_store(sandbox, "store-0").await;
}

/// What legacy mode installs for itself where it is missing. The API server registers a new CRD's group itself.
fn is_corbels_own(resource: &str) -> bool {
    ["customresourcedefinitions", "apiservices", "mutatingwebhookconfigurations"].contains(&resource)
        || resource.starts_with("validatingadmissionpolic")
}

fn writes_since(sandbox: &Sandbox, earlier: &Requests) -> Requests {
    sandbox.requests().since(earlier).writes().without(&["leases"])
}

async fn in_team(options: Options) -> Sandbox {
    let mut sandbox = Sandbox::private(options).await;
    sandbox
        .apply_value(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": stored::NAMESPACE}}))
        .await;
    sandbox.namespace = stored::NAMESPACE.to_owned();
    sandbox
}

/// An empty holder releases it, as Crossplane does when it stops.
async fn hold_lease(sandbox: &Sandbox, holder: &str) {
    let spec =
        json!({"holderIdentity": holder, "leaseDurationSeconds": 600, "renewTime": format!("{:.6}", Timestamp::now())});
    let metadata = json!({"name": "crossplane-leader-election-core"});
    sandbox
        .apply_value(
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}),
        )
        .await;
}

/// Every object of the API and of its claims, by kind and name.
async fn snapshot(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let mut objects = sandbox.within("default").await.list(SECRET).await;
    for kind in [XRD, COMPOSITION, REVISION, STORE, XSTORE, XNETWORK, PART, SECRET] {
        objects.extend(sandbox.list(kind).await);
    }
    for plural in ["xnetworks", "xstores", "stores"] {
        objects.push(sandbox.get(CRD, &format!("{plural}.legacy.example.org")).await);
    }
    objects.into_iter().map(|object| (format!("{} {}", object["kind"], name_of(&object)), object)).collect()
}

fn project(objects: &BTreeMap<String, Value>, part: impl Fn(&Value) -> Value) -> BTreeMap<&String, Value> {
    objects.iter().map(|(name, object)| (name, part(object))).collect()
}

fn identity(object: &Value) -> Value {
    json!([object["metadata"]["uid"], object["metadata"]["deletionTimestamp"], object["data"]])
}
