//! The plan for a composite: configure it, observe its children, and compose.

use std::sync::Arc;

use corbel_api::{Health, Object, Reason, keys as own_keys};
use corbel_crossplane::{
    Composed, Composition,
    pipeline::{Failure, Replies},
    step::{Resource, State},
};
use serde_json::json;

use super::{
    children::{self, Referenced},
    converge,
    own::own_patch,
    plan::{Plan, Verdict},
    secret,
    selection::Selected,
    subject::{COMPOSITE_FINALIZER, Subject, attempt},
    teardown,
};
use crate::{
    address::Address,
    facts::{Facts, Halt, Need},
};

/// Plans the next step for a composite.
pub fn plan_composite(subject: Subject<'_>, selected: Result<&Selected, &Health>) -> Result<Plan, Vec<Need>> {
    attempt(subject, || {
        if subject.object.is_deleting() {
            return teardown::of_composite(subject);
        }
        let selected = selected.map_err(|health| Halt::Blocked(health.clone()))?;
        let mut composite = subject.object.clone().into_value();
        composite["metadata"]["finalizers"] = json!(subject.object.finalizers_with(COMPOSITE_FINALIZER));
        let composite = Object::from(selected.configure(composite, subject.definition.scope));
        let children = named(subject, &selected.composition, children::gather(subject)?)?;
        let references = children::references(subject.definition, subject.object);
        if children.len() < references.iter().filter(|reference| reference["name"].is_string()).count() {
            subject.require_undeleted()?;
        }
        let observed = observe(subject, &composite, &children)?;
        match compose(&selected.composition, &observed, subject.facts).map_err(Halt::Needs)? {
            Ok(composed) => converge::plan(subject, selected, &children, &composed),
            Err(failure) => {
                Ok(Plan { patch: own_patch(subject, &composite), ..failed(failure, &subject.facts.replies) })
            }
        }
    })
}

/// The first half of [`plan_composite`]. Files seldom have the `resourceRefs` and owner references by which that finds
/// the children, so here the caller says what is observed.
pub fn compose(
    composition: &Composition,
    observed: &Arc<State>,
    facts: &Facts,
) -> Result<Result<Composed, Failure>, Vec<Need>> {
    facts.run(composition.is_pipeline(), |replies| composition.compose(observed, replies))
}

/// The second half. `children` are the composite's, by the names of their resources.
pub fn plan_composed(
    subject: Subject<'_>,
    selected: &Selected,
    children: &[(String, Object)],
    composed: &Composed,
) -> Result<Plan, Vec<Need>> {
    let child = |(position, (name, object)): (usize, &(String, Object))| Referenced {
        name: Some(name.clone()),
        position,
        address: Address::of(object),
        object: object.clone(),
    };
    let children: Vec<Referenced> = children.iter().enumerate().map(child).collect();
    attempt(subject, || converge::plan(subject, selected, &children, composed))
}

fn named(
    subject: Subject<'_>,
    composition: &Composition,
    mut children: Vec<Referenced>,
) -> Result<Vec<Referenced>, Halt> {
    for child in children.iter_mut().filter(|child| !child.is_anothers(subject.object)) {
        child.name = composition.resource_name(child.position, &child.object);
        if child.name.is_none() && composition.is_pipeline() && child.object.is_controlled_by(subject.object) {
            let (address, annotation) = (&child.address, own_keys::RESOURCE_NAME);
            let message = format!("{address} lacks the annotation {annotation}, so a pipeline would make it again");
            return Err(Halt::Retry(Health::stalled(Reason::UnnamedResource, message)));
        }
    }
    Ok(children)
}

fn observe(subject: Subject<'_>, composite: &Object, children: &[Referenced]) -> Result<Arc<State>, Halt> {
    let resource = |object: &Object| {
        let connection_details = secret::details_of(subject, object)?;
        Ok(Resource { body: object.clone().into_value(), connection_details, ready: None })
    };
    let resources = children.iter().filter_map(|child| Some((child.name.clone()?, &child.object)));
    let resources = resources.map(|(name, object)| Ok((name, resource(object)?)));
    Ok(Arc::new(State { composite: resource(composite)?, resources: resources.collect::<Result<_, Halt>>()? }))
}

/// A function behind gRPC may depend on anything, so even its fatal result is asked for again.
fn failed(Failure { message, transient, conditions, .. }: Failure, replies: &Replies) -> Plan {
    let health = if transient { Health::retrying } else { Health::stalled };
    let verdict = Verdict { conditions, ..Verdict::unsynced(health(Reason::ComposeResources, message)) };
    Plan { verdict: Some(verdict), needs_retry: transient || !replies.calls.is_empty(), ..Plan::default() }
}
