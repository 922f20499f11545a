//! The controller of one kind of claim.

mod compositions;
mod gather;
mod handover;
mod pass;
mod record;
mod router;
mod servers;
mod steps;

use std::sync::Arc;

use corbel_api::{ClaimDefinitionSpec, ObjectKey, TypeRef, keys};
use corbel_runtime::{
    Cache, Error, Queue,
    metrics::{FirstReady, Role},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    Platform,
    reconciler::{CONCURRENCY, ChildWatches, Task},
    status,
};
use compositions::Compositions;
use handover::Departures;
use router::Router;
pub(crate) use servers::Servers;

/// What a controller was started for. It is replaced when any of this changes.
#[derive(PartialEq)]
pub(crate) struct Served {
    pub(crate) kind: TypeRef,
    pub(crate) crd_uid: String,
    pub(crate) definition: ClaimDefinitionSpec,
}

struct Controller {
    platform: Arc<Platform>,
    served: Served,
    /// The schema of the claims' status, for its defaults.
    status_schema: Value,
    claims: Cache,
    queue: Queue,
    compositions: Compositions,
    router: Arc<Router>,
    children: ChildWatches,
    departures: Departures,
    first_ready: FirstReady,
}

/// A controller at work.
pub(crate) struct Running {
    controller: Arc<Controller>,
    task: Task,
}

impl Running {
    pub(crate) async fn start(platform: Arc<Platform>, served: Served) -> Result<Self, Error> {
        // An earlier definition of this kind may have had another scope, and its cache is backing off.
        platform.runtime.forget_kind(&served.kind);
        let claims = platform.runtime.own_claims(&served.kind).await?;
        platform.runtime.count(Role::Claim, &claims);
        let queue = Queue::of(&served.kind);
        let schema = served.definition.referenceable().map(|version| version.claim_schema()).unwrap_or_default();
        let router = Arc::new(Router::new(served.kind.group_kind(), queue.clone()));
        let controller = Arc::new(Controller {
            status_schema: schema["properties"]["status"].clone(),
            compositions: Compositions::follow(&platform, &served.kind, &claims, &queue),
            router: router.clone(),
            children: ChildWatches::new(platform.runtime.clone(), keys::CLAIM_ID, move |change| router.route(change)),
            departures: Departures::default(),
            first_ready: FirstReady::default(),
            platform,
            served,
            claims,
            queue,
        });
        let task = Task::spawn(|stop| controller.clone().run(stop));
        Ok(Self { controller, task })
    }

    pub(crate) fn serves(&self, served: &Served) -> bool {
        self.controller.served == *served
    }

    pub(crate) fn claims(&self) -> Cache {
        self.controller.claims.clone()
    }

    pub(crate) async fn stop(self) {
        self.task.stop().await;
    }
}

impl Controller {
    async fn run(self: Arc<Self>, stop: CancellationToken) {
        let _subscription = self.claims.subscribe_to_news({
            let queue = self.queue.clone();
            // Every write to a claim has its version as a precondition, so an echo holds nothing new.
            move |change| queue.add(change.key.clone())
        });
        // A child that outlived its claim has no pass to start its watch, yet waits for us when it is deleted.
        for kind in self.compositions.composed_kinds(&self.platform) {
            if corbel_compose::is_managed_kind(&kind) || self.is_claim(&kind).await {
                let _ = self.children.cache(&kind).await;
            }
        }
        let pass = |key: ObjectKey| {
            let controller = self.clone();
            async move { controller.reconcile(&key).await.unwrap_or_else(|error| status::retry(&key, &error)) }
        };
        self.queue.run(CONCURRENCY, &stop, pass).await;
        for key in self.claims.keys() {
            self.platform.runtime.forget_reads(&self.queue.waker(&key));
        }
    }

    async fn is_claim(&self, kind: &TypeRef) -> bool {
        self.platform.runtime.api(kind).await.is_ok_and(|api| self.platform.is_defined(&api))
    }
}
