//! The controller of one kind of claim.

mod compositions;
mod gather;
mod handover;
mod pass;
mod record;
mod router;
mod servers;

use std::sync::Arc;

use corbel_api::{ClaimDefinitionSpec, ObjectKey, TypeRef, keys};
use corbel_runtime::{
    Cache, Error, Queue, Subscription,
    metrics::{FirstReady, Role},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    Platform,
    reconciler::{CONCURRENCY, ChildWatches, Task},
    records::spec_of,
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
        let _platform = self.follow_the_platform();
        // A child that outlived its claim has no pass to start its watch, yet waits for us when it is deleted.
        for kind in self.compositions.composed_kinds(&self.platform) {
            if self.waits_for_orders(&kind).await {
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

    async fn waits_for_orders(&self, kind: &TypeRef) -> bool {
        let Ok(api) = self.platform.runtime.api(kind).await else { return false };
        let nobody = self.queue.waker(&ObjectKey::new(None, ""));
        let profile = self.platform.profiles.of(&api, &nobody).await;
        self.platform.runtime.forget_reads(&nobody);
        self.platform.is_defined(&api) || profile.is_ok_and(|profile| profile.kit.is_some())
    }

    /// Queues the claims that a changed profile or record concerns.
    fn follow_the_platform(&self) -> [Subscription; 2] {
        let (queue, claims) = (self.queue.clone(), self.claims.clone());
        let profiles =
            self.platform.profiles.cache.subscribe(move |_| claims.keys().into_iter().for_each(|key| queue.add(key)));
        let (queue, claims, kind) = (self.queue.clone(), self.claims.clone(), self.served.kind.group_kind());
        let records = self.platform.records.cache.subscribe(move |change| {
            let record = change.object();
            let Some(spec) = spec_of(&record).filter(|spec| spec.claim.type_ref.group_kind() == kind) else { return };
            let successor = record.annotation(keys::MOVE_TO).map(ObjectKey::parse);
            let concerned = spec.claims().map(|claim| claim.key).chain(successor);
            concerned.filter(|key| claims.contains(key)).for_each(|key| queue.add(key));
        });
        [profiles, records]
    }
}
