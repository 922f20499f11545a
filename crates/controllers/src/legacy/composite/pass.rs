//! One pass over one composite or claim.

use std::sync::Arc;

use corbel_api::{Health, Object, ObjectKey, TypeRef};
use corbel_plan::{
    Action,
    legacy::{self, Plan, Sent},
};
use corbel_runtime::{Error, Next, Waker};

use super::{Controller, Role, Side};
use crate::reconciler::{Mode, Work, converge};

pub(super) struct Pass<'a> {
    pub(super) controller: &'a Controller,
    pub(super) side: &'a Side,
    /// The composite or claim as last read or written.
    pub(super) object: Object,
    pub(super) work: Work<'a>,
    pub(super) sent: Sent,
    /// Whether this pass has written the connection Secret.
    pub(super) has_published: bool,
    /// Whether the object has changed, in what a composition may read, since the latest plan.
    pub(super) has_moved: bool,
}

impl Controller {
    pub(super) async fn reconcile(
        self: Arc<Self>,
        side: Arc<Side>,
        key: ObjectKey,
        waker: Waker,
    ) -> Result<Next, Error> {
        self.composites.cache.synced().await?;
        let Some(object) = side.cache.get(&key) else {
            self.platform.runtime.forget_reads(&waker);
            return Ok(Next::Idle);
        };
        let mut work =
            Work::new(&self.platform.runtime, &side.children, &self.platform.profiles, &self.platform.functions, waker);
        if object.is_deleting() {
            work.facts.live.extend([side.crd_after(&self.platform.runtime, &object).await?]);
        }
        let (controller, side, sent) = (&*self, &*side, Sent::default());
        converge(Pass { controller, side, object, work, sent, has_published: false, has_moved: false }).await
    }
}

impl Mode for Pass<'_> {
    type Plan = Plan;

    async fn plan(&mut self) -> Result<Plan, Error> {
        self.has_moved = false;
        self.gather_and_plan().await
    }

    fn actions(plan: &mut Plan) -> Vec<Action> {
        std::mem::take(&mut plan.actions)
    }

    async fn finish(&mut self, plan: &Plan) -> Result<bool, Error> {
        let finalizer = match self.side.role {
            Role::Composite => legacy::COMPOSITE_FINALIZER,
            Role::Claim => legacy::CLAIM_FINALIZER,
        };
        if plan.finished {
            self.side.cache.set_finalizer(&self.object, finalizer, false).await?;
        }
        Ok(plan.finished)
    }

    async fn record_intent(&mut self, plan: &Plan) -> Result<(), Error> {
        if let Some(patch) = &plan.patch {
            let written = self.side.cache.patch(&self.object, patch.clone()).await?;
            self.has_moved = written.resource_version() != self.object.resource_version();
            self.object = written;
        }
        Ok(())
    }

    async fn settle(&mut self, plan: &Plan) -> Result<Next, Error> {
        // The pass that wrote the Secret may have ended before it could say so.
        self.has_published |= plan.is_published && self.object["status"]["connectionDetails"].is_null();
        if let Some(verdict) = &plan.verdict {
            self.record_status(verdict).await?;
        }
        // Backing off keeps a composition that never writes the same twice, such as the time, from spinning.
        if plan.needs_retry || (self.has_moved && self.side.role == Role::Composite) {
            return Ok(self.work.retry());
        }
        Ok(self.work.rest(plan.ttl))
    }

    async fn report(&mut self, health: Health) -> Result<(), Error> {
        self.record_status(&legacy::Verdict::unsynced(health)).await
    }

    async fn carry_out(&mut self, actions: Vec<Action>) -> Result<(), Error> {
        let result = self.work.carry_out(&self.object, actions.clone()).await;
        let composites = &self.controller.composites;
        for action in actions {
            let version = self.work.versions.remove(&action.address);
            self.has_published |= version.is_some() && action.resource.name == corbel_plan::CONNECTION_SECRET;
            // A claim writes through its composite's cache, where the change shows as an echo.
            if self.side.role == Role::Claim && action.address.type_ref != TypeRef::secret() {
                composites.queue.add(action.address.key.clone());
            }
            self.sent.note(action, version);
        }
        result
    }
}
