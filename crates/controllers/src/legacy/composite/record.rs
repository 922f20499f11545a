//! The status of a composite or claim, and the events that go with a change to it.

use corbel_api::{Health, Object, Reason};
use corbel_compose::schema::{apply_defaults, drop_unknown_fields};
use corbel_crossplane::{
    shared_status,
    step::{Severity as Level, Target},
};
use corbel_runtime::{Error, Severity};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Role, pass::Pass};
use crate::legacy::{
    conditions::{self, Conditions},
    plan::{Verdict, claim_of},
};

/// The conditions that no function may set.
const RESERVED_CONDITIONS: [&str; 3] = ["Ready", "Synced", "Healthy"];

impl Pass<'_> {
    pub(super) async fn record_status(&mut self, verdict: &Verdict) -> Result<(), Error> {
        match self.write_status(verdict).await {
            Err(Error::Invalid(cause)) if verdict.fields.is_some() => {
                let health =
                    Health::stalled(Reason::InvalidStatus, format!("the composition's status does not fit: {cause}"));
                self.write_status(&Verdict::unsynced(health)).await
            }
            result => result,
        }
    }

    async fn write_status(&mut self, verdict: &Verdict) -> Result<(), Error> {
        let (runtime, status) = (&self.controller.platform.runtime, self.status(verdict));
        let written = conditions::write(runtime, &self.side.cache, &self.object, &verdict.synced, status).await?;
        let before = std::mem::replace(&mut self.object, written);
        if before.resource_version() != self.object.resource_version() {
            self.has_moved |= shared_status(&before) != shared_status(&self.object);
            self.announce(&before, verdict).await;
        }
        Ok(())
    }

    fn status(&self, verdict: &Verdict) -> Value {
        let stored = &self.object["status"];
        let mut status = Value::Object(verdict.fields.clone().unwrap_or_else(|| shared_status(&self.object)));
        let mut conditions = Conditions::of(&self.object);
        match &verdict.synced {
            health @ (Health::Ready | Health::Paused) => conditions.report("Synced", health, "ReconcileSuccess"),
            trouble => conditions.set("Synced", Some(false), "ReconcileError", trouble.message()),
        }
        match &verdict.ready {
            Some(health) => conditions.report("Ready", health, "Available"),
            None if !conditions.has("Ready") => conditions.set("Ready", Some(false), "Creating", ""),
            None => {}
        }
        let mut for_claim = stored["claimConditionTypes"].as_array().cloned().unwrap_or_default();
        for own in verdict.conditions.iter().filter(|own| !RESERVED_CONDITIONS.contains(&own.condition_type.as_str())) {
            conditions.set(&own.condition_type, own.status, &own.reason, own.message.as_deref().unwrap_or_default());
            if own.target == Target::CompositeAndClaim && !for_claim.contains(&json!(own.condition_type)) {
                for_claim.push(json!(own.condition_type));
            }
        }
        status["conditions"] = conditions.into_value();
        status["claimConditionTypes"] = if for_claim.is_empty() { Value::Null } else { for_claim.into() };
        status["connectionDetails"] = match self.has_published {
            true => json!({"lastPublishedTime": format!("{:.0}", Timestamp::now())}),
            false => stored["connectionDetails"].clone(),
        };
        // As the server would store it, an unchanged status compares equal and is not written.
        let mut object = json!({"status": status});
        drop_unknown_fields(&self.side.schema, &mut object);
        apply_defaults(&self.side.schema["properties"]["status"], &mut object["status"]);
        if let Some(fields) = object["status"].as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        object["status"].take()
    }

    async fn announce(&self, before: &Object, verdict: &Verdict) {
        let (runtime, object) = (&self.controller.platform.runtime, &self.object);
        let is_ready = |object: &Object| object.condition("Ready").is_some_and(|ready| ready["status"] == "True");
        let claim = claim_of(object).filter(|_| self.side.role == Role::Composite);
        // A claim speaks for its composite.
        if is_ready(object) && !is_ready(before) && claim.is_none() {
            tracing::info!(?object, "is Ready");
            runtime.event(object, Severity::Normal, "Available", "is Ready").await;
        }
        for (step, note) in &verdict.results {
            let severity = if note.severity == Level::Normal { Severity::Normal } else { Severity::Warning };
            let (reason, text) =
                (note.reason.as_deref().unwrap_or("ComposeResources"), format!("{step}: {}", note.message));
            runtime.event(object, severity, reason, &text).await;
            let claims = self.controller.claims.as_ref().filter(|_| note.target == Target::CompositeAndClaim);
            if let Some(claim) = claims.zip(claim.as_ref()).and_then(|(claims, key)| claims.cache.get(key)) {
                runtime.event(&claim, severity, reason, &note.message).await;
            }
        }
    }
}
