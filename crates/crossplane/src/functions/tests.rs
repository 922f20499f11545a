//! What comparing with the real functions has taught, in a form that runs without them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::BuiltIn;
use crate::step::{ENVIRONMENT, Request, Resource, Response, Secrets, State};

/// A request about a composite with this spec and an existing resource `r`.
fn request(spec: Value, existing: Resource, input: Value) -> Request {
    let composite = json!({"apiVersion": "a/v1", "kind": "X", "metadata": {"name": "x"}, "spec": spec}).into();
    let observed = Arc::new(State { composite, resources: [("r".to_owned(), existing)].into() });
    Request { observed, input, ..Request::default() }
}

fn run(built_in: BuiltIn, request: &Request) -> Response {
    let response = built_in.run(request);
    assert_eq!(response.failure(), None);
    response
}

#[test]
fn merges_across_types() {
    let cases = [
        ("ForceMergeObjects", json!({"a": [1]}), json!({"a": 2.5}), json!({"a": 2.5})),
        ("ForceMergeObjectsAppendArrays", json!([1]), json!({"a": 1}), json!({"a": 1})),
        ("MergeObjects", json!({"a": [1], "b": 0}), json!({"a": 2, "b": 2}), json!({"a": [1], "b": 2})),
        ("MergeObjects", json!({}), json!({"a": null, "b": 1}), json!({"b": 1})),
    ];
    for (policy, old, new, wanted) in cases {
        let patch = json!({"fromFieldPath": "spec", "policy": {"toFieldPath": policy}});
        let input = json!({"resources": [{"name": "new", "base": {"kind": "R", "spec": old}, "patches": [patch]}]});
        let response = run(BuiltIn::PatchAndTransform, &request(new, Resource::default(), input));
        assert_eq!(response.desired.resources["new"].body["spec"], wanted, "{policy}");
    }
}

#[test]
fn a_composed_secret_skips_empty_details_and_names_that_are_no_strings() {
    let details = Secrets([("full".to_owned(), b"x".to_vec()), ("empty".to_owned(), Vec::new())].into());
    let existing = Resource { connection_details: details, ..json!({"kind": "R"}).into() };
    let keys = ["full", "empty"]
        .map(|key| json!({"name": key, "type": "FromConnectionSecretKey", "fromConnectionSecretKey": key}));
    let with_patch = |patch: Value| {
        let resource = json!({"name": "r", "base": {"kind": "R"}, "connectionDetails": keys});
        let input = json!({"resources": [resource], "writeConnectionSecretToRef": {"patches": [patch]}});
        request(json!({"crossplane": {}, "count": 1}), existing.clone(), input)
    };
    for from in ["spec.count", "spec.count.deeper"] {
        let response =
            run(BuiltIn::PatchAndTransform, &with_patch(json!({"fromFieldPath": from, "toFieldPath": "name"})));
        let secret = &response.desired.resources["x-connection-secret"].body;
        assert_eq!(
            (&secret["metadata"], &secret["data"]),
            (&json!({"name": "x-connection"}), &json!({"full": "eA=="}))
        );
    }
    let combine =
        json!({"strategy": "string", "variables": [{"fromFieldPath": "spec.absent"}], "string": {"fmt": "%s"}});
    let combining = with_patch(json!({"type": "CombineFromComposite", "combine": combine, "toFieldPath": "name"}));
    assert!(BuiltIn::PatchAndTransform.run(&combining).failure().is_some_and(|cause| cause.contains("spec.absent")));
}

/// The real function never finds an integer equal, because gRPC has made a float of it.
#[test]
fn match_integer_works() {
    let check = json!({"type": "MatchInteger", "fieldPath": "status.count", "matchInteger": 3});
    let input = json!({"resources": [{"name": "r", "base": {"kind": "R"}, "readinessChecks": [check]}]});
    let request = request(json!({}), json!({"status": {"count": 3}}).into(), input);
    assert_eq!(run(BuiltIn::PatchAndTransform, &request).desired.resources["r"].ready, Some(true));
}

#[test]
fn the_first_telling_condition_of_an_autoscaler_decides() {
    for (types, ready) in
        [(["ScalingActive", "InvalidSelector"], Some(true)), (["InvalidSelector", "ScalingActive"], None)]
    {
        let status = json!({"conditions": types.map(|name| json!({"type": name, "status": "True"}))});
        let existing = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "status": status});
        let mut request = request(json!({}), existing.into(), Value::Null);
        request.desired.resources.insert("r".to_owned(), Resource::default());
        assert_eq!(run(BuiltIn::AutoReady, &request).desired.resources["r"].ready, ready);
    }
}

#[test]
fn configs_are_joined_before_they_meet_the_defaults() {
    let sources = ["scalar", "map"].map(|name| json!({"ref": {"name": name}}));
    let input = json!({"spec": {"defaultData": {"a": {"default": 1}}, "environmentConfigs": sources}});
    let mut request = request(json!({}), Resource::default(), input);
    for (position, value) in [json!(1), json!({"own": 2})].into_iter().enumerate() {
        request
            .required_resources
            .insert(format!("environment-config-{position}"), vec![json!({"data": {"a": value}})]);
    }
    assert_eq!(run(BuiltIn::EnvironmentConfigs, &request).context[ENVIRONMENT]["a"], json!({"default": 1, "own": 2}));
}
