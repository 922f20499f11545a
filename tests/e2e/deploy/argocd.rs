//! What Argo CD would make of real objects. The witness compares its verdict with Flux's throughout the suite.

use std::fs;

use corbel_sandbox::parse_yaml;
use serde_json::{Value, json};

use crate::support::tools::in_repository;
use crate::support::witness::argocd::Scripts;
use crate::support::{COMPOSITION, CONFIG_MAP, DEFINITION, PART, Sandbox, THING, condition};

const THINGS: &str = "tests/e2e/fixtures/things.yaml";

/// A ConfigMap that cannot be rendered while the claim's text is `wrong`.
fn composition(version: u32, rollout: &str) -> String {
    format!(
        r#"
rollout: {rollout}
resources:
- name: map
  when: "{{{{require (ne claim.spec.text 'wrong') 'that text will not do'}}}}"
  template: {{apiVersion: v1, kind: ConfigMap, data: {{version: "{version}"}}}}
"#
    )
}

#[tokio::test]
async fn status_is_true_a_claims_health_follows_it_through_its_life() {
    let (sandbox, scripts) = (Sandbox::with_things().await, Scripts::exported(&[THINGS]).await);
    assert_eq!(scripts.health(&sandbox.get(DEFINITION, "things.test.example.org").await), "Healthy: Available");
    sandbox.compose(&composition(1, "{}")).await;
    let unseen = "Progressing: waiting for Corbel to see this spec";
    let mut created = sandbox.thing("a", json!({})).await;
    assert_eq!(scripts.health(&created), unseen);
    created["status"].take();
    assert_eq!(scripts.health(&created), unseen);
    assert_eq!(scripts.health(&sandbox.ready(THING, "a").await), "Healthy: Available");

    let edited = sandbox.thing("a", json!({"text": "wrong"})).await;
    assert_eq!((&condition(&edited, "Ready")["status"], &*scripts.health(&edited)), (&json!("True"), unseen));
    let health = scripts.health(&sandbox.reports(THING, "a", "will not do").await);
    assert!(health.starts_with("Degraded") && health.contains("that text will not do"), "{health}");

    sandbox.patch(THING, "a", json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}})).await;
    assert!(scripts.health(&sandbox.reports(THING, "a", "ReconcilePaused").await).starts_with("Suspended"));
    sandbox.delete(THING, "a").await;
    assert!(scripts.health(&sandbox.get(THING, "a").await).starts_with("Progressing"));
}

#[tokio::test]
async fn status_is_true_a_compositions_health_follows_its_rollout() {
    let (sandbox, scripts) = (Sandbox::with_things().await, Scripts::exported(&[]).await);
    sandbox.compose(&composition(1, "{}")).await;
    for name in ["a", "b"] {
        sandbox.thing(name, json!({})).await;
        sandbox.ready(THING, name).await;
    }
    for (spec, phase, wanted) in [
        (composition(2, "{waves: [{count: 1, soak: 1h}]}"), "Soaking", "Progressing"),
        (composition(3, "{waves: [{count: 1, manualGate: true}]}"), "AwaitingPromotion", "Suspended"),
        (composition(4, "{}"), "Complete", "Healthy"),
        (composition(5, "{}").replace("wrong", "hello"), "Halted", "Degraded"),
    ] {
        sandbox.compose(&spec).await;
        let is_there = |object: &Value| object["status"]["rollout"]["phase"] == phase;
        let health = scripts.health(&sandbox.until(COMPOSITION, &sandbox.namespace, phase, is_there).await);
        assert!(health.starts_with(wanted), "{phase}: {health}");
    }
}

#[tokio::test]
async fn legacy_claims_and_their_definitions_have_health_too() {
    const XRD: &str = "
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xsigns.argocd.example.org}
spec:
  group: argocd.example.org
  names: {kind: XSign, plural: xsigns}
  claimNames: {kind: Sign, plural: signs}
  versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}]
";
    const COMPOSITION: &str = "
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: signs}
spec:
  compositeTypeRef: {apiVersion: argocd.example.org/v1, kind: XSign}
  resources:
  - name: map
    base: {apiVersion: v1, kind: ConfigMap}
    patches: [{fromFieldPath: spec.claimRef.namespace, toFieldPath: metadata.namespace}]
    readinessChecks: [{type: None}]
";
    let (sandbox, file) = (Sandbox::shared_with_crossplane_kinds().await, tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, XRD).unwrap();
    let scripts = Scripts::exported(&[file.path().to_str().unwrap()]).await;
    let turns = async |kind, name, wanted: &str| {
        let health = async || scripts.health(&sandbox.get(kind, name).await);
        sandbox.eventually(&format!("{name} is {wanted}"), health, |health| health.starts_with(wanted)).await;
    };
    assert!(scripts.health(&sandbox.apply(XRD).await).starts_with("Progressing"));
    turns(("apiextensions.crossplane.io/v1", "CompositeResourceDefinition"), "xsigns.argocd.example.org", "Healthy")
        .await;
    sandbox.apply(COMPOSITION).await;
    let kind = ("argocd.example.org/v1", "Sign");
    let created = sandbox.apply("{apiVersion: argocd.example.org/v1, kind: Sign, metadata: {name: a}, spec: {}}").await;
    assert!(scripts.health(&created).starts_with("Progressing"));
    turns(kind, "a", "Healthy").await;
    let edited = sandbox.patch(kind, "a", json!({"spec": {"compositeDeletePolicy": "Foreground"}})).await;
    assert!(scripts.health(&edited).starts_with("Progressing"));
    sandbox.patch(kind, "a", json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}})).await;
    turns(kind, "a", "Suspended").await;
}

#[tokio::test]
async fn the_applications_come_in_waves_that_wait_for_each_other() {
    let read = |file: &str| parse_yaml(&fs::read_to_string(in_repository(file)).unwrap()).unwrap();
    let applications = read("deploy/argocd/applications/corbel.yaml");
    let waves: Vec<_> =
        applications.iter().map(|app| &app["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"]).collect();
    assert_eq!(waves, ["0", "1", "2"]);
    for application in applications.iter().chain(&read("deploy/argocd/root.yaml")) {
        let sources = application["spec"]["sources"].as_array().unwrap();
        for source in sources {
            let folder = in_repository(source["path"].as_str().unwrap());
            let files = source["directory"]["include"].as_str().unwrap_or_default().trim_matches(['{', '}']).split(',');
            files.for_each(|file| assert!(folder.join(file).exists(), "{source}"));
        }
    }

    let scripts = Scripts::new(read("deploy/argocd/argocd-cm.yaml").remove(0)).await;
    let mut application = applications[0].clone();
    assert!(scripts.health(&application).starts_with("Progressing"));
    for (sync, health, wanted) in
        [("OutOfSync", "Healthy", "Progressing"), ("Synced", "Degraded", "Degraded"), ("Synced", "Healthy", "Healthy")]
    {
        application["status"] = json!({"sync": {"status": sync}, "health": {"status": health}});
        assert!(scripts.health(&application).starts_with(wanted), "{}", application["status"]);
    }
}

#[tokio::test]
async fn no_child_inherits_tracking_labels_or_annotations() {
    let sandbox = Sandbox::with_things().await;
    let composition = r#"
resources:
- {name: plain, template: {apiVersion: v1, kind: ConfigMap}}
- name: copying
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata: {labels: "{{optional claim.metadata.labels}}", annotations: "{{optional claim.metadata.annotations}}"}
- name: own
  template: {apiVersion: test.example.org/v1, kind: Part, metadata: {labels: {app.kubernetes.io/instance: its-own}}}
"#;
    sandbox.compose(composition).await;
    let mut claim = sandbox.thing_manifest("a", json!({}));
    claim["metadata"]["labels"] = json!({
        "team": "payments",
        "app.kubernetes.io/instance": "tracked",
        "app.kubernetes.io/managed-by": "tracked",
        "kustomize.toolkit.fluxcd.io/name": "tracked",
        "helm.toolkit.fluxcd.io/name": "tracked",
        "applyset.kubernetes.io/part-of": "tracked",
    });
    claim["metadata"]["annotations"] = json!({
        "team": "payments",
        "argocd.argoproj.io/tracking-id": "tracked",
        "meta.helm.sh/release-name": "tracked",
    });
    sandbox.apply_value(claim).await;
    for resource in ["plain", "copying"] {
        let child = sandbox.child_of(THING, "a", resource).await;
        assert!(!child.to_string().contains("tracked"), "{child}");
        // Argo CD prunes nothing that has an owner.
        assert_eq!(child["metadata"]["ownerReferences"][0]["kind"], THING.1);
    }
    let copying = sandbox.select(CONFIG_MAP, "team=payments").await;
    assert_eq!((copying.len(), &copying[0]["metadata"]["annotations"]["team"]), (1, &json!("payments")));
    sandbox.child_of(THING, "a", "own").await;
    assert_eq!(sandbox.select(PART, "app.kubernetes.io/instance=its-own").await.len(), 1);
}
