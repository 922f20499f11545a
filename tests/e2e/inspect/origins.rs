//! What a revision keeps of where it came from. The GitOps tools' objects are made up, after their sources.

use serde_json::{Value, json};

use super::assert_line;
use crate::support::*;

const REVISION: Kind = ("corbel.dev/v1alpha1", "CompositionRevision");

fn crd(group: &str, version: &str, kind: &str) -> Value {
    let (plural, schema) =
        (format!("{}s", kind.to_lowercase()), json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]);
    let spec =
        json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
    json!({"apiVersion": CRD.0, "kind": CRD.1, "metadata": {"name": format!("{plural}.{group}")}, "spec": spec})
}

#[tokio::test]
async fn a_revision_has_the_labels_and_the_commit_and_can_be_compared() {
    let sandbox = Sandbox::with_things().await;
    let name = sandbox.namespace.as_str();
    for (group, version, kind, status) in [
        (
            "kustomize.toolkit.fluxcd.io",
            "v1",
            "Kustomization",
            json!({"lastAppliedRevision": "old", "lastAttemptedRevision": "main@sha1:f1"}),
        ),
        (
            "argoproj.io",
            "v1alpha1",
            "Application",
            json!({"operationState": {"operation": {"sync": {"revision": "a2"}}}}),
        ),
    ] {
        // Not through the test's own apply, which would grant Corbel the kind.
        sandbox.established(name_of(&sandbox.cluster.apply(&crd(group, version, kind)).await.unwrap())).await;
        let object = json!({"apiVersion": format!("{group}/{version}"), "kind": kind, "metadata": {"name": name}, "status": status});
        sandbox.apply_value(object).await;
    }

    let flux =
        json!({"labels": {"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": name}});
    let argo =
        json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("{name}:corbel.dev/Composition:/{name}")}});
    let by_a_custom_label = json!({"labels": {"example.org/app": name}});
    for (number, (manager, metadata, commit, tier)) in [
        ("kustomize-controller", &flux, Some("main@sha1:f1"), Some("gold")),
        ("argocd-controller", &argo, Some("a2"), Some("gold")),
        ("argocd-controller", &by_a_custom_label, None, None),
        ("kubectl", &flux, None, Some("gold")),
    ]
    .into_iter()
    .enumerate()
    {
        let mut composition = sandbox.composition(&format!("{{values: {{number: {number}}}}}"));
        json_patch::merge(&mut composition["metadata"], metadata);
        composition["metadata"]["labels"]["tier"] = json!("gold");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, composition.to_string()).unwrap();
        // Field managers' times are whole seconds, so each tool gets a composition that no other has written.
        sandbox.kubectl(&["delete", "compositions.corbel.dev", name, "--ignore-not-found"]).await.success();
        sandbox
            .kubectl(&["apply", "--server-side", "--field-manager", manager, "-f", file.path().to_str().unwrap()])
            .await
            .success();
        let revision = sandbox.ready(COMPOSITION, name).await["status"]["revision"].take();
        let metadata = sandbox.get(REVISION, revision.as_str().unwrap()).await["metadata"].take();
        assert_eq!(metadata["annotations"]["corbel.dev/commit"].as_str(), commit, "{manager}");
        let mut labels = json!({"corbel.dev/composition": name});
        json_patch::merge(&mut labels, &json!({"tier": tier}));
        assert_eq!(metadata["labels"], labels, "{manager}");
    }

    assert_line(&sandbox.corbel(&["rollout", "history", name]).await.success(), &["1 ", "main@sha1:f1"]);
    let diff = async |args: &[&str]| sandbox.corbel(&[&["rollout", "diff", name], args].concat()).await;
    assert!(diff(&[]).await.success().ends_with("-  number: 2\n+  number: 3\n"));
    let compared = diff(&["1", "2", "-o", "json"]).await.json();
    assert!(
        compared["to"]["commit"] == "a2" && compared["diff"].as_str().unwrap().contains("-  number: 0"),
        "{compared}"
    );
    assert_line(&diff(&["9"]).await.failure(), &["has no revision \"9\"", "the choices are 1 ("]);
}

#[tokio::test]
async fn revisions_are_listed_while_another_api_group_is_down() {
    let sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    sandbox.install_things().await;
    let revision = sandbox.compose("resources: []").await;
    let (kind, name) = (("apiregistration.k8s.io/v1", "APIService"), "v1.down.example.org");
    let service = json!({"namespace": "default", "name": "absent"});
    let spec = json!({"group": "down.example.org", "version": "v1", "service": service, "groupPriorityMinimum": 1, "versionPriority": 1});
    sandbox.apply_spec(kind, name, spec).await;
    sandbox.reports(kind, name, "ServiceNotFound").await;
    let groups = async || sandbox.cluster.get_text("/apis").await.unwrap();
    sandbox.eventually("discovery names it", groups, |groups| groups.contains("down.example.org")).await;

    let history = sandbox.corbel(&["rollout", "history", &sandbox.namespace]).await.success();
    assert!(history.contains(&revision), "{history}");
}
