//! The labels and annotations by which GitOps tools know their own objects. A child that had its claim's would be
//! pruned as something that has left Git.

use serde_json::{Map, Value};

const PREFIXES: [&str; 7] = [
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "config.k8s.io/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
];
const KEYS: [&str; 4] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "kubectl.kubernetes.io/last-applied-configuration",
    // The chart's policy would keep Corbel from pruning such a child. Only those with data get the label.
    corbel_api::keys::PROTECTED,
];

/// Removes from a child's metadata what it has copied of its claim's. A template may set these keys to other values.
pub(super) fn drop_inherited(claim: &Value, metadata: &mut Map<String, Value>) {
    for field in ["labels", "annotations"] {
        if let Some(entries) = metadata.get_mut(field).and_then(Value::as_object_mut) {
            entries.retain(|key, value| !is_tracking(key) || claim["metadata"][field][key] != *value);
        }
    }
}

/// An object's labels, without those that a GitOps tool has given it.
pub fn own_labels(object: &Value) -> Map<String, Value> {
    let mut labels = object["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.retain(|key, _| !is_tracking(key));
    labels
}

fn is_tracking(key: &str) -> bool {
    KEYS.contains(&key) || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}
