//! Translates between the step model and the messages of `RunFunction`.

use std::{collections::HashMap, time::Duration};

use corbel_api::{LabelSelector, Query, Selection, TypeRef};
use corbel_crossplane::{
    pipeline::Call,
    step::{Condition, Note, Requirements, Resource, Response, Secrets, Severity, State, Target},
};
use function_sdk_rust::{
    proto::v1::{self as proto, Capability, Ready, credentials::Source, resource_selector::Match},
    resource::{json_to_struct, struct_to_json},
};
use serde_json::{Map, Value};

const CAPABILITIES: [Capability; 5] = [
    Capability::Capabilities,
    Capability::RequiredResources,
    Capability::Credentials,
    Capability::Conditions,
    Capability::RequiredSchemas,
];

#[allow(deprecated, reason = "functions built for Crossplane 1.x know required resources as extra resources")]
pub(crate) fn request(call: &Call) -> proto::RunFunctionRequest {
    let request = &call.request;
    let required: HashMap<_, _> = map_values(&request.required_resources, |objects| proto::Resources {
        items: objects.iter().map(|object| to_resource(&object.clone().into())).collect(),
    });
    proto::RunFunctionRequest {
        meta: Some(proto::RequestMeta { tag: call.tag.clone(), capabilities: CAPABILITIES.map(i32::from).into() }),
        observed: Some(to_state(&request.observed)),
        desired: Some(to_state(&request.desired)),
        input: request.input.as_object().map(json_to_struct),
        context: Some(json_to_struct(&request.context)),
        extra_resources: required.clone(),
        required_resources: required,
        required_schemas: map_values(&request.required_schemas, |schema| proto::Schema {
            openapi_v3: schema.as_ref().and_then(Value::as_object).map(json_to_struct),
        }),
        credentials: map_values(&request.credentials, |secrets| proto::Credentials {
            source: Some(Source::CredentialData(proto::CredentialData { data: map_values(&secrets.0, Vec::clone) })),
        }),
    }
}

fn map_values<'a, From: 'a, To, Entries: FromIterator<(String, To)>>(
    entries: impl IntoIterator<Item = (&'a String, &'a From)>,
    change: impl Fn(&From) -> To,
) -> Entries {
    entries.into_iter().map(|(key, value)| (key.clone(), change(value))).collect()
}

fn to_state(state: &State) -> proto::State {
    proto::State {
        composite: (state.composite != Resource::default()).then(|| to_resource(&state.composite)),
        resources: map_values(&state.resources, to_resource),
    }
}

fn to_resource(resource: &Resource) -> proto::Resource {
    let ready = resource.ready.map_or(Ready::Unspecified, |ready| if ready { Ready::True } else { Ready::False });
    proto::Resource {
        resource: resource.body.as_object().map(json_to_struct),
        connection_details: map_values(&resource.connection_details.0, Vec::clone),
        ready: ready.into(),
    }
}

pub(crate) fn response(response: proto::RunFunctionResponse) -> Result<Response, String> {
    let desired = response.desired.unwrap_or_default();
    let ttl = response.meta.and_then(|meta| meta.ttl).and_then(|ttl| {
        let nanos = Duration::from_nanos(ttl.nanos.try_into().ok()?);
        // Seconds that fit 32 bits can be added to any instant.
        Some(Duration::from_secs(u32::try_from(ttl.seconds).ok()?.into()) + nanos)
    });
    Ok(Response {
        desired: State {
            composite: desired.composite.as_ref().map(from_resource).unwrap_or_default(),
            resources: map_values(&desired.resources, from_resource),
        },
        context: match response.context.as_ref().map(struct_to_json) {
            Some(Value::Object(context)) => context,
            _ => Map::new(),
        },
        results: response.results.into_iter().map(note).collect(),
        conditions: response.conditions.into_iter().map(condition).collect(),
        requirements: requirements(response.requirements.unwrap_or_default())?,
        ttl,
        ..Response::default()
    })
}

fn from_resource(resource: &proto::Resource) -> Resource {
    Resource {
        body: resource.resource.as_ref().map(struct_to_json).unwrap_or_default(),
        connection_details: Secrets(map_values(&resource.connection_details, Vec::clone)),
        ready: match resource.ready() {
            Ready::Unspecified => None,
            ready => Some(ready == Ready::True),
        },
    }
}

fn note(result: proto::Result) -> Note {
    let severity = match result.severity() {
        proto::Severity::Fatal => Severity::Fatal,
        proto::Severity::Normal => Severity::Normal,
        proto::Severity::Warning | proto::Severity::Unspecified => Severity::Warning,
    };
    Note { severity, target: target(result.target()), message: result.message, reason: result.reason, awaiting: None }
}

fn condition(condition: proto::Condition) -> Condition {
    Condition {
        status: match condition.status() {
            proto::Status::ConditionTrue => Some(true),
            proto::Status::ConditionFalse => Some(false),
            proto::Status::ConditionUnknown | proto::Status::ConditionUnspecified => None,
        },
        target: target(condition.target()),
        condition_type: condition.r#type,
        reason: condition.reason,
        message: condition.message,
    }
}

fn target(target: proto::Target) -> Target {
    if target == proto::Target::CompositeAndClaim { Target::CompositeAndClaim } else { Target::Composite }
}

#[allow(deprecated, reason = "functions built for Crossplane 1.x know required resources as extra resources")]
fn requirements(asked: proto::Requirements) -> Result<Requirements, String> {
    let kind = |name: &str, api_version: String, kind: String| {
        if api_version.is_empty() || kind.is_empty() {
            return Err(format!("its requirement {name:?} lacks an apiVersion or a kind"));
        }
        Ok(TypeRef::new(api_version, kind))
    };
    let mut requirements = Requirements::default();
    for (name, selector) in asked.extra_resources.into_iter().chain(asked.resources) {
        let selection = match selector.r#match {
            Some(Match::MatchName(name)) => Selection::Name(name),
            Some(Match::MatchLabels(wanted)) => {
                Selection::Labels(LabelSelector { match_labels: wanted.labels.into_iter().collect() })
            }
            None => return Err(format!("its requirement {name:?} has neither a name nor labels to match")),
        };
        let type_ref = kind(&name, selector.api_version, selector.kind)?;
        let namespace = selector.namespace.filter(|namespace| !namespace.is_empty());
        requirements.resources.insert(name, Query { type_ref, namespace, selection });
    }
    for (name, selector) in asked.schemas {
        let type_ref = kind(&name, selector.api_version, selector.kind)?;
        requirements.schemas.insert(name, type_ref);
    }
    Ok(requirements)
}
