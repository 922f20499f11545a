//! The controller of one XRD's composites and claims.

mod gather;
mod pass;
mod record;
mod routes;

use std::sync::Arc;

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_crossplane::{Definition, keys};
use corbel_runtime::{Cache, Error, Queue, Subscription};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Platform;
use crate::{
    crds,
    reconciler::{CONCURRENCY, ChildWatches, Task},
    status,
};
use routes::Bindings;

/// What a controller was started for. It is replaced when any of this changes.
pub(super) struct Served {
    pub(super) definition: Definition,
    pub(super) composite_crd: Object,
    pub(super) claim_crd: Option<Object>,
}

impl Served {
    fn versions(&self) -> Vec<(&str, i64)> {
        let objects = [&self.definition.object, &self.composite_crd].into_iter().chain(&self.claim_crd);
        objects.map(|object| (object.uid(), object.generation())).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Composite,
    Claim,
}

/// The composites, or the claims.
struct Side {
    role: Role,
    cache: Cache,
    queue: Queue,
    children: ChildWatches,
    crd_name: String,
    schema: Value,
}

struct Controller {
    platform: Arc<Platform>,
    served: Served,
    composites: Arc<Side>,
    claims: Option<Arc<Side>>,
    bindings: Bindings,
}

/// A controller at work.
pub(super) struct Running {
    controller: Arc<Controller>,
    task: Task,
    _subscriptions: Vec<Subscription>,
}

impl Running {
    pub(super) async fn start(platform: Arc<Platform>, served: Served) -> Result<Self, Error> {
        let definition = &served.definition;
        let composites =
            Side::open(&platform, Role::Composite, &definition.composite_type, &served.composite_crd).await?;
        let mut claims = None;
        if let Some((kind, crd)) = definition.claim_type.as_ref().zip(served.claim_crd.as_ref()) {
            let side = claims.insert(Side::open(&platform, Role::Claim, kind, crd).await?);
            side.children.include(composites.cache.clone());
        }
        let controller = Arc::new(Controller { platform, served, composites, claims, bindings: Bindings::default() });
        let subscriptions = controller.subscribe();
        let task = Task::spawn(|stop| controller.clone().run(stop));
        Ok(Self { controller, task, _subscriptions: subscriptions })
    }

    pub(super) fn serves(&self, served: &Served) -> bool {
        self.controller.served.versions() == served.versions()
    }

    pub(super) async fn stop(self) {
        self.task.stop().await;
    }
}

impl Side {
    async fn open(platform: &Platform, role: Role, kind: &TypeRef, crd: &Object) -> Result<Arc<Self>, Error> {
        let (runtime, queue) = (&platform.runtime, Queue::of(kind));
        // An earlier XRD of this kind may have had another scope, and its cache is backing off.
        runtime.forget_kind(kind);
        let cache = runtime.cache(kind, None).await?;
        cache.synced().await?;
        runtime.count(corbel_runtime::metrics::Role::Claim, &cache);
        let children = match role {
            Role::Composite => {
                ChildWatches::new(runtime.clone(), keys::COMPOSITE, routes::to_composite(&cache, &queue))
            }
            // A claim must hear of its composite's own writes too, so it has a subscription for that.
            Role::Claim => ChildWatches::new(runtime.clone(), keys::CLAIM_NAME, |_| {}),
        };
        let schema = crds::schema_at(crd, kind.version()).cloned().unwrap_or_default();
        Ok(Arc::new(Self { role, cache, queue, children, crd_name: crd.name().to_owned(), schema }))
    }
}

impl Controller {
    fn sides(&self) -> impl Iterator<Item = &Arc<Side>> {
        [&self.composites].into_iter().chain(&self.claims)
    }

    async fn run(self: Arc<Self>, stop: CancellationToken) {
        futures::future::join_all(self.sides().map(|side| self.run_side(side, &stop))).await;
    }

    async fn run_side(self: &Arc<Self>, side: &Arc<Side>, stop: &CancellationToken) {
        let pass = |key: ObjectKey| {
            let (controller, side) = (self.clone(), side.clone());
            async move { controller.reconcile(&side, &key).await.unwrap_or_else(|error| status::retry(&key, &error)) }
        };
        side.queue.run(CONCURRENCY, stop, pass).await;
        for key in side.cache.keys() {
            self.platform.runtime.forget_reads(&side.queue.waker(&key));
        }
    }
}
