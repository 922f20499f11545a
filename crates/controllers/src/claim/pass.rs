//! One pass over one claim.

use std::sync::Arc;

use corbel_api::{ClaimStatus, Health, Object, ObjectKey, Reason, keys, naming::ClaimRef};
use corbel_plan::{
    Action,
    native::{Plan, release_patch},
};
use corbel_runtime::{Error, Next};

use super::{Controller, compositions::Resolved};
use crate::{
    Platform,
    reconciler::{Mode, Work, converge},
};

pub(super) struct Pass<'a> {
    pub(super) controller: &'a Controller,
    /// The claim as last read or written.
    pub(super) claim: Object,
    /// The value of the ownership label.
    pub(super) id: String,
    pub(super) composition: Result<Resolved, Health>,
    pub(super) anchor: Object,
    pub(super) work: Work<'a>,
}

impl Controller {
    pub(super) async fn reconcile(self: Arc<Self>, key: ObjectKey) -> Result<Next, Error> {
        self.claims.synced().await?;
        let id = ClaimRef { kind: self.served.kind.group_kind(), key: key.clone() }.id();
        let Some(claim) = self.claims.get(&key) else {
            self.platform.runtime.forget_reads(&self.queue.waker(&key));
            self.router.forget(&id);
            self.first_ready.forget(&key);
            return self.release_strays(&key, &id).await.map(|()| Next::Idle);
        };
        match self.platform.runtime.shard() {
            Some(shard) => self.reconcile_in(shard, claim, &id).await,
            None => self.pass(claim, &id).await,
        }
    }

    pub(super) async fn pass(&self, claim: Object, id: &str) -> Result<Next, Error> {
        let Platform { runtime, profiles, functions, records, namespaces, .. } = &*self.platform;
        let key = claim.key();
        self.router.expect(id, &key);
        let anchor_key = ObjectKey::new(None, claim.namespace().unwrap_or("kube-system"));
        // The claim's namespace exists, so its cache is only a moment behind.
        let Some(anchor) = namespaces.get(&anchor_key) else { return Ok(Next::Backoff) };
        let composition = self.compositions.resolve(&self.platform, &claim, &self.served.definition);
        let mut work = Work::new(runtime, &self.children, profiles, functions, self.queue.waker(&key));
        work.records = Some(records);
        work.facts.is_first_pass = !claim.has_finalizer(keys::CLAIM_FINALIZER);
        // A namespace that is being deleted loses its RoleBindings first, and its deletion must finish all the same.
        let tenant = claim.namespace().filter(|_| !anchor.is_deleting());
        work.author = tenant.and_then(|namespace| runtime.author_in(namespace));
        let mut pass = Pass { controller: self, claim, id: id.to_owned(), composition, anchor, work };
        // The parent's word decides between deleting and releasing, and removing its finalizer is that word.
        if pass.claim.is_deleting() && pass.claim.has_finalizer(keys::COMPOSED_FINALIZER) {
            let health = Health::progressing(Reason::Deleting, "waiting for the claim that composed this one");
            return pass.report(health).await.map(|()| Next::Idle);
        }
        converge(pass).await
    }

    /// A claim whose finalizer was removed by force leaves children that would wait for its word for ever.
    async fn release_strays(&self, key: &ObjectKey, id: &str) -> Result<(), Error> {
        for cache in self.children.caches() {
            for child in cache.marked(id) {
                let waits_for_us = child.is_deleting() && child.has_finalizer(keys::COMPOSED_FINALIZER);
                if waits_for_us && self.claims.api().get(key).await?.is_none() {
                    tracing::warn!(?child, claim = %key, "releasing a deleted child whose claim is gone");
                    cache.patch(&child, release_patch(&child)).await?;
                }
            }
        }
        Ok(())
    }
}

impl Mode for Pass<'_> {
    type Plan = Plan;

    async fn plan(&mut self) -> Result<Plan, Error> {
        let plan = self.gather_and_plan().await?;
        let (claim, facts) = (&self.claim, &self.work.facts);
        let stays = self.composition.as_mut().is_ok_and(|resolved| resolved.stay_if_unsafe(claim, &plan, facts));
        if stays { self.gather_and_plan().await } else { Ok(plan) }
    }

    fn actions(plan: &mut Plan) -> Vec<Action> {
        std::mem::take(&mut plan.actions)
    }

    async fn finish(&mut self, plan: &Plan) -> Result<bool, Error> {
        if plan.finished {
            self.controller.claims.set_finalizer(&self.claim, keys::CLAIM_FINALIZER, false).await?;
            tracing::info!(claim = ?self.claim, "is deleted");
        }
        Ok(plan.finished)
    }

    async fn record_intent(&mut self, plan: &Plan) -> Result<(), Error> {
        self.record_children(plan).await
    }

    async fn settle(&mut self, plan: &Plan) -> Result<Next, Error> {
        let seen = self.claim.clone();
        self.record_status(plan).await?;
        // Our own write brings no event, so a composition that reads the status it wrote needs another pass.
        let reads_status = self.composition.as_ref().is_ok_and(|resolved| resolved.revision.program.reads_status());
        let is_stale = reads_status && !own_status(&seen).eq(own_status(&self.claim));
        plan.warnings.iter().for_each(|warning| tracing::warn!(claim = ?self.claim, "{warning}"));
        let lacks_revision =
            self.composition.as_ref().is_err_and(|health| *health.reason() == Reason::RevisionNotFound);
        Ok(if plan.needs_retry || lacks_revision || is_stale { self.work.retry() } else { self.work.rest(plan.ttl) })
    }

    async fn report(&mut self, health: Health) -> Result<(), Error> {
        self.record_status(&self.unchanged(health)).await
    }

    async fn carry_out(&mut self, actions: Vec<Action>) -> Result<(), Error> {
        self.work.carry_out(&self.claim, actions).await
    }
}

/// The fields of a claim's status that its composition wrote.
fn own_status(claim: &Object) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    let fields = claim["status"].as_object().into_iter().flatten();
    fields.filter(|(field, _)| !ClaimStatus::FIELDS.contains(&field.as_str()))
}
