//! Writes to the claim itself: its finalizer, annotations and status. Never its spec.

use std::collections::BTreeSet;

use corbel_api::{ClaimStatus, Health, Reason, keys};
use corbel_compose::{Binding, KindFacts, Plan, rollout, schema::apply_defaults};
use corbel_runtime::Error;
use serde_json::{Map, Value, json};

use super::pass::Pass;
use crate::status;

impl Pass<'_> {
    pub(super) async fn record_children(&mut self, plan: &Plan) -> Result<(), Error> {
        if self.claim.is_paused() {
            return Ok(());
        }
        let is_living = !self.claim.is_deleting();
        if let Some(patch) = self.metadata_patch(plan).filter(|_| is_living) {
            self.claim = self.controller.claims.patch(&self.claim, patch).await?;
        }
        let has_news = !plan.actions.is_empty() && plan.must_be_stored_first(&ClaimStatus::of(&self.claim));
        if has_news || is_living && self.joins_rollout(plan) {
            self.record_status(plan).await?;
        }
        Ok(())
    }

    fn joins_rollout(&self, plan: &Plan) -> bool {
        let stored = self.claim["status"]["revision"].as_str();
        let moves =
            self.composition.as_ref().is_ok_and(|new| new.is_staged && new.binding.revision.as_deref() != stored);
        moves && !plan.actions.is_empty()
    }

    fn metadata_patch(&self, plan: &Plan) -> Option<Value> {
        let mut annotations = Map::new();
        if let Ok(resolved) = &self.composition {
            // Only a pinned revision cannot be worked out again, and writing any other would cost every claim a request.
            let revision = resolved.binding.revision.clone().filter(|_| resolved.is_pinned);
            let binding = Binding { revision, ..resolved.binding.clone() };
            annotations.insert(keys::BINDING.to_owned(), json!(binding).to_string().into());
        }
        // A plan that did not render has not looked for every child either.
        if plan.status.is_some() {
            let kinds = plan.inventory.iter().map(|entry| &entry.type_ref);
            let served = kinds.filter(|kind| matches!(self.work.facts.kinds.get(kind), Some(KindFacts::Served { .. })));
            let names: BTreeSet<String> = served.map(|kind| format!("{}/{}", kind.api_version, kind.kind)).collect();
            annotations.insert(keys::CHILD_KINDS.to_owned(), Vec::from_iter(names).join(",").into());
        }
        annotations.retain(|key, value| self.claim.annotation(key) != value.as_str());
        let lacks_finalizer = !self.claim.has_finalizer(keys::CLAIM_FINALIZER);
        let finalizers: Vec<&str> =
            self.claim.finalizers().chain(lacks_finalizer.then_some(keys::CLAIM_FINALIZER)).collect();
        (lacks_finalizer || !annotations.is_empty())
            .then(|| json!({"metadata": {"annotations": annotations, "finalizers": finalizers}}))
    }

    pub(super) async fn record_status(&mut self, plan: &Plan) -> Result<(), Error> {
        match self.write_status(plan, &plan.health, plan.status.as_ref()).await {
            // The inventory must be stored whatever the composition's own fields hold.
            Err(Error::Invalid(cause)) if plan.status.is_some() => {
                let health =
                    Health::stalled(Reason::InvalidStatus, format!("the composition's status does not fit: {cause}"));
                self.write_status(plan, &health, None).await
            }
            result => result,
        }
    }

    async fn write_status(
        &mut self,
        plan: &Plan,
        health: &Health,
        own: Option<&Map<String, Value>>,
    ) -> Result<(), Error> {
        let stored = ClaimStatus::of(&self.claim);
        let (resources, mut pending, provenance) =
            (plan.inventory.clone(), plan.pending.clone(), plan.provenance.clone());
        // A revision that refuses the claim is in force too: a rollout has to see that it failed.
        let is_active = !self.claim.is_paused() && !self.claim.is_deleting();
        let resolved = self.composition.as_ref().ok().filter(|_| is_active);
        pending.retain(|change| !rollout::is_staying_behind(change));
        pending.extend(resolved.and_then(|resolved| resolved.objection.clone()));
        let (composition, revision) = match resolved {
            Some(resolved) => (Some(resolved.binding.composition.clone()), resolved.binding.revision.clone()),
            None => (stored.composition, stored.revision),
        };
        let common = status::common(&self.claim, health);
        let mut fields = own.or(self.claim["status"].as_object()).cloned().unwrap_or_default();
        fields.retain(|field, _| !ClaimStatus::FIELDS.contains(&field.as_str()));
        if let Value::Object(ours) =
            json!(ClaimStatus { common, composition, revision, resources, pending, provenance })
        {
            fields.extend(ours);
        }
        // With the server's defaults in place, an unchanged status compares equal and is not written.
        let mut status = Value::Object(fields);
        apply_defaults(&self.controller.status_schema, &mut status);
        let controller = self.controller;
        let written =
            status::write(&controller.platform.runtime, &controller.claims, &self.claim, health, status).await?;
        controller.first_ready.note(&self.claim, &written);
        self.claim = written;
        Ok(())
    }
}
