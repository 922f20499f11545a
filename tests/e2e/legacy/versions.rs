//! API versions that are retired while objects exist.

use serde_json::{Value, json};

use super::{compositions::pipeline, *};
use crate::support::{CONFIG_MAP, CRD, uid_of};

/// `v1` and `v2`. The first that is served has the field `chosen_by` set.
fn versions(served: &[&str], chosen_by: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}});
    let version = |name: &str| json!({"name": name, "served": served.contains(&name), chosen_by: served[0] == name, "schema": {"openAPIV3Schema": schema}});
    json!([version("v1"), version("v2")])
}

async fn define(sandbox: &Sandbox, group: &str, served: &[&str]) {
    let spec = json!({"group": group, "names": {"kind": "XNote", "plural": "xnotes"}, "versions": versions(served, "referenceable")});
    sandbox.apply_spec(XRD, &format!("xnotes.{group}"), spec).await;
    holds(sandbox, XRD, &format!("xnotes.{group}"), "Established").await;
}

async fn compose(sandbox: &Sandbox, version: &str, base: Value) {
    let mut spec = pipeline(&[json!({"name": "main", "base": base, "readinessChecks": [{"type": "None"}]})], None);
    spec["compositeTypeRef"] = json!({"apiVersion": version, "kind": "XNote"});
    sandbox.apply_spec(COMPOSITION, &sandbox.namespace, spec).await;
}

#[tokio::test]
async fn a_child_whose_version_is_retired_is_found_at_the_new_one() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let group = format!("{}.example.org", sandbox.namespace);
    let [v1, v2] = ["v1", "v2"].map(|version| format!("{group}/{version}"));
    let serve_disks = async |served: &[&str]| {
        let names = json!({"kind": "Disk", "plural": "disks"});
        let spec = json!({"group": group, "scope": "Cluster", "names": names, "versions": versions(served, "storage")});
        sandbox.apply_spec(CRD, &format!("disks.{group}"), spec).await;
    };
    serve_disks(&["v2", "v1"]).await;
    define(&sandbox, &group, &["v1"]).await;
    compose(&sandbox, &v1, json!({"apiVersion": v1, "kind": "Disk", "spec": {"size": 1}})).await;
    sandbox.apply_spec((&v1, "XNote"), "a", json!({})).await;
    holds(&sandbox, (&v1, "XNote"), "a", "Ready").await;
    let (old, disk) = (sandbox.api((&v1, "Disk")).await, sandbox.list((&v2, "Disk")).await.remove(0));

    serve_disks(&["v2"]).await;
    let is_served = async || old.list(&Default::default()).await.is_ok();
    sandbox.eventually("v1 is retired", is_served, |is_served| !is_served).await;
    compose(&sandbox, &v1, json!({"apiVersion": v2, "kind": "Disk", "spec": {"size": 2}})).await;
    sandbox.until((&v2, "Disk"), name_of(&disk), "is resized", |disk| disk["spec"]["size"] == 2).await;
    assert_eq!(Vec::from_iter(sandbox.list((&v2, "Disk")).await.iter().map(uid_of)), [uid_of(&disk)]);
}

#[tokio::test]
async fn a_composite_whose_version_is_retired_takes_its_children_with_it() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let group = format!("{}.example.org", sandbox.namespace);
    let [v1, v2] = ["v1", "v2"].map(|version| format!("{group}/{version}"));
    let page =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": sandbox.namespace, "name": "page"}});
    define(&sandbox, &group, &["v1", "v2"]).await;
    compose(&sandbox, &v1, page).await;
    sandbox.apply_spec((&v1, "XNote"), "a", json!({})).await;
    holds(&sandbox, (&v1, "XNote"), "a", "Ready").await;

    // The Composition stays behind, so the child goes on naming its owner at a version that the collector cannot find.
    define(&sandbox, &group, &["v2"]).await;
    let is_retired = |xrd: &Value| xrd["status"]["controllers"]["compositeResourceType"]["apiVersion"] == v2;
    sandbox.until(XRD, &format!("xnotes.{group}"), "serves only v2", is_retired).await;
    sandbox.delete((&v2, "XNote"), "a").await;
    sandbox.gone((&v2, "XNote"), "a").await;
    sandbox.gone(CONFIG_MAP, "page").await;
}
