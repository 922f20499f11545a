//! Whether a claim can go back to an earlier revision with no person looking.

use corbel_api::{Health, InventoryEntry, Object, ResourceState, keys};
use corbel_compose::ratio;
use serde_json::Value;

use crate::{action::Write, native::plan::Plan, readiness::readiness};

/// Why `plan`, made with the earlier revision, must not be carried out unasked.
///
/// Fields are recognised by their names, since a child can be of any kind. A wrong guess only leaves a claim where it is.
pub fn danger_of_going_back(claim: &Object, plan: &Plan) -> Option<String> {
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
    if let Some(entry) =
        existing.find(|entry| (entry.stateful || entry.type_ref.kind == "StatefulSet") && !has_rendered(entry))
    {
        return Some(format!("what going back would do to {} is not known yet", entry.id()));
    }
    plan.actions.iter().find_map(|action| {
        let Write::Update(child, body) = &action.write else { return None };
        let keeps_data = plan.inventory.iter().any(|entry| entry.stateful && entry.id() == action.resource)
            || child.kind() == "StatefulSet"
            || child.has_finalizer(keys::COMPOSED_FINALIZER)
            || child["spec"].get("forProvider").is_some();
        // What the cloud has refused is not in force, and asking for what is there shrinks nothing.
        let is_refused = matches!(readiness(child), Health::Stalled { .. });
        let observed = if is_refused { &child["status"]["atProvider"] } else { &Value::Null };
        let (field, old, new) =
            find_decrease("spec", &child["spec"], &body["spec"], observed).filter(|_| keeps_data)?;
        Some(format!("going back would lower {field} of {} from {old} to {new}", action.resource))
    })
}

fn find_decrease<'a>(
    field: &'a str,
    old: &'a Value,
    new: &'a Value,
    observed: &'a Value,
) -> Option<(&'a str, &'a Value, &'a Value)> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            new.iter().find_map(|(name, value)| find_decrease(name, old.get(name)?, value, observed))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).find_map(|(old, new)| find_decrease(field, old, new, observed))
        }
        _ => {
            let in_force = observed.get(field).unwrap_or(old);
            (old != new && is_decrease(field, in_force, new)).then_some((field, in_force, new))
        }
    }
}

/// Whether a field that is named like a version or a size gets a lower one.
pub fn is_decrease(field: &str, old: &Value, new: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (field, old, new) = (field.to_lowercase(), text(old), text(new));
    if field.ends_with("version") || field == "image" {
        let (old, new) = (version_numbers(&old), version_numbers(&new));
        // `16` asks for any 16.x.
        return old.iter().zip(&new).find(|(old, new)| old != new).is_some_and(|(old, new)| new < old);
    }
    let amount = |quantity: &str| ratio(quantity).map(|(up, down)| up as f64 / down as f64);
    let is_size = ["storage", "size", "capacity", "disk"].iter().any(|word| field.contains(word));
    is_size && amount(&old).zip(amount(&new)).is_some_and(|(old, new)| new < old)
}

/// The numbers in a version, or in an image's tag.
fn version_numbers(text: &str) -> Vec<u64> {
    let tag = text.split('@').next().unwrap_or_default().rsplit(['/', ':']).next().unwrap_or_default();
    tag.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
