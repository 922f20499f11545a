//! function-auto-ready, which marks the resources that are ready and on which no step has given its word.

use std::collections::BTreeMap;

use corbel_compose::schema::{Unanswered, holds};
use serde_json::{Value, json};

use crate::{
    pipeline::type_of,
    reader::Node,
    step::{Note, Request, Response, Severity},
    template::condition_status,
};

const RULES: &str = "celHealthCheckCustomization";
const RULES_FROM: &str = "celHealthCheckCustomizationFrom";

pub(super) struct Input {
    /// CEL conditions, each under `GROUP_VERSION_KIND`.
    rules: BTreeMap<String, String>,
    /// The keys that lead to further ones in the context.
    in_context: Vec<String>,
}

pub(crate) fn has_rules(input: &Value) -> bool {
    !(input[RULES].is_null() && input[RULES_FROM].is_null())
}

pub(super) fn read(input: Node<'_>) -> Input {
    input.only_input(&["ttl", RULES, RULES_FROM]);
    let given = input.at(RULES);
    let rule = |kind: &String| Some((kind.clone(), given.at(kind).condition()?));
    let rules = given.map().into_iter().flat_map(|rules| rules.keys()).filter_map(rule).collect();
    Input { rules, in_context: keys_of(&input.at(RULES_FROM).text().unwrap_or_default()) }
}

/// A key in brackets may hold dots.
fn keys_of(path: &str) -> Vec<String> {
    let parts = path.split(['[', ']']).enumerate();
    let keys = parts.flat_map(|(at, part)| part.split(move |c| c == '.' && at % 2 == 0));
    keys.filter(|key| !key.is_empty()).map(str::to_owned).collect()
}

pub(super) fn run(input: &Input, request: &Request) -> Result<Response, String> {
    let mut response = Response::to(request);
    let in_context = (input.in_context.split_first())
        .and_then(|(first, rest)| Some(rest.iter().fold(request.context.get(first)?, |parent, key| &parent[key])));
    for (name, desired) in response.desired.resources.iter_mut().filter(|(_, desired)| desired.ready.is_none()) {
        let Some(observed) = request.observed.resources.get(name).map(|observed| &observed.body) else { continue };
        let kind = type_of(observed);
        let key = format!("{}_{}_{}", kind.group(), kind.version(), kind.kind);
        let rule = input.rules.get(&key).map(String::as_str).or_else(|| in_context?[&key].as_str());
        match rule.map(|rule| holds(rule, &json!({"object": observed}))) {
            Some(Ok(is_ready)) => desired.ready = Some(is_ready),
            Some(Err(Unanswered::Unreadable(cause))) => return Err(format!("the rule for {key} is not CEL: {cause}")),
            Some(Err(Unanswered::Failed)) => {
                let message = format!("the rule for {key} fails on {name}, so its usual test decides");
                response.results.push(Note::new(Severity::Warning, message));
            }
            None => {}
        }
        if desired.ready.is_none() && (condition_status(observed, "Ready") == "True" || is_healthy(observed)) {
            desired.ready = Some(true);
        }
    }
    Ok(response)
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
