//! What the API server does with a write.

use corbel_api::{Object, keys};
use corbel_plan::{Action, Address, Aside, Write};
use serde_json::{Value, json};

use crate::{cluster::Cluster, sources::merged};

/// Lists in `metadata` to which others add too.
const SHARED_LISTS: [&str; 2] = ["finalizers", "ownerReferences"];

impl Cluster<'_> {
    /// The object as it was last written, unless it is gone or has never been written.
    pub(crate) fn get(&self, address: &Address) -> Option<&Object> {
        self.written.get(address)?.as_ref()
    }

    /// Stores an object, unless it is deleted and has no finalizer left.
    pub(crate) fn put(&mut self, object: Object) {
        let stays = !object.is_deleting() || object.finalizers().next().is_some();
        self.written.insert(Address::of(&object), stays.then_some(object));
    }

    pub(crate) fn remove(&mut self, address: &Address) {
        self.written.insert(address.clone(), None);
    }

    pub(crate) fn write(&mut self, Action { address, write, manner, .. }: &Action) {
        let manager = manner.manager.as_deref().unwrap_or(keys::FIELD_MANAGER);
        let current = |seen: &Object| Value::clone(self.get(address).unwrap_or(seen));
        let written = match write {
            Write::Create(_) | Write::Aside(Aside::Create(_)) if self.get(address).is_some() => return,
            Write::Create(body) | Write::Aside(Aside::Create(body)) => {
                self.created += 1;
                let blank = json!({"metadata": {"uid": format!("created-{}", self.created)}});
                if manner.merges || matches!(write, Write::Aside(_)) {
                    merged(blank, body)
                } else {
                    applied(blank, body, manager)
                }
            }
            Write::Update(child, body) | Write::Repair(child, body) if !manner.merges => {
                applied(current(child), body, manager)
            }
            Write::Update(object, patch)
            | Write::Repair(object, patch)
            | Write::Adopt(object, patch)
            | Write::Release(object, patch)
            | Write::Aside(Aside::Patch(object, patch)) => merged(current(object), patch),
            Write::Delete(object, Some(patch)) => deleted(merged(current(object), patch)),
            Write::Delete(object, None) | Write::Aside(Aside::Delete(object)) => deleted(current(object)),
        };
        self.put(written.into());
    }
}

pub(crate) fn deleted(object: Value) -> Value {
    merged(object, &json!({"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}}))
}

/// A server-side apply: what `manager` has set before, and `body` leaves out, goes. Lists are replaced whole.
pub(crate) fn applied(object: Value, body: &Value, manager: &str) -> Value {
    let current = Object::from(object);
    let mut object = Value::clone(&current);
    drop_abandoned(&mut object, current.applied_fields(manager), body);
    let mut object = merged(object, body);
    let added = body["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let added = added.filter(|name| !current.has_finalizer(name) && !current.is_deleting());
    let finalizers: Vec<&str> = current.finalizers().chain(added).collect();
    let mut managers = current["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    managers.retain(|entry| entry["manager"] != manager || entry["operation"] != "Apply");
    managers.push(json!({"manager": manager, "operation": "Apply", "fieldsV1": field_set(body)}));
    let finalizers = (!finalizers.is_empty()).then_some(finalizers);
    json_patch::merge(&mut object, &json!({"metadata": {"finalizers": finalizers, "managedFields": managers}}));
    object
}

fn field_set(body: &Value) -> Value {
    let fields = body.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| (format!("f:{name}"), field_set(value))).collect()
}

fn drop_abandoned(object: &mut Value, owned: &Value, body: &Value) {
    let Some(fields) = object.as_object_mut() else { return };
    fields.retain(|name, value| {
        let Some(below) = owned.get(format!("f:{name}")) else { return true };
        drop_abandoned(value, below, &body[name]);
        let has_others = below != &json!({}) && value.as_object().is_some_and(|left| !left.is_empty());
        !body[name].is_null() || has_others || SHARED_LISTS.contains(&name.as_str())
    });
}
