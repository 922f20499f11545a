//! From a ClaimDefinition to a served kind, and back.

use serde_json::{Value, json};

use crate::support::*;

const API: &str = r#"
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: boxes.$NAMESPACE.example.org}
spec:
  group: $NAMESPACE.example.org
  names: {kind: Box, plural: boxes, shortNames: [bx-$NAMESPACE], categories: [storage-$NAMESPACE]}
  versions:
  - name: v1
    served: true
    referenceable: true
    additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer, default: 7, x-kubernetes-validations: [{rule: self < 10, message: too large a box}]}
---
apiVersion: corbel.dev/v1alpha1
kind: Composition
metadata: {name: $NAMESPACE}
spec:
  compositeTypeRef: {apiVersion: $NAMESPACE.example.org/v1, kind: Box}
  resources: [{name: data, stateful: true, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: data}}}]
"#;

const CLAIM: &str = "{apiVersion: $NAMESPACE.example.org/v1, kind: Box, metadata: {name: a}, spec: {}}";

/// Returns the definition's name and the claims' API version.
async fn install(sandbox: &Sandbox) -> (String, String) {
    let name = format!("boxes.{}.example.org", sandbox.namespace);
    sandbox.apply(API).await;
    sandbox.ready(DEFINITION, &name).await;
    (name, format!("{}.example.org/v1", sandbox.namespace))
}

#[tokio::test]
async fn no_data_lost_a_definition_waits_for_its_claims_and_can_be_installed_again() {
    let sandbox = Sandbox::shared().await;
    let (name, version) = install(&sandbox).await;
    let kind = (version.as_str(), "Box");
    assert_eq!(sandbox.get(CRD, &name).await["metadata"]["ownerReferences"], Value::Null);
    assert_eq!(sandbox.apply(CLAIM).await["spec"]["size"], 7);
    sandbox.ready(kind, "a").await;
    let refusal = sandbox.try_patch(kind, "a", json!({"spec": {"size": 10}})).await.unwrap_err();
    assert!(refusal.contains("too large a box"), "{refusal}");
    let table = sandbox.kubectl(&["get", &format!("bx-{}", sandbox.namespace)]).await.success();
    let words: Vec<&str> = table.split_whitespace().collect();
    assert_eq!(words[..10], ["NAME", "SIZE", "SYNCED", "READY", "COMPOSITION", "AGE", "a", "7", "True", "True"]);
    let category = format!("storage-{}", sandbox.namespace);
    assert_eq!(sandbox.get(CRD, &name).await["spec"]["names"]["categories"], json!([category, "claim"]));

    sandbox.delete(DEFINITION, &name).await;
    sandbox.reports(DEFINITION, &name, &format!("waits for 1 claims: {}/a", sandbox.namespace)).await;
    assert!(!sandbox.get(CONFIG_MAP, "data").await.is_null());
    sandbox.delete(kind, "a").await;
    sandbox.gone(DEFINITION, &name).await;
    assert!(sandbox.get(CRD, &name).await.is_null());
    let retained = sandbox.get(CONFIG_MAP, "data").await;

    install(&sandbox).await;
    sandbox.apply(CLAIM).await;
    assert_eq!(uid_of(&sandbox.child_of(kind, "a", "data").await), uid_of(&retained));
    sandbox.ready(kind, "a").await;
}

#[tokio::test]
async fn no_data_lost_deleting_the_crd_releases_instead_of_deleting() {
    let sandbox = Sandbox::shared().await;
    let (name, version) = install(&sandbox).await;
    sandbox.apply(CLAIM).await;
    let data = sandbox.child_of((&version, "Box"), "a", "data").await;
    let crd = sandbox.get(CRD, &name).await;
    sandbox.delete(CRD, &name).await;
    sandbox.until(CRD, &name, "is back", |new| !new.is_null() && uid_of(new) != uid_of(&crd)).await;
    sandbox.established(&name).await;
    let released = sandbox.get(CONFIG_MAP, "data").await;
    assert_eq!(uid_of(&released), uid_of(&data));
    assert_eq!(released["metadata"]["annotations"]["corbel.dev/released"], "true");
}

#[tokio::test]
async fn only_what_is_ours_a_definition_leaves_a_strangers_crd_alone() {
    let sandbox = Sandbox::with_things().await;
    let crd = sandbox.get(CRD, "parts.test.example.org").await;
    let definition = "
apiVersion: corbel.dev/v1alpha1
kind: ClaimDefinition
metadata: {name: parts.test.example.org}
spec:
  group: test.example.org
  names: {kind: Part, plural: parts}
  versions: [{name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}]
";
    // The shared sandbox's other tests would take Part for a claim meanwhile, so this is a kind of its own.
    let own = |text: &str| text.replace("test.example.org", &format!("{}.example.org", sandbox.namespace));
    let name = own("parts.test.example.org");
    let mut stranger = json!({"apiVersion": CRD.0, "kind": CRD.1, "metadata": {"name": name}, "spec": crd["spec"]});
    stranger["spec"]["group"] = json!(own("test.example.org"));
    let stranger = sandbox.apply_value(stranger).await;
    sandbox.apply(&own(definition)).await;
    sandbox.reports(DEFINITION, &name, "is not Corbel's").await;
    sandbox.delete(DEFINITION, &name).await;
    sandbox.gone(DEFINITION, &name).await;
    assert_eq!(sandbox.get(CRD, &name).await["spec"], stranger["spec"]);
}
