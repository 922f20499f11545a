//! Conditions in Crossplane's shape.

use corbel_api::{Health, Object, naming::truncate};
use corbel_runtime::{Cache, Error, Runtime, Severity};
use jiff::Timestamp;
use serde_json::{Value, json};

const MESSAGE_LIMIT: usize = 4096;

/// An object's conditions. One keeps its place, and its time while its status lasts, so equal verdicts give equal JSON.
pub(super) struct Conditions {
    list: Vec<Value>,
    generation: Option<i64>,
}

impl Conditions {
    /// Those that are set will name the object's generation.
    pub(super) fn of(object: &Object) -> Self {
        Self { generation: Some(object.generation()), ..Self::without_generation(object) }
    }

    /// For Crossplane's own kinds, whose CRDs may drop that field.
    pub(super) fn without_generation(object: &Object) -> Self {
        Self { list: object["status"]["conditions"].as_array().cloned().unwrap_or_default(), generation: None }
    }

    /// `holds` is `None` for `Unknown`.
    pub(super) fn set(&mut self, condition_type: &str, holds: Option<bool>, reason: &str, message: &str) {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let at = self.list.iter().position(|stored| stored["type"] == condition_type);
        let lasting = at.map(|at| &self.list[at]).filter(|stored| stored["status"] == status);
        let since =
            lasting.map_or_else(|| json!(format!("{:.0}", Timestamp::now())), |c| c["lastTransitionTime"].clone());
        let mut condition =
            json!({"type": condition_type, "status": status, "reason": reason, "lastTransitionTime": since});
        if !message.is_empty() {
            condition["message"] = truncate(message, MESSAGE_LIMIT).into();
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
    pub(super) fn report(&mut self, condition_type: &str, health: &Health, success: &str) {
        let (reason, message) = (health.reason().as_str(), health.message());
        let holds = *health == Health::Ready;
        self.set(condition_type, Some(holds), if holds { success } else { reason }, message);
    }

    pub(super) fn has(&self, condition_type: &str) -> bool {
        self.list.iter().any(|condition| condition["type"] == condition_type)
    }

    pub(super) fn into_value(self) -> Value {
        self.list.into()
    }
}

/// Stores `status`, and records an event if `health` is new trouble.
pub(super) async fn write(
    runtime: &Runtime,
    cache: &Cache,
    object: &Object,
    health: &Health,
    status: Value,
) -> Result<Object, Error> {
    let written = cache.set_status(object, status).await?;
    if let Health::Retrying { reason, message } | Health::Stalled { reason, message } = health {
        let mut stored = object["status"]["conditions"].as_array().into_iter().flatten();
        if !stored.any(|condition| condition["message"] == truncate(message, MESSAGE_LIMIT)) {
            tracing::info!(?object, reason = reason.as_str(), "{message}");
            runtime.event(object, Severity::Warning, reason.as_str(), message).await;
        }
    }
    Ok(written)
}
