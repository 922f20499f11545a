//! What a composite's plan writes to the composite itself.

use corbel_api::keys as own_keys;
use corbel_compose::schema::drop_unknown_fields;
use corbel_crossplane::Scope;
use serde_json::{Value, json};

use super::{
    drift,
    subject::{CLAIM_MANAGER, Subject},
};

pub(super) fn machinery(scope: Scope, composite: &mut Value) -> &mut Value {
    let is_legacy = scope == Scope::LegacyCluster;
    let path: &[&str] = if is_legacy { &["spec"] } else { &["spec", "crossplane"] };
    path.iter().fold(composite, |parent, field| {
        if !parent[field].is_object() {
            parent[field] = json!({});
        }
        &mut parent[field]
    })
}

/// Where a composition and a claim both set a field, the claim wins; else the two would take turns for ever.
pub(super) fn own_patch(subject: Subject<'_>, wanted: &Value) -> Option<Value> {
    let mut own = json!({"metadata": {}, "spec": wanted["spec"]});
    for field in
        ["labels", "annotations", "finalizers"].into_iter().filter(|field| !wanted["metadata"][field].is_null())
    {
        own["metadata"][field] = wanted["metadata"][field].clone();
    }
    drop_unknown_fields(subject.schema, &mut own);
    let mut from_claim = subject.object.applied_fields(CLAIM_MANAGER).clone();
    if let Some(Value::Object(annotations)) = from_claim.pointer_mut("/f:metadata/f:annotations") {
        annotations.remove(&format!("f:{}", own_keys::EXTERNAL_NAME));
    }
    drift::patch_for(&own, subject.object, &from_claim)
}
