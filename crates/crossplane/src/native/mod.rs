//! Runs the `spec.pipeline` of one of Corbel's own compositions, in which the claim takes the composite's place.

mod draft;
mod secrecy;

pub use draft::{Draft, Revised};

use std::sync::Arc;

use corbel_api::{
    Cause, ClaimStatus, CompositionSpec, Health, Object, PipelineStep, Reason, ResourceId, TypeRef, keys,
};
use corbel_compose::{Diagnostic, Outcome};
use serde_json::{Value, json};

use crate::{
    check::{Known, check_steps},
    composition::read_steps,
    keys as labels,
    merge::{overlay, remove},
    pipeline::{Failure, Output, Replies, Run, Step, Stop},
    reader::{self, Dialect},
    step::{Resource, Secrets, Severity, State, Withheld},
};
use secrecy::{Secrecy, restore_data, without_data};

/// Everything that is wrong with the steps of a composition.
pub fn check_pipeline(spec: &CompositionSpec, known: Known<'_>) -> Vec<Diagnostic> {
    if spec.pipeline.is_empty() {
        return Vec::new();
    }
    let (steps, mut found) = read(&spec.pipeline);
    let schema = |kind: &TypeRef| {
        let mut schema = (known.schema)(kind)?;
        if *kind == spec.composite_type_ref {
            let open = json!({"claimRef": {"type": "object", "additionalProperties": {"type": "string"}}});
            overlay(Arc::make_mut(&mut schema), &json!({"properties": {"spec": {"properties": open}}}));
        }
        Some(schema)
    };
    found.extend(check_steps(&steps, &spec.composite_type_ref, Known { schema: &schema, ..known }));
    found
}

/// Runs the steps on what the templates made. No message in the result holds a secret value.
pub fn run_pipeline(draft: &Draft, replies: &Replies) -> Result<Revised, Stop> {
    let secrecy = Secrecy::new(draft, replies);
    match run(draft, replies, &secrecy) {
        Err(Stop::Failed(failure)) => {
            Err(Stop::Failed(Box::new(Failure { message: secrecy.hide(&failure.message), ..*failure })))
        }
        result => result,
    }
}

impl Failure {
    /// The verdict on a claim whose pipeline stopped thus.
    pub fn health(&self) -> Health {
        if self.transient {
            Health::retrying(Reason::FunctionUnavailable, &self.message)
        } else {
            Health::stalled(Reason::StepFailed, &self.message)
        }
    }
}

fn read(steps: &[PipelineStep]) -> (Vec<Step>, Vec<Diagnostic>) {
    let in_crossplanes_form = |step: &PipelineStep| PipelineStep { connections: Vec::new(), ..step.clone() };
    let document = json!({"spec": {"pipeline": steps.iter().map(in_crossplanes_form).collect::<Vec<_>>()}});
    reader::read(&document, Dialect::Core, |root| read_steps(root.at("spec").at("pipeline")))
}

fn run(draft: &Draft, replies: &Replies, secrecy: &Secrecy) -> Result<Revised, Stop> {
    let (steps, found) = read(&draft.steps);
    if let Some(errors) = reader::errors(&found) {
        return Err(Stop::failed(errors));
    }
    let mut output = first_output(draft);
    for (step, spec) in steps.iter().zip(&draft.steps) {
        // A resource that waits is there as its kind alone, so that a step which patches it does not fail.
        for (name, withheld) in &output.withheld {
            output.desired.resources.insert(name.clone(), json!(withheld.type_ref).into());
        }
        let observed = Arc::new(observed(draft, &spec.connections));
        let run = Run { observed: &observed, confined_to: draft.claim.namespace(), replies };
        output = run.steps(std::slice::from_ref(step), output)?;
    }
    if let Some(name) = output.desired.resources.keys().find(|name| name.is_empty() || name.starts_with('$')) {
        return Err(Stop::failed(format!("a step cannot name a resource {name:?}")));
    }
    let mut status = output.desired.composite.body["status"].as_object().cloned().unwrap_or_default();
    status.retain(|field, _| !ClaimStatus::FIELDS.contains(&field.as_str()));
    if secrecy.is_in(&json!(status)) {
        return Err(Stop::failed("a step put a secret value into the claim's status"));
    }
    let text = |(key, value): (&String, &Vec<u8>)| match String::from_utf8(value.clone()) {
        Ok(text) => Ok((key.clone(), text)),
        Err(_) => Err(Stop::failed(format!("the connection detail {key:?} is not UTF-8 text"))),
    };
    Ok(Revised {
        resources: resources(draft, &output, secrecy)?,
        status,
        connection_details: output.desired.composite.connection_details.0.iter().map(text).collect::<Result<_, _>>()?,
        is_unready: output.desired.composite.ready == Some(false),
        warnings: warnings(&output).map(|warning| secrecy.hide(&warning)).collect(),
        ttl: output.ttl,
    })
}

fn first_output(draft: &Draft) -> Output {
    let mut output = Output::default();
    output.desired.composite = json!({"status": draft.status}).into();
    for resource in &draft.resources {
        let name = resource.id.to_string();
        match &resource.outcome {
            Outcome::Rendered(body) => {
                let desired = Resource { ready: resource.ready_when, ..without_data(body).into() };
                output.desired.resources.insert(name, desired);
            }
            Outcome::Waiting(_) | Outcome::Failed(_) => {
                let withheld = Withheld { type_ref: resource.type_ref.clone(), outcome: resource.outcome.clone() };
                output.withheld.insert(name, withheld);
            }
            Outcome::LeftOut => {}
        }
    }
    output
}

/// What one step sees, which is the connection details of `connections` and of no other resource.
fn observed(draft: &Draft, connections: &[String]) -> State {
    let resource = |(id, child): (&ResourceId, &Object)| {
        let details = draft.connections.get(id).filter(|_| connections.contains(&id.name)).into_iter().flatten();
        let connection_details =
            Secrets(details.map(|(key, value)| (key.clone(), value.clone().into_bytes())).collect());
        // A step may read back a Secret that a step made, as it must to keep a password that it generated.
        let is_templated = draft.resources.iter().any(|resource| resource.id.name == id.name);
        let body = if is_templated { without_data(child) } else { Value::clone(child) };
        (id.to_string(), Resource { body, connection_details, ready: None })
    };
    State { composite: as_composite(&draft.claim).into(), resources: draft.observed.iter().map(resource).collect() }
}

/// The claim with the fields by which functions know a composite's claim. It lacks what Corbel's own writes change, so
/// that a pass need not call a function again after each.
fn as_composite(object: &Object) -> Value {
    let (mut claim, name) = (Value::clone(object), object.name());
    overlay(&mut claim, &json!({"metadata": {"labels": {labels::COMPOSITE: name}}}));
    if let Some(namespace) = object.namespace() {
        let labels = json!({labels::CLAIM_NAME: name, labels::CLAIM_NAMESPACE: namespace});
        let reference =
            json!({"apiVersion": object["apiVersion"], "kind": object.kind(), "name": name, "namespace": namespace});
        overlay(&mut claim, &json!({"metadata": {"labels": labels}, "spec": {"claimRef": reference}}));
    }
    remove(claim.get_mut("metadata"), &["managedFields", "resourceVersion"]);
    remove(claim.get_mut("status"), &ClaimStatus::FIELDS);
    claim
}

/// The templates' resources that the steps kept, in their order and with their edges, then those that steps added.
fn resources(draft: &Draft, output: &Output, secrecy: &Secrecy) -> Result<Vec<corbel_compose::Resource>, Stop> {
    let mut left = output.resources();
    if let Some(untyped) = left.iter().find(|it| it.type_ref.api_version.is_empty() || it.type_ref.kind.is_empty()) {
        return Err(Stop::failed(format!("the resource `{}` has no `apiVersion` or no `kind`", untyped.id)));
    }
    let mut resources = Vec::new();
    for own in draft.resources.iter().filter(|own| own.outcome != Outcome::LeftOut) {
        let name = own.id.to_string();
        let Some(position) = left.iter().position(|revised| revised.id.name == name) else { continue };
        let mut revised = left.remove(position);
        let mut literal_namespace = own.literal_namespace;
        if let (Outcome::Rendered(before), Outcome::Rendered(after)) = (&own.outcome, &mut revised.outcome) {
            literal_namespace &= before["metadata"]["namespace"] == after["metadata"]["namespace"];
            restore_data(after, before);
        }
        let corbel_compose::Resource { type_ref, outcome, ready_when, .. } = revised;
        resources.push(corbel_compose::Resource { type_ref, outcome, ready_when, literal_namespace, ..own.clone() });
    }
    for mut added in left {
        if let Outcome::Rendered(body) = &added.outcome {
            added.stateful = body["metadata"]["annotations"][keys::STATEFUL].as_str().map(|word| word != "false");
        }
        resources.push(added);
    }
    for resource in &mut resources {
        if matches!(&resource.outcome, Outcome::Rendered(body) if secrecy.is_in(&without_data(body))) {
            resource.outcome = Outcome::Failed("a step put a secret value outside a Secret's data".to_owned());
        } else if let Outcome::Waiting(Cause::Value(text) | Cause::Lookup(text)) | Outcome::Failed(text) =
            &mut resource.outcome
        {
            *text = secrecy.hide(text);
        }
    }
    Ok(resources)
}

/// A claim's conditions are Corbel's alone, so one that a step sets to false is told like a warning.
fn warnings(output: &Output) -> impl Iterator<Item = String> {
    let is_told = |name: &String| output.withheld.contains_key(name);
    let results = output.results.iter();
    let results =
        results.filter(move |(_, note)| note.severity == Severity::Warning && !note.awaiting.iter().any(is_told));
    let conditions = output.conditions.iter().filter(|condition| condition.status == Some(false));
    results.map(|(step, note)| format!("step {step:?}: {}", note.message)).chain(conditions.map(|condition| {
        let cause = condition.message.as_ref().unwrap_or(&condition.reason);
        format!("a step says that {} is false: {cause}", condition.condition_type)
    }))
}
