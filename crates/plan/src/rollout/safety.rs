//! Whether a claim can go back to an earlier revision with no person looking.

use corbel_api::{Health, InventoryEntry, Object, Profile, ResourceState};
use serde_json::{Value, json};

use crate::{
    action::Write,
    effects::{Edit, shrinking},
    facts::Facts,
    native::plan::Plan,
    readiness::readiness,
};

/// Why `plan`, made with the earlier revision, must not be carried out unasked.
pub fn danger_of_going_back(claim: &Object, plan: &Plan, facts: &Facts) -> Option<String> {
    let was_held = |name: &Option<String>| {
        let mut stored = claim["status"]["resources"].as_array().into_iter().flatten();
        stored.any(|entry| entry["name"].as_str() == name.as_deref() && entry["state"] == "Held")
    };
    if let Some(held) = plan.inventory.iter().find(|entry| entry.state == ResourceState::Held && !was_held(&entry.name))
    {
        return Some(format!("going back would drop {}, which holds data", held.id()));
    }
    // What it would be given later cannot be judged now, and by then the claim has gone back.
    let has_rendered = |entry: &InventoryEntry| plan.desired.iter().any(|(id, _)| *id == entry.id());
    let mut existing =
        plan.inventory.iter().filter(|entry| entry.uid.is_some() && entry.state == ResourceState::Waiting);
    let is_at_stake =
        |entry: &InventoryEntry| entry.stateful || !facts.profile(&entry.type_ref).traits.grows_only.is_empty();
    if let Some(entry) = existing.find(|entry| is_at_stake(entry) && !has_rendered(entry)) {
        return Some(format!("what going back would do to {} is not known yet", entry.id()));
    }
    if let Some(erasure) = plan.held_erasures.iter().find(|erasure| erasure.resource.is_some()) {
        return Some(format!("going back would erase data or the way back to it: {erasure}"));
    }
    plan.actions.iter().find_map(|action| {
        let Write::Update(child, body) = &action.write else { return None };
        let (id, profile) = (&action.resource, facts.profile(&action.address.type_ref));
        // What the cloud has refused is not in force, and asking for what is there shrinks nothing.
        let mut in_force = Value::clone(child);
        if matches!(readiness(child), Health::Stalled { .. }) && child["status"]["atProvider"].is_object() {
            json_patch::merge(&mut in_force, &json!({"spec": {"forProvider": child["status"]["atProvider"]}}));
        }
        let lowered = shrinking(profile, &in_force, body);
        if let Some(Edit { field, from, to, .. }) = lowered.first().filter(|_| child["spec"] != body["spec"]) {
            return Some(format!("going back would lower {field} of {id} from {from} to {to}"));
        }
        let holds_data = plan.inventory.iter().any(|entry| entry.stateful && entry.id() == *id);
        let field =
            differing("spec", &child["spec"], &body["spec"]).filter(|_| holds_data && !is_described(profile))?;
        Some(format!(
            "going back would change {field} of {id}, which holds data, and no KindProfile says what that does"
        ))
    })
}

fn is_described(Profile { traits, kit, .. }: &Profile) -> bool {
    kit.is_some() || !traits.changes.is_empty() || !traits.grows_only.is_empty()
}

/// The first field to which `new` gives another value.
fn differing(path: &str, old: &Value, new: &Value) -> Option<String> {
    match new {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, new)| differing(&format!("{path}.{name}"), &old[name], new))
        }
        Value::Array(items) if old.as_array().is_some_and(|old| old.len() == items.len()) => {
            items.iter().enumerate().find_map(|(at, new)| differing(&format!("{path}[{at}]"), &old[at], new))
        }
        _ => (!new.is_null() && old != new).then(|| path.to_owned()),
    }
}
