//! What the CRDs of Crossplane's kinds refuse, and what they tolerate.

use serde_json::{Value, json};

use super::*;

/// Restates CompositionValidation of Crossplane 2.
#[tokio::test]
async fn an_invalid_composition_is_refused() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let apply = async |kind: &str, pipeline: Value| {
        let target = json!({"apiVersion": "unserved.example.org/v1", "kind": kind});
        let mut spec = json!({"compositeTypeRef": target, "mode": "Pipeline", "pipeline": pipeline});
        spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        sandbox.try_apply_spec(COMPOSITION, &sandbox.namespace, spec).await
    };
    let step = json!({"step": "a", "functionRef": {"name": "function-auto-ready"}});
    let mut without_secret = step.clone();
    without_secret["credentials"] = json!([{"name": "c", "source": "Secret"}]);
    for pipeline in [Value::Null, json!([]), json!([step, step]), json!([without_secret])] {
        assert!(apply("XNote", pipeline.clone()).await.is_err(), "{pipeline}");
    }
    apply("XNote", json!([step])).await.unwrap();
    assert!(apply("XMemo", json!([step])).await.unwrap_err().contains("immutable"));
}

/// Restates XRDValidation.
#[tokio::test]
async fn a_definition_keeps_its_names_and_may_have_keywords_that_kubernetes_lacks() {
    let sandbox = Sandbox::shared_with_crossplane_kinds().await;
    let (group, name) =
        (format!("{}.example.org", sandbox.namespace), format!("xnotes.{}.example.org", sandbox.namespace));
    let versions = |fields: Value| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!([{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}])
    };
    let mut spec = json!({
        "group": group,
        "names": {"kind": "XNote", "plural": "xnotes"},
        "claimNames": {"kind": "Note", "plural": "Notes"},
        "versions": versions(json!({"text": {"type": "string", "examples": ["hello"], "patern": "^a"}})),
    });
    assert!(sandbox.try_apply_spec(XRD, &name, spec.clone()).await.is_err());
    spec["claimNames"]["plural"] = "notes".into();
    sandbox.apply_spec(XRD, &name, spec).await;
    holds(&sandbox, XRD, &name, "Offered").await;
    sandbox.patch(XRD, &name, json!({"spec": {"versions": versions(json!({"size": {"type": "integer"}}))}})).await;
    let has_size = |crd: &Value| crd["spec"]["versions"].to_string().contains("\"size\"");
    sandbox.until(crate::support::CRD, &name, "has the new field", has_size).await;
    for edit in [
        json!({"group": "other.example.org"}),
        json!({"names": {"kind": "XMemo"}}),
        json!({"claimNames": {"kind": "Memo", "plural": "memos"}}),
        json!({"defaultCompositionUpdatePolicy": "Sometimes"}),
    ] {
        assert!(sandbox.try_patch(XRD, &name, json!({"spec": edit})).await.is_err(), "{edit}");
    }
}
