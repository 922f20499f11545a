//! The controller of one kind of claim.

mod compositions;
mod gather;
mod pass;
mod record;
mod watches;
mod writes;

use std::sync::Arc;

use corbel_api::{ClaimDefinitionSpec, ObjectKey, TypeRef};
use corbel_runtime::{Cache, Error, Queue};
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Platform, status};
use compositions::Compositions;
use watches::ChildWatches;

/// Passes mostly wait for the API server, whose own fairness limits what more would gain.
const CONCURRENCY: usize = 16;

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
    children: ChildWatches,
}

/// A controller at work.
pub(crate) struct Running {
    controller: Arc<Controller>,
    stop: DropGuard,
    task: JoinHandle<()>,
}

impl Running {
    pub(crate) async fn start(platform: Arc<Platform>, served: Served) -> Result<Self, Error> {
        // An earlier definition of this kind may have had another scope, and its cache is backing off.
        platform.runtime.forget_kind(&served.kind);
        let claims = platform.runtime.cache(&served.kind, None).await?;
        let queue = Queue::default();
        let schema = served.definition.referenceable().map(|version| version.claim_schema()).unwrap_or_default();
        let controller = Arc::new(Controller {
            status_schema: schema["properties"]["status"].clone(),
            compositions: Compositions::follow(&platform, &served.kind, &claims, &queue),
            children: ChildWatches::new(platform.runtime.clone(), served.kind.group_kind(), queue.clone()),
            platform,
            served,
            claims,
            queue,
        });
        let stop = CancellationToken::new();
        let task = tokio::spawn(controller.clone().run(stop.clone()));
        Ok(Self { controller, stop: stop.drop_guard(), task })
    }

    pub(crate) fn serves(&self, served: &Served) -> bool {
        self.controller.served == *served
    }

    pub(crate) fn claims(&self) -> Cache {
        self.controller.claims.clone()
    }

    /// Returns when the last pass has ended, so that a claim never has two writers.
    pub(crate) async fn stop(self) {
        drop(self.stop);
        if let Err(error) = self.task.await {
            tracing::error!(%error, "a claim controller had panicked");
        }
    }
}

impl Controller {
    async fn run(self: Arc<Self>, stop: CancellationToken) {
        let _subscription = self.claims.subscribe({
            let queue = self.queue.clone();
            // Every write to a claim has its version as a precondition, so an echo holds nothing new.
            move |change| {
                if !change.is_echo {
                    queue.add(change.key.clone());
                }
            }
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
