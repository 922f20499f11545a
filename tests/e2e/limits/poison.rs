//! Objects that are too deep, too large or ill-typed. Other clients choke on them, so they get a sandbox of their own.

use corbel_api::Object;
use serde_json::{Value, json};

use crate::support::*;

const API: &str = r#"
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: blobs.test.example.org}
spec:
  group: test.example.org
  names: {kind: Blob, plural: blobs}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [text]
            properties: {text: {type: string}, free: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: blob}
spec:
  compositeTypeRef: {apiVersion: test.example.org/v1, kind: Blob}
  resources:
  - name: part
    template:
      apiVersion: test.example.org/v1
      kind: Part
      metadata: {name: "{{claim.metadata.name}}"}
      spec: {text: "{{claim.spec.text}}"}
"#;

fn blob(name: &str, text: &str) -> Value {
    json!({"apiVersion": THING.0, "kind": "Blob", "metadata": {"name": name}, "spec": {"text": text}})
}

/// Waits for a reason of `Ready` at the present generation, without the test client's own decoding.
async fn reaches(sandbox: &Sandbox, name: &str, reason: &str) -> Value {
    let path = format!("/apis/{}/namespaces/{}/blobs/{name}", THING.0, sandbox.namespace);
    let status = async || {
        let claim = Object::from_json(&sandbox.cluster.get_text(&path).await.unwrap()).unwrap();
        let is_current = claim["status"]["observedGeneration"] == claim.generation();
        claim.condition("Ready").filter(|_| is_current).cloned().unwrap_or_default()
    };
    sandbox.eventually(&format!("{name} is {reason}"), status, |ready| ready["reason"] == reason).await
}

#[tokio::test]
async fn a_poisoned_claim_or_child_affects_only_itself_and_can_be_deleted() {
    let mut sandbox = Sandbox::private(Options { controllers: true, ..BARE }).await;
    sandbox.install_things().await;
    sandbox.apply(API).await;
    sandbox.ready(DEFINITION, "blobs.test.example.org").await;
    let mut scrawled = blob("scrawled", "1");
    for key in ["binding", "child-kinds", "ancestry", "approve-deletion", "other-versions"] {
        scrawled["metadata"]["annotations"][format!("corbel.dev/{key}")] = json!("{[/,../*-1,é/%/\"");
    }
    for claim in [blob("deep", "1"), blob("deep-child", "1"), blob("odd-child", "1"), blob("sound", "1"), scrawled] {
        sandbox.apply_value(claim.clone()).await;
        reaches(&sandbox, name_of(&claim), "Available").await;
    }

    let deep = format!("{}1{}", r#"{"a":"#.repeat(300), "}".repeat(300));
    let spec = format!(r#"{{"spec": {{"text": "2", "free": {deep}}}}}"#);
    sandbox.kubectl(&["patch", "blobs", "deep", "--type=merge", "-p", &spec]).await.success();
    let status = format!(r#"{{"status": {deep}}}"#);
    sandbox
        .kubectl(&["patch", "parts", "deep-child", "--subresource=status", "--type=merge", "-p", &status])
        .await
        .success();
    let odd = json!({"conditions": [7, {"type": ["Ready"]}], "observedGeneration": "x", "pending": {"field": 1}});
    sandbox.patch_status(PART, "odd-child", odd).await;
    sandbox.apply_value(blob("huge", &"x".repeat(1_100_000))).await;

    // First the watches bring them, and then the lists.
    for text in ["watched", "listed"] {
        reaches(&sandbox, "deep", "TooDeep").await;
        assert_eq!(sandbox.get(PART, "deep").await["spec"]["text"], "1");
        assert!(reaches(&sandbox, "huge", "RenderFailed").await["message"].to_string().contains("limited to"));
        for name in ["sound", "scrawled", "odd-child", "deep-child"] {
            sandbox.apply_value(blob(name, text)).await;
            reaches(&sandbox, name, "Available").await;
        }
        let texts = sandbox.kubectl(&["get", "parts", "-o", "jsonpath={.items[*].spec.text}"]).await.success();
        assert_eq!(texts, format!("1 {text} {text} {text} {text}"));
        sandbox.restart_controllers(&["--controllers", "core"]).await;
    }

    sandbox.kubectl(&["delete", "blobs", "--all", "--wait=false"]).await.success();
    let left = async || sandbox.kubectl(&["get", "blobs,parts", "-o", "name"]).await.success();
    sandbox.eventually("all are gone", left, String::is_empty).await;
    assert!(!sandbox.log().contains("panicked"), "{}", sandbox.log());
}
