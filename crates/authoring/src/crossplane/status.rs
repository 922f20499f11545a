//! The conditions of a composite and its claim, as far as rendering can tell them.

use corbel_api::Object;
use corbel_compose::Outcome;
use corbel_crossplane::{Child, Composed, Definition, shared_status, step::Target};
use corbel_plan::legacy::RESERVED_CONDITIONS;
use corbel_sim::merged;
use serde_json::{Value, json};

/// The composite with its conditions.
pub(super) fn composite(composed: &Composed) -> Object {
    let mut composite = composed.composite.clone();
    if !composite["status"].is_object() {
        composite["status"] = json!({});
    }
    composite["status"]["conditions"] = conditions(composed, |_| true);
    composite.into()
}

/// The claim with all that it takes from its composite.
pub(super) fn claim(claim: &Object, xrd: &Definition, composed: &Composed) -> Object {
    let fields = xrd.claim_fields_from(claim, &composed.composite.clone().into());
    let mut claim = merged(Value::clone(claim), &fields);
    claim["status"] = shared_status(&composed.composite).into();
    claim["status"]["conditions"] = conditions(composed, |target| target == Target::CompositeAndClaim);
    claim.into()
}

fn conditions(composed: &Composed, is_shown: fn(Target) -> bool) -> Value {
    let listed = |heading: &str, is_listed: fn(&Child) -> bool| {
        let names: Vec<&str> = composed.resources.iter().filter(|it| is_listed(it)).map(|it| &*it.name).collect();
        (!names.is_empty()).then(|| format!("{heading} resources: {}", names.join(", ")))
    };
    let synced = match listed("Unsynced", |child| matches!(child.outcome, Outcome::Failed(_))) {
        None => condition("Synced", Some(true), "ReconcileSuccess", None),
        message => condition("Synced", Some(false), "ReconcileError", message),
    };
    let ready = if composed.is_ready() {
        condition("Ready", Some(true), "Available", None)
    } else {
        condition("Ready", Some(false), "Creating", listed("Unready", |child| !child.ready))
    };
    let own = composed.conditions.iter().filter(|it| is_shown(it.target));
    let own = own.filter(|it| !RESERVED_CONDITIONS.contains(&it.condition_type.as_str()));
    let own = own.map(|it| condition(&it.condition_type, it.status, &it.reason, it.message.clone()));
    [synced, ready].into_iter().chain(own).collect()
}

fn condition(condition_type: &str, holds: Option<bool>, reason: &str, message: Option<String>) -> Value {
    let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
    // The start of 1970, so that the same files always give the same output.
    let fixed = json!({"type": condition_type, "status": status, "reason": reason, "lastTransitionTime": "1970-01-01T00:00:00Z"});
    merged(fixed, &json!({"message": message}))
}
