//! The parameters of a resource that a claim has adopted, and has not yet asked to change.

use corbel_api::{Object, Start, keys};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{dynamic::Description, managed::Spec};

/// The object's spec, without the settings that are to stay as the resource has them.
pub(crate) fn spec_of(kind: &Description, object: &Object, start: &Start) -> Result<Spec<Value>, serde_json::Error> {
    let Some(unmanaged) = object.annotation(keys::UNMANAGED) else { return Spec::deserialize(&object["spec"]) };
    let unmanaged: Map<String, Value> = serde_json::from_str(unmanaged)?;
    let mut spec = object["spec"].clone();
    if let Some(Value::Object(parameters)) = spec.get_mut("forProvider") {
        let always = kind.adopted_with.as_deref().unwrap_or_default();
        parameters.retain(|field, _| !unmanaged.contains_key(field) || always.contains(field));
        for (field, value) in &start.settings {
            parameters.entry(field).or_insert_with(|| value.clone());
        }
    }
    Spec::deserialize(spec)
}
