//! Leases as they are stored, and when a standby may take one.

use std::time::Duration;

use corbel_api::{Object, TypeRef};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

/// A Lease on which processes elect a leader. The default one does not exist yet.
#[derive(Clone, Default)]
pub struct Lease(Option<Object>);

impl From<Option<Object>> for Lease {
    fn from(object: Option<Object>) -> Self {
        Self(object)
    }
}

impl Lease {
    /// The label, and its value, of every Lease that Corbel creates.
    pub const LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "corbel");

    /// The kind.
    pub fn type_ref() -> TypeRef {
        TypeRef::new("coordination.k8s.io/v1", "Lease")
    }

    /// The name of the Lease of a group of controllers, or of one of its shards.
    pub fn name_of(controllers: &str, shard: Option<&str>) -> String {
        shard.map_or_else(|| format!("corbel-{controllers}"), |shard| format!("corbel-{controllers}-{shard}"))
    }

    /// The group of controllers that serves a provider's API group: `tofu` for `aws.tofu.corbel.dev`.
    pub fn controllers_of(group: &str) -> &str {
        group.strip_suffix(".corbel.dev").and_then(|rest| rest.rsplit('.').next()).unwrap_or(group)
    }

    /// Whether its holder has renewed it lately. This trusts another machine's clock, so no election depends on it.
    pub fn seems_led(&self, now: Timestamp) -> bool {
        let renewed = self.spec()["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let age = renewed.map(|renewed| now.duration_since(renewed).as_secs_f64());
        self.holder().is_some() && age.is_some_and(|age| age < self.duration().as_secs_f64())
    }

    pub(crate) fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn holder(&self) -> Option<&str> {
        self.spec()["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
    }

    /// The body that takes or renews this very version of the Lease.
    pub(crate) fn held_by(&self, name: &str, identity: &str, duration: Duration) -> Value {
        let (mut body, now) = (self.body(name), format!("{:.6}", Timestamp::now()));
        let spec = &mut body["spec"];
        if self.holder() != Some(identity) {
            let transitions = spec["leaseTransitions"].as_i64().map_or(0, |earlier| earlier + 1);
            *spec = json!({"holderIdentity": identity, "acquireTime": now, "leaseTransitions": transitions});
        }
        spec["renewTime"] = now.into();
        spec["leaseDurationSeconds"] = duration.as_secs().into();
        body
    }

    /// The body that frees this very version of the Lease.
    pub(crate) fn released(&self, name: &str) -> Value {
        let mut body = self.body(name);
        body["spec"]["holderIdentity"] = Value::Null;
        body
    }

    fn body(&self, name: &str) -> Value {
        let new = || json!({"metadata": {"name": name, "labels": {Self::LABEL.0: Self::LABEL.1}}});
        self.0.clone().map_or_else(new, Object::into_value)
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.spec()["leaseDurationSeconds"].as_u64().unwrap_or_default())
    }

    fn spec(&self) -> &Value {
        self.0.as_ref().map_or(&Value::Null, |object| &object["spec"])
    }
}

/// What a standby has seen of a Lease. It counts on its own clock, so the machines' clocks need not agree.
#[derive(Default)]
pub(crate) struct Vigil {
    /// The last spec that had a holder, and when that holder's time is up.
    held: Option<(Value, Instant)>,
}

impl Vigil {
    /// When the Lease may be taken, unless it changes before.
    pub(crate) fn free_at(&mut self, lease: &Lease) -> Instant {
        if lease.holder().is_some() {
            if self.held.as_ref().is_none_or(|(spec, _)| spec != lease.spec()) {
                self.held = Some((lease.spec().clone(), Instant::now() + lease.duration()));
            }
        } else if lease.exists() {
            self.held = None;
        }
        // The holder of a deleted Lease goes on until it notices.
        self.held.as_ref().map_or_else(Instant::now, |(_, lapses)| *lapses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERM: Duration = Duration::from_secs(15);

    fn stored(body: Value) -> Lease {
        Some(Object::from(body)).into()
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_waits_a_whole_term_from_the_last_change_that_it_saw() {
        let (mut vigil, start) = (Vigil::default(), Instant::now());
        assert_eq!(vigil.free_at(&Lease::default()), start);
        let mut body = Lease::default().held_by("l", "a", TERM);
        // The holder's clock is years behind.
        body["spec"]["renewTime"] = "2001-01-01T00:00:00.000000Z".into();
        let first = stored(body);
        assert_eq!(vigil.free_at(&first), start + TERM);
        tokio::time::advance(TERM / 3).await;
        assert_eq!(vigil.free_at(&first), start + TERM);
        let renewed = stored(first.held_by("l", "a", TERM));
        assert_eq!(vigil.free_at(&renewed), Instant::now() + TERM);
        assert_eq!(vigil.free_at(&Lease::default()), Instant::now() + TERM, "deleting it frees nothing");
        assert_eq!(vigil.free_at(&stored(renewed.released("l"))), Instant::now());
    }

    #[test]
    fn only_a_new_holder_is_a_transition() {
        let first = stored(Lease::default().held_by("l", "a", TERM));
        assert_eq!(first.held_by("l", "a", TERM)["spec"]["leaseTransitions"], 0);
        assert_eq!(stored(first.released("l")).held_by("l", "b", TERM)["spec"]["leaseTransitions"], 1);
        assert!(first.seems_led(Timestamp::now()));
        assert!(!first.seems_led(Timestamp::now() + 2 * TERM));
        assert!(!stored(first.released("l")).seems_led(Timestamp::now()));
    }
}
