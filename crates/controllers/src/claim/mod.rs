//! The controller of one kind of claim.

mod compositions;
mod gather;
mod handover;
mod pass;
mod record;
mod router;

use std::sync::Arc;

use corbel_api::{ClaimDefinitionSpec, DefinitionVersion, Object, ObjectKey, TypeRef, keys};
use corbel_runtime::{
    Cache, Error, Queue, Subscription,
    metrics::{FirstReady, Role},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    Platform,
    crds::stored_type,
    queues,
    reconciler::{CONCURRENCY, ChildWatches, Servers},
    records::spec_of,
};
use compositions::Compositions;
use router::Router;

/// What a controller was started for. It is replaced when any of this changes.
#[derive(PartialEq)]
struct Served {
    kind: TypeRef,
    crd_uid: String,
    definition: ClaimDefinitionSpec,
}

pub(crate) struct Controller {
    platform: Arc<Platform>,
    served: Served,
    /// The schema of the claims' status, for its defaults.
    status_schema: Value,
    claims: Cache,
    queue: Queue,
    compositions: Compositions,
    router: Arc<Router>,
    children: ChildWatches,
    first_ready: FirstReady,
}

/// Makes sure that a controller for this very CRD and spec runs, and that its watch works.
pub(crate) async fn serve(
    platform: &Arc<Platform>,
    servers: &Servers<Controller>,
    crd: &Object,
    spec: ClaimDefinitionSpec,
) -> Result<(), Error> {
    let definition = ClaimDefinitionSpec { versions: DefinitionVersion::all_of(crd), ..spec };
    let served = Served { kind: stored_type(crd), crd_uid: crd.uid().to_owned(), definition };
    if let Some(running) = servers.get(crd.name()).filter(|running| running.served == served) {
        return running.claims.synced().await;
    }
    servers.stop(crd.name()).await;
    let controller = Controller::new(platform.clone(), served).await?;
    servers.start(crd.name(), controller, Controller::run).claims.synced().await
}

impl Controller {
    async fn new(platform: Arc<Platform>, served: Served) -> Result<Self, Error> {
        // An earlier definition of this kind may have had another scope, and its cache is backing off.
        platform.runtime.forget_kind(&served.kind);
        let claims = platform.runtime.own_share(&served.kind).await?;
        platform.runtime.count(Role::Claim, &claims);
        let queue = Queue::of(&served.kind);
        let schema = served.definition.referenceable().map(|version| version.claim_schema()).unwrap_or_default();
        let router = Arc::new(Router::new(served.kind.group_kind(), queue.clone()));
        Ok(Self {
            status_schema: schema["properties"]["status"].clone(),
            compositions: Compositions::follow(&platform, &served.kind, &claims, &queue),
            router: router.clone(),
            children: ChildWatches::new(platform.runtime.clone(), keys::CLAIM_ID, move |change| router.route(change)),
            first_ready: FirstReady::default(),
            platform,
            served,
            claims,
            queue,
        })
    }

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
        queues::run(&self.queue, CONCURRENCY, &stop, |key, _| self.clone().reconcile(key)).await;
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
