//! The plan for a composite: configure it, observe its children, and compose.

use std::{collections::BTreeMap, sync::Arc};

use corbel_api::{Health, Object, Reason, keys as own_keys};
use corbel_compose::{Outcome, owned_fields, schema::drop_unknown_fields};
use corbel_crossplane::{
    Composition,
    pipeline::{Failure, Replies, Stop},
    step::{Resource, State},
};
use serde_json::{Value, json};

use super::{
    CLAIM_MANAGER, COMPOSITE_FINALIZER, Halt, Plan, Subject, Verdict,
    children::{self, Referenced},
    converge, drift, is_controlled_by, prune, secret, with_finalizer,
};
use crate::legacy::selection::Selected;

pub(in crate::legacy) fn plan(
    subject: Subject<'_>,
    selected: Result<&Selected, &Health>,
    replies: &Replies,
) -> Result<Plan, Halt> {
    if subject.object.is_paused() {
        return Ok(Plan::blocked(Health::Paused));
    }
    if subject.object.is_deleting() {
        return prune::teardown(subject);
    }
    let selected = match selected {
        Ok(selected) => selected,
        Err(health) => return Ok(Plan::blocked(health.clone())),
    };
    let (composition, composite) = (&*selected.composition, configured(subject, selected));
    let referenced = children::gather(subject)?;
    let named = name_children(subject, composition, &referenced)?;
    let observed = observe(subject, &composite, &named)?;
    let composed = match composition.compose(&observed, replies) {
        Ok(composed) => composed,
        Err(Stop::Needs(needs)) => return Err(Halt::Steps(needs)),
        Err(Stop::Failed(failure)) => {
            return Ok(Plan { patch: own_patch(subject, &composite), ..failed(*failure, replies) });
        }
    };
    let rendered = composed.resources.iter().filter(|child| matches!(child.outcome, Outcome::Rendered(_)));
    children::require_kinds(subject, rendered.map(|child| &child.type_ref))?;
    converge::plan(subject, selected, &referenced, &named, composed)
}

/// The composite with all that it gets before it is composed.
fn configured(subject: Subject<'_>, selected: &Selected) -> Object {
    let mut composite = subject.object.clone().into_value();
    composite["metadata"]["finalizers"] = json!(with_finalizer(subject.object, COMPOSITE_FINALIZER));
    let own = machinery(subject, &mut composite);
    own["compositionRef"] = json!({"name": selected.composition_name});
    own["compositionRevisionRef"] = json!({"name": selected.revision_name});
    selected.composition.configure(&mut composite, subject.definition.scope);
    composite.into()
}

pub(super) fn machinery<'a>(subject: Subject<'_>, composite: &'a mut Value) -> &'a mut Value {
    let is_legacy = subject.definition.scope == corbel_crossplane::Scope::LegacyCluster;
    let path: &[&str] = if is_legacy { &["spec"] } else { &["spec", "crossplane"] };
    path.iter().fold(composite, |parent, field| {
        if !parent[field].is_object() {
            parent[field] = json!({});
        }
        &mut parent[field]
    })
}

/// Where a composition and a claim both set a field, the claim wins; else the two would take turns for ever.
pub(super) fn own_patch(subject: Subject<'_>, wanted: &Value) -> Option<Value> {
    let mut own = json!({"metadata": {}, "spec": wanted["spec"]});
    for field in
        ["labels", "annotations", "finalizers"].into_iter().filter(|field| !wanted["metadata"][field].is_null())
    {
        own["metadata"][field] = wanted["metadata"][field].clone();
    }
    drop_unknown_fields(subject.schema, &mut own);
    let mut from_claim = owned_fields(subject.object, CLAIM_MANAGER, "Apply").clone();
    if let Some(Value::Object(annotations)) = from_claim.pointer_mut("/f:metadata/f:annotations") {
        annotations.remove(&format!("f:{}", own_keys::EXTERNAL_NAME));
    }
    drift::patch_for(&own, subject.object, &from_claim)
}

pub(super) type Named<'a> = BTreeMap<String, &'a Referenced<'a>>;

fn name_children<'a>(
    subject: Subject<'_>,
    composition: &Composition,
    referenced: &'a [Referenced<'a>],
) -> Result<Named<'a>, Halt> {
    let mut named = Named::new();
    for child in referenced.iter().filter(|child| !child.is_anothers(subject.object)) {
        match composition.resource_name(child.position, child.object) {
            Some(name) => drop(named.insert(name, child)),
            None if composition.is_pipeline() && is_controlled_by(child.object, subject.object) => {
                let (address, annotation) = (&child.address, own_keys::RESOURCE_NAME);
                let message = format!("{address} lacks the annotation {annotation}, so a pipeline would make it again");
                return Err(Halt::Blocked(Health::stalled(Reason::UnnamedResource, message)));
            }
            None => {}
        }
    }
    Ok(named)
}

fn observe(subject: Subject<'_>, composite: &Object, named: &Named<'_>) -> Result<Arc<State>, Halt> {
    let resource = |object: &Object| {
        let connection_details = secret::details_of(subject, object)?;
        Ok(Resource { body: object.clone().into_value(), connection_details, ready: None })
    };
    let resources = named.iter().map(|(name, child)| Ok((name.clone(), resource(child.object)?)));
    Ok(Arc::new(State { composite: resource(composite)?, resources: resources.collect::<Result<_, Halt>>()? }))
}

/// A function behind gRPC may depend on anything, so even its fatal result is asked for again.
fn failed(Failure { message, transient, conditions }: Failure, replies: &Replies) -> Plan {
    let health = if transient { Health::retrying } else { Health::stalled };
    let verdict = Verdict { conditions, ..Verdict::unsynced(health(Reason::ComposeResources, message)) };
    Plan { verdict: Some(verdict), needs_retry: transient || !replies.calls.is_empty(), ..Plan::default() }
}
