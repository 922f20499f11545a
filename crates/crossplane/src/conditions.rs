//! Conditions in Crossplane's shape.

use corbel_api::{Condition, Health, Object, naming::truncate};
use jiff::Timestamp;
use serde_json::{Value, json};

/// An object's conditions. One keeps its place, and its time while its status lasts, so equal verdicts give equal JSON.
pub struct Conditions {
    list: Vec<Value>,
    generation: Option<i64>,
    now: Timestamp,
}

impl Conditions {
    /// Those that are set will name the object's generation.
    pub fn of(object: &Object, now: Timestamp) -> Self {
        Self { generation: Some(object.generation()), ..Self::without_generation(object, now) }
    }

    /// For Crossplane's own kinds, whose CRDs may drop that field.
    pub fn without_generation(object: &Object, now: Timestamp) -> Self {
        Self { list: object["status"]["conditions"].as_array().cloned().unwrap_or_default(), generation: None, now }
    }

    /// `holds` is `None` for `Unknown`.
    pub fn set(&mut self, condition_type: &str, holds: Option<bool>, reason: &str, message: &str) {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let at = self.list.iter().position(|stored| stored["type"] == condition_type);
        let lasting = at.map(|at| &self.list[at]).filter(|stored| stored["status"] == status);
        let since = lasting.map_or_else(|| json!(format!("{:.0}", self.now)), |c| c["lastTransitionTime"].clone());
        let mut condition =
            json!({"type": condition_type, "status": status, "reason": reason, "lastTransitionTime": since});
        if !message.is_empty() {
            condition["message"] = truncate(message, Condition::MESSAGE_LIMIT).into();
        }
        if let Some(generation) = self.generation {
            condition["observedGeneration"] = generation.into();
        }
        match at {
            Some(at) => self.list[at] = condition,
            None => self.list.push(condition),
        }
    }

    /// Sets a condition that holds, for `success`, if `health` is Ready.
    pub fn report(&mut self, condition_type: &str, health: &Health, success: &str) {
        let (reason, message) = (health.reason().as_str(), health.message());
        let holds = *health == Health::Ready;
        self.set(condition_type, Some(holds), if holds { success } else { reason }, message);
    }

    /// Whether there is one of this type.
    pub fn has(&self, condition_type: &str) -> bool {
        self.list.iter().any(|condition| condition["type"] == condition_type)
    }

    /// Takes one away.
    pub fn remove(&mut self, condition_type: &str) {
        self.list.retain(|condition| condition["type"] != condition_type);
    }

    /// `status.conditions`.
    pub fn into_value(self) -> Value {
        self.list.into()
    }
}
