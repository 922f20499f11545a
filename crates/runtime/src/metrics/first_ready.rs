//! How long new claims take to turn Ready.

use std::collections::HashSet;

use corbel_api::{Object, ObjectKey};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{METRICS, kind_label};

/// Knows which claims have never been Ready, which their status does not say. A restart forgets them.
#[derive(Default)]
pub struct FirstReady(Mutex<HashSet<ObjectKey>>);

impl FirstReady {
    /// Takes note of a write to a claim's status.
    pub fn note(&self, before: &Object, after: &Object) {
        if let Some(seconds) = self.seconds_taken(before, after, Timestamp::now()) {
            METRICS.time_to_ready.get_or_create(&kind_label(&after.type_ref())).observe(seconds);
        }
    }

    /// Call it when a claim is gone.
    pub fn forget(&self, claim: &ObjectKey) {
        self.0.lock().remove(claim);
    }

    fn seconds_taken(&self, before: &Object, after: &Object, now: Timestamp) -> Option<f64> {
        let is_new = before.condition("Ready").is_none();
        if after.condition("Ready")?["status"] != "True" {
            self.0.lock().extend(is_new.then(|| after.key()));
            return None;
        }
        let was_waiting = self.0.lock().remove(&after.key());
        let created: Timestamp = after["metadata"]["creationTimestamp"].as_str()?.parse().ok()?;
        (is_new || was_waiting).then(|| now.duration_since(created).as_secs_f64().max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_first_ready_counts() {
        let claim = |ready: &str| {
            let conditions = Vec::from_iter((!ready.is_empty()).then(|| json!({"type": "Ready", "status": ready})));
            let metadata = json!({"name": "a", "creationTimestamp": "1970-01-01T00:00:00Z"});
            Object::from(json!({"metadata": metadata, "status": {"conditions": conditions}}))
        };
        let first = FirstReady::default();
        let steps = [("", "False"), ("False", "False"), ("False", "True"), ("True", "False"), ("False", "True")];
        let now = Timestamp::from_second(90).unwrap();
        let seen = steps.map(|(before, after)| first.seconds_taken(&claim(before), &claim(after), now));
        assert_eq!(seen, [None, None, Some(90.0), None, None]);
    }
}
