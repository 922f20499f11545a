//! Composites of each scope, how they choose a composition, and what they may not compose.

use serde_json::{Value, json};

use super::{compositions::pipeline, *};
use crate::support::{CONFIG_MAP, CRD};

/// Defines `Thing` in the test's own group, and returns the API version of each of `v1` and `v2`.
async fn define(sandbox: &Sandbox, scope: &str, referenceable: &str) -> [String; 2] {
    let group = format!("{}.example.org", sandbox.namespace);
    let fields = json!({"type": "object", "properties": {"replicas": {"type": "integer"}, "seen": {"type": "string"}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": fields, "status": fields}}});
    let scale = json!({"scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}});
    let versions = ["v1", "v2"].map(|name| {
        json!({"name": name, "served": true, "referenceable": name == referenceable, "schema": schema, "subresources": scale})
    });
    let spec =
        json!({"group": group, "scope": scope, "names": {"kind": "Thing", "plural": "things"}, "versions": versions});
    sandbox.apply_spec(("apiextensions.crossplane.io/v2", XRD.1), &format!("things.{group}"), spec).await;
    let served = format!("{group}/{referenceable}");
    let is_served = |xrd: &Value| xrd["status"]["controllers"]["compositeResourceType"]["apiVersion"] == served;
    sandbox.until(XRD, &format!("things.{group}"), "is served", is_served).await;
    ["v1", "v2"].map(|version| format!("{group}/{version}"))
}

async fn compose(sandbox: &Sandbox, version: &str, mut spec: Value) -> String {
    let name = version.replace('/', "-");
    spec["compositeTypeRef"] = json!({"apiVersion": version, "kind": "Thing"});
    sandbox.apply_spec(COMPOSITION, &name, spec).await;
    name
}

fn only(api_version: &str, kind: &str, metadata: Value) -> Value {
    let base = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    pipeline(&[json!({"name": "main", "base": base, "readinessChecks": [{"type": "None"}]})], None)
}

/// Restates BasicCompositionCluster, XRDSubresources and XRDReferenceableVersionChange.
#[tokio::test]
async fn a_cluster_wide_composite_scales_and_new_ones_follow_the_referenceable_version() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    for (at, name) in ["v1", "v2"].into_iter().enumerate() {
        let version = &define(&sandbox, "Cluster", name).await[at];
        let page = only("v1", "ConfigMap", json!({"namespace": sandbox.namespace}));
        let composition = compose(&sandbox, version, page).await;
        sandbox.apply_spec((version, "Thing"), name, json!({"replicas": 1})).await;
        let thing = holds(&sandbox, (version, "Thing"), name, "Ready").await;
        let machinery = &thing["spec"]["crossplane"];
        assert_eq!(machinery["compositionRef"]["name"], composition);
        let page = sandbox.get(CONFIG_MAP, machinery["resourceRefs"][0]["name"].as_str().unwrap()).await;
        assert_eq!(page["metadata"]["generateName"], format!("{name}-"));
    }
    let crd = sandbox.get(CRD, &format!("things.{}.example.org", sandbox.namespace)).await;
    assert_eq!(crd["spec"]["versions"][0]["subresources"]["scale"]["specReplicasPath"], ".spec.replicas");
}

/// Restates NamespacedXRClusterComposition and LackOfRightsNamespaced.
#[tokio::test]
async fn a_namespaced_composite_says_what_it_may_not_compose() {
    let sandbox = stores().await;
    let [version, _] = define(&sandbox, "Namespaced", "v1").await;
    sandbox.apply_spec((&version, "Thing"), "a", json!({})).await;
    for (kind, cause) in [(PART, "cluster"), (("v1", "LimitRange"), "forbidden")] {
        compose(&sandbox, &version, only(kind.0, kind.1, json!({}))).await;
        let refused = sandbox.reports((&version, "Thing"), "a", cause).await;
        assert_eq!(condition(&refused, "Synced")["status"], "False");
    }
}

/// Restates RequiredResources.
#[tokio::test]
async fn a_composite_follows_an_object_that_its_function_requires() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let [version, _] = define(&sandbox, "Namespaced", "v1").await;
    let wanted = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": sandbox.namespace, "into": "found", "ref": {"name": "source"}});
    let input = json!({"apiVersion": "extra-resources.fn.crossplane.io/v1beta1", "kind": "Input", "spec": {"extraResources": [wanted]}});
    let find = json!({"step": "find", "functionRef": {"name": "function-extra-resources"}, "input": input});
    let found = r#"(index .context "apiextensions.crossplane.io/extra-resources" "found" 0)"#;
    let template = format!("apiVersion: {version}\nkind: Thing\nstatus:\n  seen: {{{{ {found}.data.value }}}}");
    let input = json!({"apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": template}});
    let show = json!({"step": "show", "functionRef": {"name": "function-go-templating"}, "input": input});
    compose(&sandbox, &version, json!({"mode": "Pipeline", "pipeline": [find, show]})).await;
    sandbox.apply_spec((&version, "Thing"), "a", json!({})).await;
    for value in ["first", "second"] {
        sandbox
            .apply(&format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: source}}, data: {{value: {value}}}}}"
            ))
            .await;
        sandbox.until((&version, "Thing"), "a", "shows it", |thing| thing["status"]["seen"] == value).await;
    }
}

/// Restates BindToExistingXR and CompositionSelection.
#[tokio::test]
async fn a_claim_binds_a_free_composite_and_an_edited_selector_chooses_no_other_composition() {
    let sandbox = stores().await;
    let name = &sandbox.namespace;
    apply_composition(&sandbox, json!({"resources": [part("disk", json!({}))]})).await;
    sandbox.patch(COMPOSITION, name, json!({"metadata": {"labels": {"team": name, "tier": "gold"}}})).await;
    let selector = json!({"matchLabels": {"team": name, "tier": "gold"}});
    sandbox.apply_spec(XSTORE, name, json!({"size": 7, "compositionRef": {"name": name}})).await;
    holds(&sandbox, XSTORE, name, "Ready").await;
    let reference = json!({"apiVersion": XSTORE.0, "kind": XSTORE.1, "name": name});
    apply_store(&sandbox, "db", json!({"resourceRef": reference, "compositionSelector": selector})).await;
    holds(&sandbox, STORE, "db", "Ready").await;
    let bound = sandbox.get(XSTORE, name).await["spec"].take();
    assert_eq!((&bound["claimRef"]["name"], &bound["size"]), (&json!("db"), &json!(1)));

    let other = json!({"team": null, "tier": null, "mode": "pipeline"});
    sandbox.patch(STORE, "db", json!({"spec": {"compositionSelector": {"matchLabels": other}}})).await;
    let has_it = |found: &Value| found["spec"]["compositionSelector"]["matchLabels"] == json!({"mode": "pipeline"});
    assert_eq!(sandbox.until(XSTORE, name, "has the selector", has_it).await["spec"]["compositionRef"]["name"], *name);
    delete_store(&sandbox, "db").await;
}

/// Restates CompositionInvalidComposed.
#[tokio::test]
async fn a_resource_that_is_refused_keeps_no_other_from_patching_the_composite() {
    let sandbox = stores().await;
    let mut good = part("good", json!({"note": "written"}));
    good["patches"] = json!([{"type": "ToCompositeFieldPath", "fromFieldPath": "spec.forProvider.note", "toFieldPath": "metadata.annotations[note]"}]);
    apply_composition(&sandbox, json!({"resources": [part("bad", json!({"size": "huge"})), good]})).await;
    apply_store(&sandbox, "db", own_composition(&sandbox)).await;
    let composite = composite_of(&sandbox, "db").await;
    sandbox
        .until(XSTORE, name_of(&composite), "is patched", |found| found["metadata"]["annotations"]["note"] == "written")
        .await;
    sandbox.reports(STORE, "db", "spec.forProvider.size").await;
}
