//! The request as a template sees it: protobuf's JSON form, in which what is empty is left out.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    go,
    step::{Request, Resource, Secrets, State},
};

pub(super) fn of(request: &Request) -> Value {
    let capabilities = ["CAPABILITIES", "REQUIRED_RESOURCES", "CREDENTIALS", "CONDITIONS", "REQUIRED_SCHEMAS"];
    let required = each(&request.required_resources, |objects| required(objects));
    let credential = |data: &Secrets| json!({"credentialData": message([("data", secrets(data))])});
    go::as_whole(message([
        ("meta", json!({"capabilities": capabilities.map(|name| format!("CAPABILITY_{name}"))})),
        ("observed", state(&request.observed)),
        ("desired", state(&request.desired)),
        ("input", request.input.clone()),
        ("context", request.context.clone().into()),
        ("extraResources", required.clone()),
        ("requiredResources", required),
        ("requiredSchemas", each(&request.required_schemas, |schema| message([("openapiV3", schema.clone().into())]))),
        ("credentials", each(&request.credentials, credential)),
    ]))
}

pub(super) fn required(objects: &[Value]) -> Value {
    let items: Vec<Value> = objects.iter().map(|object| json!({"resource": object})).collect();
    if items.is_empty() { json!({}) } else { json!({"items": items}) }
}

fn state(state: &State) -> Value {
    let composite = (state.composite != Resource::default()).then(|| resource(&state.composite));
    message([("composite", composite.into()), ("resources", each(&state.resources, resource))])
}

fn resource(resource: &Resource) -> Value {
    message([
        ("resource", resource.body.clone()),
        ("connectionDetails", secrets(&resource.connection_details)),
        ("ready", resource.ready.map(|ready| if ready { "READY_TRUE" } else { "READY_FALSE" }).into()),
    ])
}

fn secrets(secrets: &Secrets) -> Value {
    each(&secrets.0, |bytes| BASE64_STANDARD.encode(bytes).into())
}

fn each<T>(entries: &BTreeMap<String, T>, show: impl Fn(&T) -> Value) -> Value {
    if entries.is_empty() { Value::Null } else { entries.iter().map(|(key, value)| (key, show(value))).collect() }
}

fn message<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
