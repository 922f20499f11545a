//! The controller of one XRD's composites and claims.

mod gather;
mod pass;
mod record;
mod routes;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_crossplane::{Definition, keys};
use corbel_plan::Address;
use corbel_runtime::{Cache, Error, Position, Queue, Runtime};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::Platform;
use crate::{
    crd_type, crds, queues,
    reconciler::{CONCURRENCY, ChildWatches, Servers, read_live},
};
use routes::Bindings;

/// Versions start over when a cluster is restored from a backup, which takes longer than this.
const CRD_READ_LIFETIME: Duration = Duration::from_secs(5);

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
    crd: Mutex<Option<CrdRead>>,
}

/// The latest fresh read of a side's CRD.
struct CrdRead {
    /// How far the side's cache had come before it.
    after: Position,
    at: Instant,
    crd: Option<Object>,
}

pub(super) struct Controller {
    platform: Arc<Platform>,
    served: Served,
    composites: Arc<Side>,
    claims: Option<Arc<Side>>,
    bindings: Bindings,
}

/// Makes sure that a controller for this very XRD and these very CRDs runs.
pub(super) async fn serve(
    platform: &Arc<Platform>,
    servers: &Servers<Controller>,
    name: &str,
    served: Served,
) -> Result<(), Error> {
    if servers.get(name).is_none_or(|running| running.served.versions() != served.versions()) {
        servers.stop(name).await;
        let controller = Controller::new(platform.clone(), served).await?;
        servers.start(name, controller, Controller::run);
    }
    Ok(())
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
        Ok(Arc::new(Self {
            role,
            cache,
            queue,
            children,
            crd_name: crd.name().to_owned(),
            schema,
            crd: Mutex::default(),
        }))
    }

    /// The CRD as it was at some time after `object` was written. One read serves all the objects that were waiting.
    async fn crd_after(&self, runtime: &Runtime, object: &Object) -> Result<(Address, Option<Object>), Error> {
        let address = Address { type_ref: crd_type(), key: ObjectKey::new(None, &self.crd_name) };
        let mut latest = self.crd.lock().await;
        if let Some(read) = latest.as_ref().filter(|it| it.after.covers(object) && it.at.elapsed() < CRD_READ_LIFETIME)
        {
            return Ok((address, read.crd.clone()));
        }
        let (after, at) = (self.cache.position(), Instant::now());
        let crd = read_live(runtime, &address).await?;
        *latest = Some(CrdRead { after, at, crd: crd.clone() });
        Ok((address, crd))
    }
}

impl Controller {
    async fn new(platform: Arc<Platform>, served: Served) -> Result<Self, Error> {
        let definition = &served.definition;
        let composites =
            Side::open(&platform, Role::Composite, &definition.composite_type, &served.composite_crd).await?;
        let mut claims = None;
        if let Some((kind, crd)) = definition.claim_type.as_ref().zip(served.claim_crd.as_ref()) {
            let side = claims.insert(Side::open(&platform, Role::Claim, kind, crd).await?);
            side.children.include(composites.cache.clone());
        }
        Ok(Self { platform, served, composites, claims, bindings: Bindings::default() })
    }

    fn sides(&self) -> impl Iterator<Item = &Arc<Side>> {
        [&self.composites].into_iter().chain(&self.claims)
    }

    async fn run(self: Arc<Self>, stop: CancellationToken) {
        let _subscriptions = self.subscribe();
        futures::future::join_all(self.sides().map(|side| self.run_side(side, &stop))).await;
    }

    async fn run_side(self: &Arc<Self>, side: &Arc<Side>, stop: &CancellationToken) {
        queues::run(&side.queue, CONCURRENCY, stop, |key, waker| self.clone().reconcile(side.clone(), key, waker))
            .await;
        for key in side.cache.keys() {
            self.platform.runtime.forget_reads(&side.queue.waker(&key));
        }
    }
}
