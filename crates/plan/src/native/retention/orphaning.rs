//! What is done to a living claim's children, since a namespace deletes them without asking.

use corbel_api::{Object, Profile, keys};
use serde_json::{Map, Value, json};

const POLICIES: &str = "managementPolicies";

/// Makes another provider's object leave what it stands for when it is deleted, and notes how to undo that.
pub(crate) fn make_orphaning(body: &mut Value, profile: &Profile) {
    if profile.traits.orphan_patch.is_empty() {
        return;
    }
    let mut patch = Value::Object(profile.traits.orphan_patch.clone());
    // To Crossplane a list with `Delete` outweighs `deletionPolicy`. A template's own list must not be widened either.
    if let Some(own) = body["spec"][POLICIES].as_array().filter(|own| !own.contains(&json!("*"))) {
        let narrowed: Vec<&Value> = own.iter().filter(|action| *action != "Delete").collect();
        json_patch::merge(&mut patch, &json!({"spec": {POLICIES: narrowed}}));
    }
    let undo = undoing(&patch, body);
    json_patch::merge(body, &patch);
    json_patch::merge(body, &json!({"metadata": {"annotations": {keys::ON_DELETE: undo.to_string()}}}));
}

/// The merge patch that brings the fields which `patch` sets back to what `original` has.
fn undoing(patch: &Value, original: &Value) -> Value {
    match patch {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key, undoing(value, &original[key]))).collect(),
        _ => original.clone(),
    }
}

/// Whether what `object` stands for would outlive it.
pub(crate) fn is_orphaning(object: &Object) -> bool {
    object.annotation(keys::ON_DELETE).is_some() || asks_to_orphan(object)
}

/// Whether the template itself has said so, which nothing undoes.
pub(crate) fn is_orphaning_for_good(object: &Object) -> bool {
    asks_to_orphan(&own_policies(object))
}

/// A `spec` with the policies of `object` as its template gave them.
pub(crate) fn own_policies(object: &Object) -> Value {
    let mut undone =
        json!({"spec": {"deletionPolicy": object["spec"]["deletionPolicy"], POLICIES: object["spec"][POLICIES]}});
    json_patch::merge(&mut undone, &Value::Object(undo_patch(object)));
    undone
}

/// An object that may not create has nothing of its own to leave.
fn asks_to_orphan(object: &Value) -> bool {
    allows(object, "Create") && !deletes_resource(object)
}

pub(crate) fn deletes_resource(object: &Value) -> bool {
    object["spec"]["deletionPolicy"] != "Orphan" && allows(object, "Delete")
}

fn allows(object: &Value, action: &str) -> bool {
    object["spec"][POLICIES].as_array().is_none_or(|all| all.iter().any(|one| one == action || one == "*"))
}

/// The merge patch after which deleting `object` deletes what it stands for.
pub(crate) fn undo_patch(object: &Object) -> Map<String, Value> {
    object.annotation(keys::ON_DELETE).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use corbel_api::Traits;

    use super::*;

    fn orphaning(patch: Value, spec: Value) -> (Value, Value) {
        let traits = Traits { orphan_patch: json!({"spec": patch}).as_object().cloned().unwrap(), ..Traits::default() };
        let mut body = json!({"spec": spec});
        make_orphaning(&mut body, &Profile { traits, ..Profile::default() });
        let safe = body["spec"].clone();
        let undo = undo_patch(&body.clone().into());
        json_patch::merge(&mut body, &undo.into());
        (safe, body["spec"].take())
    }

    #[test]
    fn no_data_lost_whatever_a_template_says_of_deletion_and_nothing_more_is_allowed_than_it_says() {
        let (policy, actions) =
            (json!({"deletionPolicy": "Orphan"}), json!({POLICIES: ["Observe", "Create", "Update"]}));
        for (patch, spec, safe) in [
            (&policy, json!({}), policy.clone()),
            (&policy, json!({"deletionPolicy": "Delete"}), policy.clone()),
            (
                &policy,
                json!({POLICIES: ["Observe", "Delete"]}),
                json!({"deletionPolicy": "Orphan", POLICIES: ["Observe"]}),
            ),
            (&actions, json!({POLICIES: ["*"]}), actions.clone()),
            (&actions, json!({POLICIES: ["Observe"]}), json!({POLICIES: ["Observe"]})),
        ] {
            assert_eq!(orphaning(patch.clone(), spec.clone()), (safe, spec));
        }
    }
}
