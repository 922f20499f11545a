//! The status of a composite or claim, and the events that go with a change to it.

use corbel_api::{Health, Object, Reason};
use corbel_crossplane::{
    shared_status,
    step::{Severity as Level, Target},
};
use corbel_plan::legacy::{Verdict, claim_of};
use corbel_runtime::{Error, Severity};
use jiff::Timestamp;

use super::{Role, pass::Pass};
use crate::status;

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
        let (runtime, side) = (&self.controller.platform.runtime, self.side);
        let status = verdict.status_of(&self.object, &side.schema, self.has_published, Timestamp::now());
        let written = status::write_as_crossplane(runtime, &side.cache, &self.object, &verdict.synced, status).await?;
        let before = std::mem::replace(&mut self.object, written);
        if before.resource_version() != self.object.resource_version() {
            self.has_moved |= shared_status(&before) != shared_status(&self.object);
            self.announce(&before, verdict).await;
        }
        Ok(())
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
