//! How the objects that this process serves stand, counted for one scrape.

use std::borrow::Cow;

use corbel_api::{ResourceState, TypeRef};
use jiff::Timestamp;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{Labels, METRICS, add, kind_label};

const STATES: [&str; 6] = ["ready", "progressing", "retrying", "stalled", "paused", "deleting"];

/// What the objects of a kind are to the controller that serves them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Claims, and Crossplane's composites.
    Claim,
    /// A provider's resources.
    Managed,
    /// Definitions and compositions.
    Platform,
}

impl Role {
    /// Starts the kind's counters at zero, without which Prometheus would miss their first rise.
    pub(crate) fn announce(self, kind: &TypeRef) {
        if self != Self::Platform {
            drop(METRICS.drift.get_or_create(&kind_label(kind)));
        }
        if self == Self::Claim {
            drop(METRICS.time_to_ready.get_or_create(&kind_label(kind)));
        }
    }
}

type Gauges<const N: usize> = Family<Labels<N>, Gauge>;

pub(crate) struct Census {
    pub(crate) registry: Registry,
    claims: Gauges<2>,
    managed: Gauges<2>,
    platform: Gauges<2>,
    held: Gauges<1>,
    pending: Gauges<1>,
    oldest_deletion: Gauges<1>,
    rollouts: Gauges<2>,
    rollout_claims: Gauges<2>,
    cached: Gauges<1>,
}

/// The little that is counted, so that a scrape builds no JSON trees.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
    status: Status<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    name: &'a str,
    generation: i64,
    deletion_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status<'a> {
    observed_generation: Option<i64>,
    #[serde(borrow)]
    conditions: Vec<Condition<'a>>,
    resources: Vec<Resource>,
    pending: Vec<IgnoredAny>,
    rollout: Option<Rollout>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition<'a> {
    #[serde(rename = "type")]
    name: &'a str,
    status: &'a str,
    #[serde(borrow)]
    reason: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Resource {
    state: Option<ResourceState>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rollout {
    phase: String,
    total: i64,
    updated: i64,
    failed: i64,
}

impl Head<'_> {
    fn state(&self) -> &'static str {
        let Self { metadata, status } = self;
        let find = |name: &str, word: &str| status.conditions.iter().find(|one| one.name == name && one.status == word);
        match find("Synced", "False") {
            _ if metadata.deletion_timestamp.is_some() => "deleting",
            _ if status.observed_generation.is_some_and(|seen| seen != metadata.generation) => "progressing",
            _ if find("Stalled", "True").is_some() => "stalled",
            Some(synced) if synced.reason == "ReconcilePaused" => "paused",
            Some(_) => "retrying",
            None if find("Ready", "True").is_some() => "ready",
            None => "progressing",
        }
    }
}

impl Census {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("corbel");
        let all = &mut registry;
        Self {
            claims: add(all, "claims", "Claims by state", Family::default()),
            managed: add(all, "managed_resources", "Managed resources by state", Family::default()),
            platform: add(all, "platform_objects", "Definitions and compositions by state", Family::default()),
            held: add(all, "held_resources", "Resources whose deletion waits for approval", Family::default()),
            pending: add(all, "pending_changes", "Changes that are accepted but not in force", Family::default()),
            oldest_deletion: add(all, "oldest_deletion_seconds", "Age of the oldest deletion", Family::default()),
            rollouts: add(all, "rollouts", "1 for the phase of a composition's latest rollout", Family::default()),
            rollout_claims: add(all, "rollout_claims", "Claims in the latest rollout", Family::default()),
            cached: add(all, "cached_objects", "Objects in memory", Family::default()),
            registry,
        }
    }

    pub(crate) fn count_cached(&self, kind: &TypeRef, count: usize) {
        self.cached.get_or_create(&kind_label(kind)).inc_by(count as i64);
    }

    pub(crate) fn count(&self, role: Role, kind: &TypeRef, objects: impl Iterator<Item = String>, now: Timestamp) {
        let mut by_state = STATES.map(|state| (state, 0));
        let (mut held, mut pending, mut oldest_deletion) = (0, 0, 0);
        for json in objects {
            let head: Head<'_> = serde_json::from_str(&json).unwrap_or_default();
            let state = head.state();
            by_state.iter_mut().filter(|(name, _)| *name == state).for_each(|(_, count)| *count += 1);
            held += head.status.resources.iter().filter(|one| one.state == Some(ResourceState::Held)).count();
            pending += head.status.pending.len();
            let age = head.metadata.deletion_timestamp.map(|since| now.duration_since(since).as_secs());
            oldest_deletion = oldest_deletion.max(age.unwrap_or_default());
            if let Some(rollout) = head.status.rollout.filter(|_| role == Role::Platform) {
                self.count_rollout(head.metadata.name, rollout);
            }
        }
        let label = kind_label(kind);
        let states = match role {
            Role::Claim => &self.claims,
            Role::Managed => &self.managed,
            Role::Platform => &self.platform,
        };
        for (state, count) in by_state {
            states.get_or_create(&[label[0].clone(), ("state", state.into())]).set(count);
        }
        self.oldest_deletion.get_or_create(&label).set(oldest_deletion);
        if role == Role::Claim {
            self.held.get_or_create(&label).set(held as i64);
            self.pending.get_or_create(&label).set(pending as i64);
        }
    }

    fn count_rollout(&self, composition: &str, Rollout { phase, total, updated, failed }: Rollout) {
        let composition = || ("composition", composition.to_owned());
        self.rollouts.get_or_create(&[composition(), ("phase", phase)]).set(1);
        for (state, count) in [("total", total), ("updated", updated), ("failed", failed)] {
            self.rollout_claims.get_or_create(&[composition(), ("state", state.into())]).set(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use corbel_api::Reason;
    use corbel_api::{CommonStatus, Health};
    use serde_json::json;

    use super::*;

    #[test]
    fn each_verdict_is_one_state() {
        let now = Timestamp::from_second(100).unwrap();
        let claim = |health: &Health| {
            let mut claim = json!({"metadata": {"name": "a", "generation": 2}});
            claim["status"] = json!(CommonStatus::derive(&claim.clone().into(), health, now));
            claim
        };
        let (retrying, stalled) =
            (Health::retrying(Reason::named("R"), "m"), Health::stalled(Reason::named("R"), "a \"quoted\"\nmessage"));
        let mut claims =
            [Health::Ready, Health::Ready, Health::Ready, Health::Paused, retrying, stalled].map(|h| claim(&h));
        claims[1]["metadata"]["generation"] = 3.into();
        claims[2]["metadata"]["deletionTimestamp"] = "1970-01-01T00:00:10Z".into();
        claims[5]["status"]["resources"] = json!([{"state": "Held"}, {"state": "Ready"}]);
        claims[0]["status"]["pending"] = json!([{}, {}]);

        let (census, texts) = (Census::new(), claims.map(|claim| claim.to_string()));
        census.count(Role::Claim, &TypeRef::new("g/v1", "K"), texts.into_iter(), now);
        let page = crate::metrics::encode(&census.registry);
        let states = STATES.map(|state| format!("corbel_claims{{kind=\"K.g\",state=\"{state}\"}} 1\n"));
        let sums = [("held_resources", 1), ("pending_changes", 2), ("oldest_deletion_seconds", 90)];
        for line in states.into_iter().chain(sums.map(|(name, sum)| format!("corbel_{name}{{kind=\"K.g\"}} {sum}\n"))) {
            assert!(page.contains(&line), "{line} is not in {page}");
        }
    }
}
