//! One pass over one claim: plan, write, and plan again until nothing is left to write.

use corbel_api::{Health, Object, ObjectKey, keys, naming::ClaimRef};
use corbel_compose::{Action, Facts, Plan, release_patch};
use corbel_runtime::{Error, Next, Waker};

use super::{Controller, compositions::Resolved};

/// Each round handles one layer of dependencies. After this many, other claims get their turn first.
const ROUND_LIMIT: usize = 64;

pub(super) struct Pass<'a> {
    pub(super) controller: &'a Controller,
    /// The claim as last read or written.
    pub(super) claim: Object,
    /// The value of the ownership label.
    pub(super) id: String,
    pub(super) composition: Result<Resolved, Health>,
    pub(super) anchor: Object,
    pub(super) waker: Waker,
    pub(super) facts: Facts,
    /// The writes of the previous round.
    pub(super) written: Vec<Action>,
}

impl Controller {
    pub(super) async fn reconcile(&self, key: &ObjectKey) -> Result<Next, Error> {
        self.claims.synced().await?;
        let id = ClaimRef { kind: self.served.kind.group_kind(), key: key.clone() }.id();
        let waker = self.queue.waker(key);
        let Some(claim) = self.claims.get(key) else {
            self.platform.runtime.forget_reads(&waker);
            self.children.forget(&id);
            return self.release_strays(key, &id).await.map(|()| Next::Idle);
        };
        self.children.expect(&id, key);
        let anchor_key = ObjectKey::new(None, claim.namespace().unwrap_or("kube-system"));
        // The claim's namespace exists, so its cache is only a moment behind.
        let Some(anchor) = self.platform.namespaces.get(&anchor_key) else { return Ok(Next::Backoff) };
        let composition = self.compositions.resolve(&self.platform, &claim, &self.served.definition);
        let (facts, written) = (Facts::default(), Vec::new());
        Pass { controller: self, claim, id, composition, anchor, waker, facts, written }.run().await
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

impl Pass<'_> {
    async fn run(mut self) -> Result<Next, Error> {
        // The parent's word decides between deleting and releasing, and removing its finalizer is that word.
        if self.claim.is_deleting() && self.claim.has_finalizer(keys::COMPOSED_FINALIZER) {
            let health = Health::progressing("Deleting", "waiting for the claim that composed this one");
            self.record_status(&self.unchanged(health)).await?;
            return Ok(Next::Idle);
        }
        for _ in 0..ROUND_LIMIT {
            let plan = self.plan().await?;
            if plan.finished {
                self.controller.claims.set_finalizer(&self.claim, keys::CLAIM_FINALIZER, false).await?;
                return Ok(Next::Idle);
            }
            if let Err(refusal) = self.record_intent(&plan).await {
                return self.report_refusal(refusal).await;
            }
            if plan.actions.is_empty() {
                self.record_status(&plan).await?;
                return Ok(self.next(&plan));
            }
            self.carry_out(plan.actions).await?;
        }
        Ok(Next::Backoff)
    }

    async fn report_refusal(&mut self, refusal: Error) -> Result<Next, Error> {
        if !matches!(refusal, Error::Forbidden(_) | Error::Invalid(_)) {
            return Err(refusal);
        }
        self.record_status(&self.unchanged(refusal.health())).await.map(|()| Next::Backoff)
    }

    fn next(&self, plan: &Plan) -> Next {
        let lacks_revision = self.composition.as_ref().is_err_and(|health| health.cause().0 == "RevisionNotFound");
        if plan.needs_retry || lacks_revision { Next::Backoff } else { Next::Idle }
    }
}
