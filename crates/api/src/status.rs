//! The status that every Corbel kind shares, shaped for kstatus.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Object, cause::Cause, naming::truncate, reason::Reason};

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a doc comment on each variant would turn the schema's enum into a oneOf")]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// `Ready`, `Synced`, `Reconciling` or `Stalled`.
    #[serde(rename = "type")]
    pub condition_type: String,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in one word for programs.
    #[serde(default)]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When `status` last changed.
    #[serde(default)]
    pub last_transition_time: String,
}

impl Condition {
    /// The longest `message`.
    pub const MESSAGE_LIMIT: usize = 4096;
}

/// A change that was accepted but is not in force yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingChange {
    /// On a claim, the resource that the change is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The field that will change.
    pub field: String,
    /// The value that it will have.
    pub value: String,
    /// What the change waits for, such as the maintenance window or a reboot.
    pub until: String,
}

/// What one pass concluded about an object. All conditions derive from it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Health {
    /// The current spec is in force and usable.
    Ready,
    /// Things are under way, and nothing has gone wrong. `message` says what is being waited for.
    Progressing { reason: Reason, message: String },
    /// Something went wrong that is likely to pass by itself. `message` says what.
    Retrying { reason: Reason, message: String },
    /// A person has to act, and `message` says what is wrong and how to mend it. GitOps tools fail the sync on this.
    Stalled { reason: Reason, message: String },
    /// The pause annotation is set.
    Paused,
}

impl Health {
    /// See [`Health::Progressing`].
    pub fn progressing(reason: Reason, message: impl Into<String>) -> Self {
        Self::Progressing { reason, message: message.into() }
    }

    /// See [`Health::Retrying`].
    pub fn retrying(reason: Reason, message: impl Into<String>) -> Self {
        Self::Retrying { reason, message: message.into() }
    }

    /// See [`Health::Stalled`].
    pub fn stalled(reason: Reason, message: impl Into<String>) -> Self {
        Self::Stalled { reason, message: message.into() }
    }

    /// The verdict on something that waits for `cause`.
    pub fn waiting_for(cause: &Cause) -> Self {
        Self::progressing(Reason::Waiting, format!("waiting for {cause}"))
    }

    /// The reason of the `Ready` condition.
    pub fn reason(&self) -> &Reason {
        match self {
            Self::Ready => &Reason::Available,
            Self::Paused => &Reason::ReconcilePaused,
            Self::Progressing { reason, .. } | Self::Retrying { reason, .. } | Self::Stalled { reason, .. } => reason,
        }
    }

    /// The message of the `Ready` condition.
    pub fn message(&self) -> &str {
        match self {
            Self::Ready => "",
            Self::Paused => "the annotation crossplane.io/paused is set",
            Self::Progressing { message, .. } | Self::Retrying { message, .. } | Self::Stalled { message, .. } => {
                message
            }
        }
    }

    /// The same verdict with another message.
    #[must_use]
    pub fn map_message(mut self, change: impl FnOnce(&str) -> String) -> Self {
        if let Self::Progressing { message, .. } | Self::Retrying { message, .. } | Self::Stalled { message, .. } =
            &mut self
        {
            *message = change(message);
        }
        self
    }
}

/// The part of `status` that all kinds have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CommonStatus {
    /// The generation that the conditions describe; -1 until a controller has seen the object.
    #[serde(default)]
    pub observed_generation: i64,
    /// `Ready`, `Synced`, and at most one of `Reconciling` and `Stalled`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

impl CommonStatus {
    /// The status that reports `health` for the object's current generation.
    ///
    /// A condition keeps its stored time while its status is unchanged, so equal verdicts give equal JSON.
    pub fn derive(object: &Object, health: &Health, now: Timestamp) -> Self {
        let (reason, message) = (health.reason().as_str(), health.message());
        let condition = |condition_type: &str, holds: bool, reason: &str, message: &str| {
            let word = if holds { "True" } else { "False" };
            let stored_time = object
                .condition(condition_type)
                .filter(|stored| stored["status"] == word)
                .and_then(|stored| stored["lastTransitionTime"].as_str());
            Condition {
                condition_type: condition_type.to_owned(),
                status: if holds { ConditionStatus::True } else { ConditionStatus::False },
                reason: reason.to_owned(),
                message: truncate(message, Condition::MESSAGE_LIMIT).to_owned(),
                last_transition_time: stored_time.map_or_else(|| format!("{now:.0}"), str::to_owned),
            }
        };
        let mut conditions = vec![condition("Ready", *health == Health::Ready, reason, message)];
        conditions.push(match health {
            Health::Ready | Health::Progressing { .. } => condition("Synced", true, "ReconcileSuccess", ""),
            _ => condition("Synced", false, reason, message),
        });
        match health {
            Health::Progressing { .. } | Health::Retrying { .. } => {
                conditions.push(condition("Reconciling", true, reason, message));
            }
            Health::Stalled { .. } => conditions.push(condition("Stalled", true, reason, message)),
            Health::Ready | Health::Paused => {}
        }
        Self { observed_generation: object.generation(), conditions }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn derive(stored: &CommonStatus, health: &Health, second: i64) -> CommonStatus {
        let object = json!({"metadata": {"generation": 3}, "status": stored}).into();
        CommonStatus::derive(&object, health, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn status_is_true_conditions_follow_the_verdict() {
        for (health, wanted) in [
            (Health::Ready, "Ready=True Synced=True"),
            (Health::progressing(Reason::named("R"), "m"), "Ready=False Synced=True Reconciling=True"),
            (Health::retrying(Reason::named("R"), "m"), "Ready=False Synced=False Reconciling=True"),
            (Health::stalled(Reason::named("R"), "m"), "Ready=False Synced=False Stalled=True"),
            (Health::Paused, "Ready=False Synced=False"),
        ] {
            let status = derive(&CommonStatus::default(), &health, 0);
            let got: Vec<_> =
                status.conditions.iter().map(|c| format!("{}={:?}", c.condition_type, c.status)).collect();
            assert_eq!(got.join(" "), wanted);
            assert_eq!(status.observed_generation, 3);
        }
    }

    #[test]
    fn quiet_at_rest_times_move_only_with_their_condition() {
        let first = derive(&CommonStatus::default(), &Health::progressing(Reason::named("R"), "m"), 0);
        assert_eq!(derive(&first, &Health::progressing(Reason::named("R"), "m"), 60), first);
        let ready = derive(&first, &Health::Ready, 60);
        assert_eq!(ready.conditions[0].last_transition_time, "1970-01-01T00:01:00Z");
        assert_eq!(ready.conditions[1].last_transition_time, "1970-01-01T00:00:00Z");
    }
}
