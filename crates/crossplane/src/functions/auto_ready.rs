//! function-auto-ready, which marks the resources that are ready and on which no step has given its word.

use serde_json::Value;

use crate::{
    pipeline::type_of,
    reader::Node,
    step::{Request, Response},
    template::condition_status,
};

pub(crate) fn read(input: Node<'_>) {
    let custom = ["celHealthCheckCustomization", "celHealthCheckCustomizationFrom"];
    input.only_input(&["ttl", custom[0], custom[1]]);
    for field in custom {
        input.at(field).unsupported("health checks in CEL need the real function, with its feature gate");
    }
}

pub(super) fn run(request: &Request) -> Response {
    let mut response = Response::to(request);
    for (name, desired) in response.desired.resources.iter_mut().filter(|(_, desired)| desired.ready.is_none()) {
        let observed = request.observed.resources.get(name).map(|observed| &observed.body);
        if observed.is_some_and(|observed| condition_status(observed, "Ready") == "True" || is_healthy(observed)) {
            desired.ready = Some(true);
        }
    }
    response
}

/// Whether an object of one of Kubernetes' own kinds, which have no `Ready` condition, is working.
fn is_healthy(object: &Value) -> bool {
    let (kind, spec, status) = (type_of(object), &object["spec"], &object["status"]);
    let holds = |condition| condition_status(object, condition) == "True";
    let comes_first = |good: &[&str], bad: &[&str]| {
        let holding = status["conditions"].as_array().into_iter().flatten().filter(|it| it["status"] == "True");
        let mut types = holding.filter_map(|condition| condition["type"].as_str());
        types.find(|it| good.contains(it) || bad.contains(it)).is_some_and(|first| good.contains(&first))
    };
    let has_items = |list: &Value| list.as_array().is_some_and(|items| !items.is_empty());
    let all_are = |wanted: Option<i64>, fields: &[&str]| {
        wanted.is_some() && fields.iter().all(|field| status[field].as_i64() == wanted)
    };
    let count = |value: &Value| value.as_i64().unwrap_or_default();
    let replicas = spec["replicas"].as_i64().or(Some(1));
    match (kind.api_version.as_str(), kind.kind.as_str()) {
        ("v1", "ConfigMap" | "Secret" | "ServiceAccount" | "Namespace") => true,
        ("v1", "Service") if spec["type"] != "LoadBalancer" => true,
        ("v1", "Service") | ("networking.k8s.io/v1", "Ingress") => has_items(&status["loadBalancer"]["ingress"]),
        ("v1", "PersistentVolumeClaim") => status["phase"] == "Bound",
        ("v1", "Pod") => status["phase"] == "Succeeded",
        ("apps/v1", "Deployment") => all_are(replicas, &["updatedReplicas", "availableReplicas"]) && holds("Available"),
        ("apps/v1", "StatefulSet") => {
            let is_rolled_out =
                status["updateRevision"].is_string() && status["currentRevision"] == status["updateRevision"];
            all_are(replicas, &["readyReplicas", "currentReplicas"]) && is_rolled_out
        }
        ("apps/v1", "DaemonSet") => all_are(
            status["desiredNumberScheduled"].as_i64(),
            &["numberReady", "updatedNumberScheduled", "numberAvailable"],
        ),
        ("apps/v1", "ReplicaSet") => {
            count(&status["observedGeneration"]) >= count(&object["metadata"]["generation"])
                && Some(count(&status["availableReplicas"])) >= replicas
                && !holds("ReplicaFailure")
        }
        ("batch/v1", "Job") => comes_first(&["Complete"], &["Failed", "Suspended"]),
        ("batch/v1", "CronJob") => {
            // Kubernetes writes times in UTC, so they sort as text.
            let has_succeeded = |since| status["lastSuccessfulTime"].as_str() >= Some(since);
            spec["suspend"] == true
                || status["lastScheduleTime"]
                    .as_str()
                    .is_some_and(|since| has_items(&status["active"]) || has_succeeded(since))
        }
        ("autoscaling/v2", "HorizontalPodAutoscaler") => {
            let failures = ["FailedGetScale", "FailedUpdateScale", "FailedGetResourceMetric", "InvalidSelector"];
            comes_first(&["ScalingActive", "ScalingLimited"], &failures)
        }
        _ => false,
    }
}
