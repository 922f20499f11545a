//! function-sequencer, which holds resources back until those before them are ready, and orders their deletion.

use std::collections::BTreeMap;

use corbel_api::naming::truncate;
use corbel_compose::schema::holds;
use regex::Regex;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    go,
    reader::Node,
    step::{Note, Request, Resource, Response, Severity, State},
};

const NAME_LIMIT: usize = 63;

pub(super) struct Input {
    rules: Vec<Rule>,
    orders_deletion: bool,
    replays_deletion: bool,
    has_old_usages: bool,
    resets_readiness: bool,
}

struct Rule {
    sequence: Vec<Names>,
    condition: Option<String>,
    is_for_deletion_only: bool,
}

/// A pattern for the names of resources.
struct Names {
    text: String,
    regex: Regex,
}

pub(super) fn read(input: Node<'_>) -> Input {
    let flags = ["enableDeletionSequencing", "replayDeletion", "resetCompositeReadiness"];
    input.only_input(&[&["rules", "cacheTTL", "usageVersion"], &flags[..]].concat());
    let [orders_deletion, replays_deletion, resets_readiness] = flags.map(|flag| input.at(flag).flag());
    let rules = input.at("rules").each(|rule| {
        rule.only(&["sequence", "condition", "deleteOnly"]);
        let condition = Some(rule.at("condition")).filter(|it| it.is_given() && it.value != "");
        Some(Rule {
            sequence: rule.at("sequence").each(names),
            condition: condition.and_then(Node::condition),
            is_for_deletion_only: rule.at("deleteOnly").flag(),
        })
    });
    let has_old_usages = input.at("usageVersion").choice(&["v1", "v2"], Some("v2")) == Some("v1");
    Input { rules, orders_deletion, replays_deletion, has_old_usages, resets_readiness }
}

/// A pattern must match whole names, unless it has an anchor of its own.
fn names(node: Node<'_>) -> Option<Names> {
    let text = node.word()?;
    let whole = if text.starts_with('^') || text.ends_with('$') { text.clone() } else { format!("^{text}$") };
    let regex = go::compile_pattern(&whole).and_then(|regex| regex.ok_or_else(|| "it is too large".to_owned()));
    regex.map_or_else(
        |error| node.error(format!("invalid regular expression: {error}")),
        |regex| Some(Names { text, regex }),
    )
}

pub(super) fn run(input: &Input, request: &Request) -> Result<Response, String> {
    let (mut response, mut usages) = (Response::to(request), BTreeMap::new());
    for rule in &input.rules {
        if input.orders_deletion {
            usages.extend(usages_of(rule, input, &request.observed, &response.desired));
        }
        if !rule.applies_to(request)? || rule.is_for_deletion_only {
            continue;
        }
        let is_observed = |name: &String| request.observed.resources.contains_key(name);
        for (at, later) in rule.sequence.iter().enumerate().filter(|(_, later)| !is_observed(&later.text)) {
            let desired = &mut response.desired;
            let Some(awaited) = rule.sequence[..at].iter().find(|earlier| !earlier.are_ready(desired)) else {
                continue;
            };
            let before = desired.resources.len();
            desired.resources.retain(|name, _| !later.regex.is_match(name) || is_observed(name));
            if input.resets_readiness && desired.resources.len() < before {
                desired.composite.ready = Some(false);
            }
            let message = format!("{} is created once {} is ready", later.text, awaited.text);
            response.results.push(Note::new(Severity::Normal, message));
        }
    }
    response.desired.resources.extend(usages);
    Ok(response)
}

impl Rule {
    fn applies_to(&self, request: &Request) -> Result<bool, String> {
        let Some(condition) = &self.condition else { return Ok(true) };
        let [observed, desired] = [&*request.observed, &request.desired].map(as_in_the_protocol);
        let variables = json!({"observed": observed, "desired": desired, "context": request.context});
        holds(condition, &variables).map_err(|_| format!("the condition `{condition}` gives neither true nor false"))
    }
}

impl Names {
    fn are_ready(&self, desired: &State) -> bool {
        let mut matching = desired.resources.iter().filter(|(name, _)| self.regex.is_match(name)).peekable();
        matching.peek().is_some() && matching.all(|(_, resource)| resource.ready == Some(true))
    }
}

fn as_in_the_protocol(state: &State) -> Value {
    let resource = |resource: &Resource| json!({"resource": resource.body, "ready": resource.ready.map_or(0, |is_ready| if is_ready { 1 } else { 2 })});
    let resources: Map<_, _> = state.resources.iter().map(|(name, it)| (name.clone(), resource(it))).collect();
    json!({"composite": resource(&state.composite), "resources": resources})
}

/// One for each resource that exists, and each that it follows directly.
fn usages_of(rule: &Rule, input: &Input, observed: &State, desired: &State) -> Vec<(String, Resource)> {
    let is_usage = |body: &Value| {
        matches!(body["kind"].as_str(), Some("Usage" | "ClusterUsage")) && body["apiVersion"] == input.usage_version()
    };
    let mut usages = Vec::new();
    for (earlier, later) in rule.sequence.iter().zip(rule.sequence.iter().skip(1)) {
        for (by, user) in
            observed.resources.iter().filter(|(name, it)| later.regex.is_match(name) && !is_usage(&it.body))
        {
            let is_used = |name: &String| earlier.regex.is_match(name) && desired.resources.contains_key(name);
            for (of, used) in observed.resources.iter().filter(|(name, _)| is_used(name)) {
                let body = input.usage(&used.body, &user.body);
                usages.push((format!("{by}-{of}-usage"), Resource { ready: Some(true), ..body.into() }));
            }
        }
    }
    usages
}

impl Input {
    fn usage_version(&self) -> &'static str {
        if self.has_old_usages { "apiextensions.crossplane.io/v1beta1" } else { "protection.crossplane.io/v1beta1" }
    }

    fn usage(&self, used: &Value, user: &Value) -> Value {
        let side = |object: &Value| {
            let reference = json!({"name": object["metadata"]["name"]});
            json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "resourceRef": reference})
        };
        let words =
            [user, used].map(|it| [&it["kind"], &it["metadata"]["name"]].map(|it| it.as_str().unwrap_or_default()));
        let mut metadata = json!({"name": usage_name(&words.concat().join("-").to_lowercase())});
        let namespace = used["metadata"]["namespace"].as_str().filter(|it| !it.is_empty() && !self.has_old_usages);
        if let Some(namespace) = namespace {
            metadata["namespace"] = namespace.into();
        }
        json!({
            "apiVersion": self.usage_version(),
            "kind": if namespace.is_some() || self.has_old_usages { "Usage" } else { "ClusterUsage" },
            "metadata": metadata,
            "spec": {"of": side(used), "by": side(user), "reason": "dependency", "replayDeletion": self.replays_deletion},
        })
    }
}

/// The name that the real function gives, so that either can take over from the other.
fn usage_name(readable: &str) -> String {
    let suffix = format!("{}-dependency", &hex::encode(Sha256::digest(readable))[..6]);
    let start = truncate(readable, NAME_LIMIT - suffix.len() - 1);
    let has_hyphen = start.len() < readable.len() && start.ends_with('-');
    format!("{start}{}{suffix}", if has_hyphen { "" } else { "-" })
}
