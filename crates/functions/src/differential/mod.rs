//! Sends generated requests to each built-in function and to the real one, and compares the responses.
//!
//! docs/contributing/testing.md says how to run this, and docs/reference/functions.md lists the differences that are meant.

mod grammar;
mod known;
mod peer;

use std::{collections::BTreeMap, env, sync::Arc};

use corbel_api::{Object, Query};
use corbel_crossplane::{
    functions::BuiltIn,
    step::{Ambient, Request, Resource, Response, Secrets, State},
};
use grammar::Generator;
use peer::Peer;
use serde_json::{Value, json};

const SHOWN: usize = 40;

#[test]
#[ignore = "needs the real function; see docs/contributing/testing.md"]
fn patch_and_transform() {
    compare(BuiltIn::PatchAndTransform, "PATCH_AND_TRANSFORM", include_str!("patch-and-transform.grammar"), 3_000);
}

#[test]
#[ignore = "needs the real function; see docs/contributing/testing.md"]
fn go_templating() {
    compare(BuiltIn::GoTemplating, "GO_TEMPLATING", include_str!("go-templating.grammar"), 4_000);
}

#[test]
#[ignore = "needs the real function; see docs/contributing/testing.md"]
fn auto_ready() {
    compare(BuiltIn::AutoReady, "AUTO_READY", include_str!("auto-ready.grammar"), 400);
}

#[test]
#[ignore = "needs the real function; see docs/contributing/testing.md"]
fn environment_configs() {
    compare(BuiltIn::EnvironmentConfigs, "ENVIRONMENT_CONFIGS", include_str!("environment-configs.grammar"), 300);
}

fn compare(built_in: BuiltIn, name: &str, grammar: &'static str, cases: usize) {
    let variable = format!("CORBEL_TEST_{name}");
    let program = env::var_os(&variable).unwrap_or_else(|| panic!("{variable} must name the real function"));
    let seed = env::var("CORBEL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let cases = env::var("CORBEL_TEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let (peer, mut generator) = (Peer::start(program.as_ref()), Generator::new(grammar, seed));
    let (mut tally, mut differences) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for _ in 0..cases {
        let text = generator.generate();
        let case: Value = serde_json::from_str(&text).unwrap_or_else(|error| panic!("{error}: {text}"));
        let (ours, theirs) =
            (settle(&case, |request| built_in.run(request)), settle(&case, |request| peer.run(request)));
        let verdict = match difference(&ours, &theirs) {
            None if ours.failure().is_some() => "refused by both",
            None => {
                generator.prove();
                "the same"
            }
            Some(difference) => known::name(&text, &ours, &theirs).unwrap_or_else(|| {
                differences.push(format!("{}\n  {difference}", shown(&case)));
                "different"
            }),
        };
        *tally.entry(verdict).or_default() += 1;
    }
    eprintln!("{name}, seed {seed}, {cases} cases: {tally:?}");
    differences.sort_by_key(String::len);
    differences.truncate(SHOWN);
    assert!(differences.is_empty(), "the shortest differences:\n{}", differences.join("\n"));
    assert!(generator.unproven.is_empty(), "no case succeeded with: {:?}", generator.unproven);
}

/// Calls a function, and once more with the case's `objects` if it requires any.
fn settle(case: &Value, function: impl Fn(&Request) -> Response) -> Response {
    let mut request = Request {
        observed: Arc::new(state(&case["observed"])),
        desired: state(&case["desired"]),
        input: case["input"].clone(),
        context: case["context"].as_object().cloned().unwrap_or_default(),
        credentials: entries(&case["credentials"], secrets),
        ambient: Some(Ambient::FIXED),
        ..Request::default()
    };
    let first = function(&request);
    if first.requirements.resources.is_empty() || first.failure().is_some() {
        return first;
    }
    let find = |query: &Query| {
        let objects = case["objects"].as_array().unwrap().iter();
        objects.filter(|object| query.matches(&Object::from((*object).clone()))).cloned().collect()
    };
    request.required_resources =
        first.requirements.resources.iter().map(|(name, query)| (name.clone(), find(query))).collect();
    request.context = first.context;
    function(&request)
}

fn state(state: &Value) -> State {
    let resource = |resource: &Value| Resource {
        body: resource["body"].clone(),
        connection_details: secrets(&resource["details"]),
        ready: resource["ready"].as_bool(),
    };
    State { composite: resource(&state["composite"]), resources: entries(&state["resources"], resource) }
}

fn secrets(texts: &Value) -> Secrets {
    Secrets(entries(texts, |text| text.as_str().unwrap().into()))
}

fn entries<T>(map: &Value, read: impl Fn(&Value) -> T) -> BTreeMap<String, T> {
    map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), read(value))).collect()
}

/// Everything is compared but the wording of results, and the time to live.
fn difference(ours: &Response, theirs: &Response) -> Option<String> {
    match (ours.failure(), theirs.failure()) {
        (Some(_), Some(_)) => None,
        (Some(cause), None) => Some(format!("only we refuse: {cause}")),
        (None, Some(cause)) => Some(format!("only they refuse: {cause}")),
        (None, None) => first_difference("", &essence(ours), &essence(theirs)),
    }
}

fn essence(response: &Response) -> Value {
    let resource = |resource: &Resource| json!({"body": resource.body, "details": resource.connection_details.0, "ready": resource.ready});
    json!({
        "composite": resource(&response.desired.composite),
        "resources": response.desired.resources.iter().map(|(name, one)| (name, resource(one))).collect::<Value>(),
        "context": response.context,
        "results": response.results.iter().map(|note| format!("{:?}", note.severity)).collect::<Value>(),
        "conditions": format!("{:?}", response.conditions),
        "requirements": format!("{:?}", response.requirements),
    })
}

fn first_difference(path: &str, ours: &Value, theirs: &Value) -> Option<String> {
    let inside = |step: String, ours, theirs| first_difference(&format!("{path}.{step}"), ours, theirs);
    match (ours, theirs) {
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().find_map(|(key, value)| inside(key.clone(), value, &b[key]))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|at| inside(at.to_string(), &a[at], &b[at]))
        }
        // The protocol carries every number as a float.
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => None,
        _ => (ours != theirs).then(|| format!("{path}: ours {ours}, theirs {theirs}")),
    }
}

/// The part of a case that varies most.
fn shown(case: &Value) -> &Value {
    if case["input"]["kind"] == "GoTemplate" || case["input"]["kind"] == "Resources" { &case["input"] } else { case }
}
