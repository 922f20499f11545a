//! The plan for a claim, whose children are its composite and a copy of that one's connection Secret.

use corbel_api::{Health, Object, ObjectKey, Reason, ResourceId, naming};
use corbel_crossplane::{
    Definition, shared_status,
    step::{Condition, Secrets, Target},
};
use serde_json::{Value, json};

use super::{
    drift::{self, Wanted},
    handover::Inherits,
    plan::{Plan, Verdict},
    secret,
    subject::{CLAIM_FINALIZER, CLAIM_MANAGER, Subject, attempt, claim_of},
    teardown,
};
use crate::{
    action::{Action, Manner, Write},
    address::Address,
    facts::{Halt, Need},
    safeguards,
};

/// The resource name of a claim's composite.
const COMPOSITE: &str = "composite";
/// As long as Kubernetes' own suffix, since compositions put the name where room is short, and of the same letters.
const SUFFIX_LENGTH: usize = 5;
const SUFFIX_LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// The name for a claim's composite. It is stored in the claim before the composite is created.
///
/// A schema's limit on names holds for both, so the suffix must not take a claim's name past it.
pub fn new_composite_name(definition: &Definition, claim: &Object, is_taken: impl Fn(&str) -> bool) -> String {
    let room = definition.longest_name().saturating_sub(SUFFIX_LENGTH + 1).max(1);
    let prefix = naming::truncate(claim.name(), room).trim_end_matches('.');
    let candidate = |attempt: u32| {
        let id = naming::id(&[claim.uid(), &attempt.to_string()]);
        let letter = |byte: &u8| char::from(SUFFIX_LETTERS[usize::from(*byte) % SUFFIX_LETTERS.len()]);
        format!("{prefix}-{}", id.as_bytes()[..SUFFIX_LENGTH].iter().map(letter).collect::<String>())
    };
    (0..u32::MAX).map(candidate).find(|name| !is_taken(name)).unwrap_or_default()
}

/// Plans the next step for a claim. `cached` is the composite `name`, if its cache shows one.
pub fn plan_claim(subject: Subject<'_>, name: &str, cached: Option<&Object>) -> Result<Plan, Vec<Need>> {
    attempt(subject, || plan(subject, name, cached))
}

fn plan(subject: Subject<'_>, name: &str, cached: Option<&Object>) -> Result<Plan, Halt> {
    let (claim, definition) = (subject.object, subject.definition);
    let address = Address { type_ref: definition.composite_type.clone(), key: ObjectKey::new(None, name) };
    if claim.is_deleting() {
        return teardown(subject, &address, cached);
    }
    let composite = cached.or_else(|| subject.facts.live.get(&address)?.as_ref());
    if let Some(obstacle) = composite.and_then(|composite| obstacle(claim, composite, &address)) {
        return Ok(Plan::retrying(obstacle));
    }
    if let Some(refusal) = subject.facts.refused.get(&address) {
        return Ok(Plan::retrying(refusal.clone().map_message(|cause| format!("{address}: {cause}"))));
    }

    let body = definition.composite_for(claim, name, composite);
    let manner = Manner { manager: Some(CLAIM_MANAGER.to_owned()), ..Manner::default() };
    let mut plan = Plan::default();
    let mut own = json!({"spec": {"resourceRef": super::children::reference_to(&address, claim)}});
    let wanted = Wanted { resource: COMPOSITE, address: &address, body, manner, inherits: Inherits::WhatIsRendered };
    let is_written = wanted.plan(composite, subject.sent, &mut plan);
    // Only now, or a revision that the claim has just pinned would be overwritten by the composite's.
    if let Some(composite) = composite.filter(|_| is_written) {
        own = definition.claim_fields_from(claim, composite);
        plan.verdict = follow(subject, composite, &mut plan)?;
    }
    own["metadata"]["finalizers"] = json!(claim.finalizers_with(CLAIM_FINALIZER));
    Ok(Plan { patch: drift::patch_for(&own, claim, &Value::Null), ..plan })
}

/// A claim may bind a composite that has no claim, unless that is part of another composite.
fn obstacle(claim: &Object, composite: &Object, address: &Address) -> Option<Health> {
    let is_anothers = claim_of(composite).map_or(composite.controller().is_some(), |bound| bound != claim.key());
    if is_anothers {
        return Some(Health::stalled(Reason::Conflict, format!("{address} does not belong to this claim")));
    }
    let waiting =
        || Health::progressing(Reason::Waiting, format!("{address} is being deleted, and will be created again"));
    composite.is_deleting().then(waiting)
}

/// The claim's status from its composite's, once that speaks of its present spec.
fn follow(subject: Subject<'_>, composite: &Object, plan: &mut Plan) -> Result<Option<Verdict>, Halt> {
    let is_current =
        |condition: &&Value| condition["observedGeneration"].as_i64().is_none_or(|seen| seen == composite.generation());
    let Some(synced) = composite.condition("Synced").filter(is_current) else { return Ok(None) };
    let message = |condition: &Value| condition["message"].as_str().unwrap_or_default().to_owned();
    let mut synced = match composite.reason("Synced") {
        _ if synced["status"] == "True" => Health::Ready,
        Some(Reason::ReconcilePaused) => Health::progressing(Reason::Waiting, "the composite is paused"),
        _ => Health::retrying(Reason::ComposeResources, message(synced)),
    };
    let mut ready = composite.condition("Ready").filter(is_current).map(|ready| match message(ready) {
        _ if ready["status"] == "True" => Health::Ready,
        cause if cause.is_empty() => Health::progressing(Reason::Waiting, "the composite is not Ready"),
        cause => Health::progressing(Reason::Waiting, cause),
    });
    if ready == Some(Health::Ready)
        && let Some(obstacle) = pass_secret_on(subject, composite, plan)?
    {
        (ready, synced) = (Some(Health::progressing(Reason::Waiting, obstacle.message())), obstacle);
    }
    let types = composite["status"]["claimConditionTypes"].as_array().into_iter().flatten();
    let conditions = types.filter_map(|name| for_claim(composite.condition(name.as_str()?)?)).collect();
    let results = secret::store_warning(subject.object).into_iter().collect();
    Ok(Some(Verdict { synced, ready, fields: Some(shared_status(composite)), conditions, results }))
}

fn for_claim(condition: &Value) -> Option<Condition> {
    Some(Condition {
        condition_type: condition["type"].as_str()?.to_owned(),
        status: (condition["status"] != "Unknown").then(|| condition["status"] == "True"),
        reason: condition["reason"].as_str()?.to_owned(),
        message: condition["message"].as_str().map(str::to_owned),
        target: Target::Composite,
    })
}

fn pass_secret_on(subject: Subject<'_>, composite: &Object, plan: &mut Plan) -> Result<Option<Health>, Halt> {
    let Some((from, to)) = secret::address_for(composite).zip(secret::address_for(subject.object)) else {
        return Ok(None);
    };
    let mut source = secret::read(subject, &from)?;
    // A watched read may lag behind the composite's status, and Ready must not come before the whole Secret.
    let stored = subject.object.condition("Ready").filter(|ready| ready["status"] == "True");
    if stored.is_none_or(|ready| ready["observedGeneration"] != subject.object.generation()) {
        source = subject.facts.require_live(from.clone())?;
    }
    // Else whoever can edit a composite could read any Secret through its claim.
    match source.filter(|source| source.is_controlled_by(composite)) {
        Some(source) => secret::publish(subject, &to, &Secrets::of(source), plan),
        None => Ok(Some(Health::progressing(Reason::Waiting, "waiting for the composite's connection Secret"))),
    }
}

fn teardown(subject: Subject<'_>, address: &Address, cached: Option<&Object>) -> Result<Plan, Halt> {
    let claim = subject.object;
    if !claim.has_finalizer(CLAIM_FINALIZER) {
        return Ok(Plan::finished());
    }
    let composite = if cached.is_some() { cached } else { subject.facts.require_live(address.clone())? };
    let in_foreground = claim["spec"]["compositeDeletePolicy"] == "Foreground";
    match composite.filter(|composite| claim_of(composite) == Some(claim.key())) {
        Some(composite) if composite.is_deleting() && in_foreground => {
            let ready =
                Some(Health::progressing(Reason::Deleting, format!("waiting for {address} and its resources to go")));
            Ok(Plan { verdict: Some(Verdict { ready, ..Verdict::unsynced(Health::Ready) }), ..Plan::default() })
        }
        Some(composite)
            if !composite.is_deleting() && !safeguards::is_crd_being_deleted(subject.facts, subject.crd_name)? =>
        {
            if let Some(refusal) = subject.facts.refused.get(address) {
                return Ok(Plan::retrying(refusal.clone()));
            }
            let (write, manner) =
                (Write::Delete(composite.clone(), None), Manner { in_foreground, ..Manner::default() });
            let action = Action { resource: ResourceId::single(COMPOSITE), address: address.clone(), write, manner };
            Ok(Plan { actions: vec![action], ..Plan::default() })
        }
        _ if composite.is_some_and(|composite| !composite.is_deleting()) => Ok(Plan::finished()),
        _ => teardown::take_along(subject, Vec::new()),
    }
}
