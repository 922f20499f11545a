//! Kubernetes events.

use corbel_api::{Object, naming::truncate};
use http::Method;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::transport::Transport;

const NOTE_LIMIT: usize = 1024;

/// Whether an event reports trouble.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Severity {
    /// It does not.
    Normal,
    /// It does.
    Warning,
}

// kube's recorder merges events by reason and so loses a changed message; callers here emit on transitions anyway.
pub(crate) async fn publish(transport: &Transport, object: &Object, severity: Severity, reason: &str, note: &str) {
    let event = json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"generateName": format!("{}-", object.name().replace('.', "-").chars().take(56).collect::<String>())},
        "eventTime": format!("{:.6}", Timestamp::now()),
        "reportingController": "corbel.dev/corbel",
        "reportingInstance": "corbel",
        "action": "Reconcile",
        "type": severity,
        "reason": reason,
        "note": truncate(note, NOTE_LIMIT),
        "regarding": {
            "apiVersion": object["apiVersion"],
            "kind": object.kind(),
            "namespace": object.namespace(),
            "name": object.name(),
            "uid": object.uid(),
        },
    });
    let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", object.namespace().unwrap_or("default"));
    if let Err(error) =
        transport.send::<IgnoredAny>(None, Method::POST, &path, Some(("application/json", &event))).await
    {
        // A terminating namespace refuses events, and nothing depends on one.
        tracing::debug!(?object, reason, %error, "event not recorded");
    }
}
