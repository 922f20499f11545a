//! What passes between a claim and its composite.

use corbel_api::{Object, keys::EXTERNAL_NAME};
use serde_json::{Map, Value, json};

use crate::{Composition, Definition, Scope, child::reference_to, definition::copy, keys, merge::overlay};

/// The fields of a claim's spec that are about the claim alone.
const CLAIM_FIELDS: [&str; 4] =
    ["resourceRef", "compositeDeletePolicy", "writeConnectionSecretToRef", "publishConnectionDetailsTo"];

impl Definition {
    /// The fields of the composite `name` that follow `claim`, as a body to apply. `existing` is that composite now.
    pub fn composite_for(&self, claim: &Object, name: &str, existing: Option<&Object>) -> Value {
        let mut spec = claim["spec"].as_object().cloned().unwrap_or_default();
        spec.retain(|field, _| !CLAIM_FIELDS.contains(&field.as_str()));
        if self.enforced_composition.is_some() {
            spec.remove("compositionRef");
        }
        // Under `Automatic` the revision passes the other way.
        if existing.unwrap_or(claim)["spec"]["compositionUpdatePolicy"] != "Manual" {
            spec.remove("compositionRevisionRef");
        }
        let mut reference = reference_to(claim);
        reference["namespace"] = claim.namespace().into();
        spec.insert("claimRef".to_owned(), reference);

        let mut labels = without_reserved(&claim["metadata"]["labels"]);
        labels.insert(keys::CLAIM_NAME.to_owned(), claim.name().into());
        labels.insert(keys::CLAIM_NAMESPACE.to_owned(), claim.namespace().into());
        let mut annotations = without_reserved(&claim["metadata"]["annotations"]);
        if let Some(external) = existing.and_then(|composite| composite.annotation(EXTERNAL_NAME)) {
            annotations.insert(EXTERNAL_NAME.to_owned(), external.into());
        }
        let mut metadata = json!({"name": name, "labels": labels});
        if !annotations.is_empty() {
            metadata["annotations"] = annotations.into();
        }
        let kind = &self.composite_type;
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec})
    }

    /// The fields of `claim`, outside its status, that follow its composite, as a merge patch.
    pub fn claim_fields_from(&self, claim: &Object, composite: &Object) -> Value {
        let own = &composite["spec"];
        let mut patch = json!({"spec": {"resourceRef": reference_to(composite)}});
        if claim["spec"]["compositionRef"].is_null() || self.enforced_composition.is_some() {
            copy(own, &["compositionRef"], &mut patch["spec"]);
        }
        if own["compositionUpdatePolicy"] == "Automatic" {
            copy(own, &["compositionRevisionRef"], &mut patch["spec"]);
        }
        if let Some(external) = composite.annotation(EXTERNAL_NAME) {
            patch["metadata"] = json!({"annotations": {EXTERNAL_NAME: external}});
        }
        patch
    }
}

/// The fields of a composite's status that its composition wrote, which its claim shows too.
pub fn shared_status(composite: &Value) -> Map<String, Value> {
    let mut status = composite["status"].as_object().cloned().unwrap_or_default();
    status.retain(|field, _| !keys::STATUS_FIELDS.contains(&field.as_str()));
    status
}

impl Composition {
    /// Gives a composite what it gets before it is first composed: the label that names it, and a connection Secret
    /// in the composition's namespace for those.
    pub fn configure(&self, composite: &mut Value, scope: Scope) {
        let (name, uid) = (composite["metadata"]["name"].clone(), composite["metadata"]["uid"].clone());
        if composite["metadata"]["labels"][keys::COMPOSITE].as_str().is_none_or(str::is_empty) {
            overlay(composite, &json!({"metadata": {"labels": {keys::COMPOSITE: name}}}));
        }
        let lacks_secret = scope == Scope::LegacyCluster && composite["spec"]["writeConnectionSecretToRef"].is_null();
        if let Some(namespace) = self.connection_secrets_namespace.as_ref().filter(|_| lacks_secret) {
            overlay(composite, &json!({"spec": {"writeConnectionSecretToRef": {"name": uid, "namespace": namespace}}}));
        }
    }
}

/// Kubernetes' own labels and annotations, such as kubectl's last applied configuration, describe one object only.
fn without_reserved(entries: &Value) -> Map<String, Value> {
    let mut entries = entries.as_object().cloned().unwrap_or_default();
    entries.retain(|key, _| {
        let domain = key.split('/').next().unwrap_or_default();
        !domain.ends_with("kubernetes.io") && !domain.ends_with("k8s.io")
    });
    entries
}
