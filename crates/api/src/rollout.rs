//! How a composition's new revision reaches its claims, and how far it has come.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_with::skip_serializing_none;

use crate::{LabelSelector, naming};

/// Moves claims to a new revision in waves.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutSpec {
    /// Moves every claim at once, and goes on whatever becomes of them. No other field may be set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all_at_once: bool,
    /// The waves, in order. The claims that none of them takes form a last one, named `rest`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub waves: Vec<Wave>,
    /// How many claims may be on their way to Ready at once; 50, if omitted.
    #[schemars(range(min = 1, max = 1000))]
    pub max_in_flight: Option<u32>,
    /// How long a claim may take to turn Ready, and by how much a soak may overrun; 1h, if omitted.
    pub deadline: Option<Period>,
    /// How many claims may fail before the rollout does; none, if omitted.
    pub failure_budget: Option<u32>,
    /// What a failed rollout does; `Halt`, if omitted.
    pub on_failure: Option<OnFailure>,
    /// A query that must hold through each soak.
    pub analysis: Option<Analysis>,
}

/// The name of the wave that takes all claims that the listed ones leave.
pub const LAST_WAVE: &str = "rest";

impl RolloutSpec {
    /// What a composition without a `rollout` gets.
    pub fn implied() -> Self {
        let wave = |name: &str, count, percent| Wave { name: Some(name.to_owned()), count, percent, ..Wave::default() };
        Self { waves: vec![wave("first", Some(1), None), wave("tenth", None, Some(10))], ..Self::default() }
    }

    /// The waves by name, and then the one that takes the rest.
    pub fn named_waves(&self) -> Vec<(String, Wave)> {
        // A number alone would pass to the next wave when an earlier one is removed.
        let unnamed = |index: usize, wave: &Wave| format!("{}-{}", index + 1, &naming::digest(&json!(wave))[..4]);
        let name = |index: usize, wave: &Wave| wave.name.clone().unwrap_or_else(|| unnamed(index, wave));
        let listed = self.waves.iter().enumerate().map(|(index, wave)| (name(index, wave), wave.clone()));
        listed.chain([(LAST_WAVE.to_owned(), Wave::default())]).collect()
    }
}

/// Some of the claims that no earlier wave has taken.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    /// Names the wave in the status; its number and a digest, if omitted.
    #[schemars(length(min = 1, max = 63))]
    pub name: Option<String>,
    /// Takes only claims with these labels.
    pub claim_selector: Option<LabelSelector>,
    /// Takes only claims in namespaces with these labels.
    pub namespace_selector: Option<LabelSelector>,
    /// Takes at most this many.
    #[schemars(range(min = 1))]
    pub count: Option<u32>,
    /// Takes at most this share of all claims that match the selectors, rounded up.
    #[schemars(range(min = 1, max = 100))]
    pub percent: Option<u32>,
    /// How long the claims must stay Ready before the wave passes.
    pub soak: Option<Period>,
    /// Whether the next wave also waits for `corbel rollout promote`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub manual_gate: bool,
}

/// A length of time, such as `90s` or `1h30m`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Period(
    #[schemars(regex(pattern = r"^([0-9]{1,5}h)?([0-9]{1,5}m)?([0-9]{1,5}s)?$"), length(min = 2))] String,
);

impl Period {
    /// The time that this stands for. Text that the schema would refuse stands for none.
    pub fn duration(&self) -> Duration {
        self.0.parse().map(SignedDuration::unsigned_abs).unwrap_or_default()
    }
}

/// What a failed rollout does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    /// Leave every claim where it is.
    #[default]
    Halt,
    /// Move claims back to the earlier revision, where that is safe.
    RollBack,
}

/// A Prometheus query, each of whose values must stay in a range.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Analysis {
    /// The server, such as `http://prometheus.monitoring:9090`.
    #[schemars(regex(pattern = r"^https?://[^\s?#@]+$"))]
    pub url: String,
    /// An instant query.
    pub query: String,
    /// The lowest good value.
    pub min: Option<f64>,
    /// The highest good value.
    pub max: Option<f64>,
}

/// Where a rollout stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// The wave's claims are being moved.
    Progressing,
    /// They have moved, and must stay Ready for a while.
    Soaking,
    /// The wave has passed, and its gate waits for a person.
    AwaitingPromotion,
    /// The revision would erase data of a claim, and that waits for a person.
    AwaitingApproval,
    /// It has failed, and moves no more claims.
    Halted,
    /// Claims are going back to the earlier revision.
    RollingBack,
    /// All claims that safely can have gone back.
    RolledBack,
    /// Every claim follows the new revision.
    Complete,
}

/// The latest move from one revision to another. Everything that a restart needs is here.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The last revision that reached all claims. New claims get it until the rollout is complete.
    pub from: String,
    /// The revision that is being rolled out.
    pub to: String,
    /// Revisions since `from` whose rollouts did not complete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<String>,
    /// Where the rollout stands.
    pub phase: Phase,
    /// Whether a person has paused it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The name of the current wave; absent before the first.
    pub wave: Option<String>,
    /// When claims began to leave `from`.
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// Since when the wave has been Ready, and the analysis good.
    #[schemars(with = "Option<String>")]
    pub soaking_since: Option<Timestamp>,
    /// When the last of the wave's claims arrived.
    #[schemars(with = "Option<String>")]
    pub wave_moved_at: Option<Timestamp>,
    /// The claims that may move, and have neither turned Ready nor failed yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_flight: Vec<Admission>,
    /// Claims that do not count as failed: they broke before their turn, or a person accepted their failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<String>,
    /// How many claims follow the composition.
    #[serde(default)]
    pub total: u32,
    /// How many of them are on the new revision.
    #[serde(default)]
    pub updated: u32,
    /// How many of those have failed.
    #[serde(default)]
    pub failed: u32,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// A claim's leave to move to the new revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    /// `NAMESPACE/NAME`, or the name of a cluster-scoped claim.
    pub claim: String,
    /// When it was given.
    #[schemars(with = "String")]
    pub at: Timestamp,
}
