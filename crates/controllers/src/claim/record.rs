//! Writes to the claim itself: its finalizer, annotations and status. Never its spec.

use std::borrow::Cow;

use corbel_api::{Health, ObjectKey, Reason};
use corbel_compose::schema::apply_defaults;
use corbel_plan::{
    native::{Binding, Chronicle, Plan},
    rollout,
};
use corbel_runtime::Error;
use jiff::Timestamp;
use serde_json::json;

use super::pass::Pass;
use crate::status;

impl Pass<'_> {
    pub(super) async fn record_children(&mut self, plan: &Plan) -> Result<(), Error> {
        if self.claim.is_paused() {
            return Ok(());
        }
        // Writing a revision that can be worked out again, or removing one that is still true, would only cost a request.
        let noted = Binding::annotated(&self.claim).and_then(|binding| binding.revision);
        let binding = self.composition.as_ref().ok().map(|resolved| {
            // At worst a restore takes such a claim back to the earlier revision, until the rollout goes on.
            let may_forget = resolved.is_only_early && plan.holds_nothing(&self.claim, &self.work.facts);
            let is_needed = |name: &String| resolved.is_singular && !may_forget || Some(name) == noted.as_ref();
            Binding { revision: resolved.binding.revision.clone().filter(is_needed), ..resolved.binding.clone() }
        });
        if let Some(patch) = plan.metadata_patch(&self.claim, binding.as_ref(), &self.work.facts) {
            self.claim = self.controller.claims.patch(&self.claim, patch).await?;
        }
        let has_news = plan.must_be_stored_first(&self.claim, &self.work.facts);
        if has_news || !self.claim.is_deleting() && self.joins_rollout(plan) {
            self.record_status(plan).await?;
        }
        Ok(())
    }

    /// A rollback must know of a move that it may not be safe to undo, before any child changes.
    fn joins_rollout(&self, plan: &Plan) -> bool {
        let stored = self.claim["status"]["revision"].as_str();
        let moves =
            self.composition.as_ref().is_ok_and(|new| new.is_staged && new.binding.revision.as_deref() != stored);
        moves && !plan.actions.is_empty() && !plan.holds_nothing(&self.claim, &self.work.facts)
    }

    pub(super) async fn record_status(&mut self, plan: &Plan) -> Result<(), Error> {
        match self.write_status(plan).await {
            // The inventory must be stored whatever the composition's own fields hold.
            Err(Error::Invalid(cause)) if plan.status.is_some() => {
                let health =
                    Health::stalled(Reason::InvalidStatus, format!("the composition's status does not fit: {cause}"));
                self.write_status(&Plan { health, status: None, ..plan.clone() }).await
            }
            result => result,
        }
    }

    async fn write_status(&mut self, plan: &Plan) -> Result<(), Error> {
        // A revision that refuses the claim is in force too: a rollout has to see that it failed.
        let resolved = self.composition.as_ref().ok().filter(|_| !self.claim.is_paused() && !self.claim.is_deleting());
        let mut plan = Cow::Borrowed(plan);
        let objection = resolved.and_then(|resolved| resolved.objection.clone());
        if objection.is_some() || plan.pending.iter().any(rollout::is_staying_behind) {
            plan.to_mut().pending.retain(|change| !rollout::is_staying_behind(change));
            plan.to_mut().pending.extend(objection);
        }
        let (controller, binding, now) = (self.controller, resolved.map(|it| &it.binding), Timestamp::now());
        let mut status = plan.status_of(&self.claim, binding, now);
        // With the server's defaults in place, an unchanged status compares equal and is not written.
        apply_defaults(&controller.status_schema, &mut status);
        if status != self.claim["status"] {
            let chronicle = Chronicle {
                claim: &self.claim,
                plan: &plan,
                binding,
                is_going_back: resolved.is_some_and(|resolved| resolved.is_going_back),
                commit: &|name| controller.platform.revisions.commit(name),
                composition: &|name| controller.platform.compositions.get(&ObjectKey::new(None, name)),
                facts: &self.work.facts,
                now,
            };
            if let Some(history) = Some(chronicle.history()).filter(|history| !history.is_empty()) {
                status["claimHistory"] = json!(history);
            }
        }
        let written =
            status::write(&controller.platform.runtime, &controller.claims, &self.claim, &plan.health, status).await?;
        controller.first_ready.note(&self.claim, &written);
        self.claim = written;
        Ok(())
    }
}
