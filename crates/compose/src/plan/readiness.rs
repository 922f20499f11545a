//! Whether a child has accepted its spec and is usable, by the rules of kstatus.

use corbel_api::{Health, Object};
use serde_json::Value;

/// What an object's own status says about it. One that has nothing to say is Ready once it exists.
pub fn readiness(object: &Object) -> Health {
    if object.is_deleting() {
        return deletion_health(object);
    }
    if is_behind(object) {
        return not_yet("its controller has not seen this spec yet");
    }
    if let Some(health) = reported_trouble(object) {
        return health;
    }
    match (object.type_ref().group(), object.kind()) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") => {
            replicas_reach(object, wanted_replicas(object), &["readyReplicas", "availableReplicas"])
        }
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => ready_if(object["status"]["phase"] == "Bound", "not bound yet"),
        ("", "Service") => {
            let has_address = object["spec"]["clusterIP"].as_str().is_some_and(|address| !address.is_empty());
            ready_if(object["spec"]["type"] != "LoadBalancer" || has_address, "it has no cluster IP yet")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => custom_resource_definition(object),
        _ => ready_condition(object),
    }
}

/// `readyWhen` replaces the kind's test, but not the checks that the spec was seen and that nothing has failed.
pub(super) fn with_ready_when(object: &Object, ready_when: Option<bool>) -> Health {
    match (readiness(object), ready_when) {
        (health, None) | (health @ Health::Stalled { .. }, _) => health,
        (health, Some(_)) if is_behind(object) => health,
        (_, Some(true)) => Health::Ready,
        (Health::Ready, Some(false)) => not_yet("readyWhen is not true yet"),
        (health, Some(false)) => health,
    }
}

/// Why an object that is being deleted is still there.
pub(super) fn deletion_health(object: &Object) -> Health {
    match reported_trouble(object).filter(|_| !is_behind(object)) {
        Some(Health::Progressing { message, .. }) => Health::progressing("Deleting", message),
        Some(trouble) => trouble,
        None => Health::progressing("Deleting", "being deleted"),
    }
}

fn is_behind(object: &Object) -> bool {
    let differs = |seen: &Value| seen.as_i64().is_some_and(|seen| seen != object.generation());
    // Crossplane's providers keep the generation inside their conditions.
    differs(&object["status"]["observedGeneration"])
        || object.condition("Synced").is_some_and(|synced| differs(&synced["observedGeneration"]))
}

fn reported_trouble(object: &Object) -> Option<Health> {
    if let Some((reason, message)) = condition_is(object, "Stalled", "True") {
        return Some(Health::stalled(reason, message));
    }
    if let Some((reason, message)) = condition_is(object, "Synced", "False") {
        return Some(Health::retrying(reason, message));
    }
    condition_is(object, "Reconciling", "True").map(|(reason, message)| Health::progressing(reason, message))
}

fn ready_condition(object: &Object) -> Health {
    match condition_is(object, "Ready", "False").or_else(|| condition_is(object, "Ready", "Unknown")) {
        Some((reason, message)) => Health::progressing(reason, message),
        // A managed resource always reports Ready in the end, so its silence means that nothing has happened yet.
        None if object["spec"].get("forProvider").is_some() => {
            ready_if(object.condition("Ready").is_some(), "its provider has not reported yet")
        }
        None => Health::Ready,
    }
}

fn deployment(object: &Object) -> Health {
    let progress = object.condition("Progressing");
    if let Some(progress) = progress.filter(|progress| progress["reason"] == "ProgressDeadlineExceeded") {
        return Health::stalled(
            "ProgressDeadlineExceeded",
            progress["message"].as_str().unwrap_or("its rollout is stuck"),
        );
    }
    let has_deadline = object["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|s| s != i64::from(i32::MAX));
    let rolled_out =
        condition_is(object, "Progressing", "True").is_some_and(|(why, _)| why == "NewReplicaSetAvailable");
    match replicas_reach(object, wanted_replicas(object), &["updatedReplicas", "availableReplicas", "readyReplicas"]) {
        Health::Ready if has_deadline && !rolled_out => not_yet("its new ReplicaSet is not available yet"),
        Health::Ready => ready_if(condition_is(object, "Available", "True").is_some(), "not available yet"),
        health => health,
    }
}

fn stateful_set(object: &Object) -> Health {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    if strategy["type"] == "OnDelete" {
        return Health::Ready;
    }
    let wanted = wanted_replicas(object);
    match (replicas_reach(object, wanted, &["readyReplicas"]), strategy["rollingUpdate"]["partition"].as_i64()) {
        (Health::Ready, Some(partition)) => {
            ready_if(count(object, "updatedReplicas") >= wanted - partition, "its pods are being updated")
        }
        (Health::Ready, None) => ready_if(
            count(object, "currentReplicas") >= wanted && status["currentRevision"] == status["updateRevision"],
            "its pods are being updated",
        ),
        (health, _) => health,
    }
}

fn daemon_set(object: &Object) -> Health {
    if object["status"]["observedGeneration"].is_null() {
        return not_yet("its controller has not seen this spec yet");
    }
    let counts = ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
    counts_reach(object, count(object, "desiredNumberScheduled"), &counts)
}

/// Unlike kstatus, a Job that is still running is not Ready: what depends on a migration must wait for its end.
fn job(object: &Object) -> Health {
    match condition_is(object, "Failed", "True") {
        Some((_, message)) => Health::stalled("JobFailed", format!("the Job failed: {message}")),
        None => ready_if(condition_is(object, "Complete", "True").is_some(), "the Job has not completed yet"),
    }
}

fn pod(object: &Object) -> Health {
    let mut containers = object["status"]["containerStatuses"].as_array().into_iter().flatten();
    match object["status"]["phase"].as_str() {
        Some("Succeeded") => Health::Ready,
        Some("Failed") => Health::stalled("PodFailed", "the pod failed"),
        _ if containers.any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff") => {
            Health::stalled("CrashLoopBackOff", "a container keeps crashing")
        }
        _ => ready_if(condition_is(object, "Ready", "True").is_some(), "the pod is not ready yet"),
    }
}

fn custom_resource_definition(object: &Object) -> Health {
    match condition_is(object, "NamesAccepted", "False") {
        Some((reason, message)) => Health::stalled(reason, message),
        None => ready_if(condition_is(object, "Established", "True").is_some(), "not established yet"),
    }
}

fn replicas_reach(object: &Object, wanted: i64, fields: &[&str]) -> Health {
    match counts_reach(object, wanted, fields) {
        Health::Ready => ready_if(count(object, "replicas") <= wanted, "old pods are still stopping"),
        health => health,
    }
}

fn counts_reach(object: &Object, wanted: i64, fields: &[&str]) -> Health {
    let short = fields.iter().find(|field| count(object, field) < wanted);
    short.map_or(Health::Ready, |field| not_yet(&format!("{field} is {} of {wanted}", count(object, field))))
}

fn wanted_replicas(object: &Object) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Object, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or_default()
}

/// The reason and message of a condition, if it has this status.
fn condition_is<'a>(object: &'a Object, condition_type: &'a str, status: &str) -> Option<(&'a str, &'a str)> {
    let condition = object.condition(condition_type).filter(|condition| condition["status"] == status)?;
    let text = |field: &str| condition[field].as_str().filter(|text| !text.is_empty());
    let reason = text("reason").unwrap_or("NotReady");
    Some((reason, text("message").unwrap_or(reason)))
}

fn ready_if(holds: bool, otherwise: &str) -> Health {
    if holds { Health::Ready } else { not_yet(otherwise) }
}

fn not_yet(message: &str) -> Health {
    Health::progressing("NotReady", message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(kind: &str, spec: Value, status: Value) -> &'static str {
        let (api_version, kind) = kind.rsplit_once('/').unwrap();
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
        match readiness(&object.into()) {
            Health::Ready => "ready",
            Health::Stalled { .. } => "stalled",
            Health::Retrying { .. } => "retrying",
            _ => "progressing",
        }
    }

    fn conditions(list: &[(&str, &str, &str)]) -> Value {
        let list: Vec<_> = list.iter().map(|(t, s, r)| json!({"type": t, "status": s, "reason": r})).collect();
        json!({"conditions": list})
    }

    #[test]
    fn status_is_true_for_any_kind() {
        let (none, managed) = (json!({}), json!({"forProvider": {}}));
        for (spec, status, wanted) in [
            (&none, Value::Null, "ready"),
            (&managed, Value::Null, "progressing"),
            (&managed, conditions(&[("Ready", "True", "")]), "ready"),
            (&managed, conditions(&[("Ready", "True", ""), ("Synced", "False", "")]), "retrying"),
            (&none, conditions(&[("Ready", "Unknown", "")]), "progressing"),
            (&none, conditions(&[("Ready", "True", ""), ("Reconciling", "True", "")]), "progressing"),
            (&none, conditions(&[("Stalled", "True", "")]), "stalled"),
            (
                &none,
                json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
                "progressing",
            ),
            (
                &none,
                json!({"observedGeneration": 1, "conditions": [{"type": "Stalled", "status": "True"}]}),
                "progressing",
            ),
        ] {
            assert_eq!(verdict("example.org/v1/Thing", spec.clone(), status.clone()), wanted, "{spec} {status}");
        }
    }

    #[test]
    fn status_is_true_for_built_in_kinds() {
        let two = json!({"replicas": 2, "progressDeadlineSeconds": 600});
        let mut rolled = conditions(&[("Available", "True", ""), ("Progressing", "True", "NewReplicaSetAvailable")]);
        for field in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "currentReplicas"] {
            rolled[field] = 2.into();
        }
        let with = |field: &str, value: Value| {
            let mut status = rolled.clone();
            status[field] = value;
            status
        };
        let stuck = conditions(&[("Progressing", "False", "ProgressDeadlineExceeded")]);
        for (kind, status, wanted) in [
            ("apps/v1/Deployment", json!({}), "progressing"),
            ("apps/v1/Deployment", rolled.clone(), "ready"),
            ("apps/v1/Deployment", with("updatedReplicas", 1.into()), "progressing"),
            ("apps/v1/Deployment", with("replicas", 3.into()), "progressing"),
            ("apps/v1/Deployment", stuck, "stalled"),
            ("apps/v1/StatefulSet", rolled.clone(), "ready"),
            ("apps/v1/StatefulSet", with("updateRevision", "b".into()), "progressing"),
            ("apps/v1/DaemonSet", json!({}), "progressing"),
            ("apps/v1/DaemonSet", json!({"observedGeneration": 2}), "ready"),
            ("batch/v1/Job", json!({"active": 1}), "progressing"),
            ("batch/v1/Job", conditions(&[("Complete", "True", "")]), "ready"),
            ("batch/v1/Job", conditions(&[("Failed", "True", "BackoffLimitExceeded")]), "stalled"),
            ("v1/PersistentVolumeClaim", json!({"phase": "Pending"}), "progressing"),
            ("v1/PersistentVolumeClaim", json!({"phase": "Bound"}), "ready"),
            ("v1/Pod", json!({"phase": "Pending"}), "progressing"),
            ("v1/Service", json!({}), "ready"),
        ] {
            assert_eq!(verdict(kind, two.clone(), status.clone()), wanted, "{kind} {status}");
        }
    }
}
