//! Runs the kinds of one provider.

use std::{collections::HashMap, sync::Arc, time::Duration};

use corbel_api::{ObjectKey, TypeRef, naming::ClaimRef};
use corbel_runtime::{Cache, Next, Queue, Runtime, metrics::Role};
use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    FINALIZER, Kind, Provider, expiry,
    pass::{self, Memory},
    secrets, type_ref,
    usage::Usage,
};

/// Passes at a time for each kind. They mostly wait for the external system.
const CONCURRENCY: usize = 16;
const START_RETRY: Duration = Duration::from_secs(2);

/// How a provider's controllers run.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether resources that another cluster holds become this one's.
    pub take_over: bool,
    /// How often a settled resource is looked at.
    pub poll_interval: Duration,
    /// Ends the run, once the passes under way have finished.
    pub stop: CancellationToken,
}

/// What the kinds of one provider share.
pub(crate) struct Shared<P> {
    pub(crate) provider: P,
    pub(crate) runtime: Runtime,
    pub(crate) options: Options,
    /// This cluster, in marks.
    pub(crate) holder: String,
    pub(crate) secrets: Cache,
    pub(crate) usage: Usage<P>,
}

type Start<P> = fn(Arc<Shared<P>>) -> BoxFuture<'static, ()>;

/// The controllers of one provider.
pub struct Controllers<P> {
    provider: P,
    kinds: Vec<(TypeRef, Start<P>)>,
}

impl<P: Provider> Controllers<P> {
    /// No kinds yet.
    pub fn new(provider: P) -> Self {
        Self { provider, kinds: Vec::new() }
    }

    /// Adds a kind.
    #[must_use]
    pub fn kind<K: Kind<Provider = P>>(mut self) -> Self {
        self.kinds.push((type_ref::<P>(K::KIND), |shared| Controller::<K>::run(shared).boxed()));
        self
    }

    /// Runs until [`Options::stop`]. A kind whose CRD is missing starts when that is installed.
    pub async fn run(self, runtime: Runtime, options: Options) {
        let (kinds, starts): (Vec<_>, Vec<_>) = self.kinds.into_iter().unzip();
        let stop = options.stop.clone();
        let shared = async {
            let usage = Usage::start(&runtime, kinds).await;
            let secrets = synced_cache(&runtime, &TypeRef::secret(), Some(secrets::OWNER_ID)).await;
            let holder = cluster_id(&runtime).await;
            Arc::new(Shared { provider: self.provider, runtime, options, holder, secrets, usage })
        };
        let Some(shared) = stop.run_until_cancelled(shared).await else { return };
        let controllers = futures::future::join_all(starts.into_iter().map(|start| start(shared.clone())));
        tokio::join!(controllers, stop.run_until_cancelled(shared.usage.sweep_on_change()));
    }
}

/// The controller of one kind.
pub(crate) struct Controller<K: Kind> {
    pub(crate) shared: Arc<Shared<K::Provider>>,
    pub(crate) objects: Cache,
    pub(crate) queue: Queue,
    memories: Mutex<HashMap<ObjectKey, Memory>>,
}

impl<K: Kind> Controller<K> {
    async fn run(shared: Arc<Shared<K::Provider>>) {
        let (kind, stop) = (type_ref::<K::Provider>(K::KIND), shared.options.stop.clone());
        let Some(objects) = stop.run_until_cancelled(synced_cache(&shared.runtime, &kind, None)).await else { return };
        shared.runtime.count(Role::Managed, &objects);
        let controller = Arc::new(Self { shared, objects, queue: Queue::of(&kind), memories: Mutex::default() });

        let (queue, usage_changed) = (controller.queue.clone(), controller.shared.usage.changed.clone());
        let _objects = controller.objects.subscribe(move |change| {
            if !change.is_echo {
                queue.add(change.key.clone());
                usage_changed.notify_one();
            }
        });
        let (queue, kind) = (controller.queue.clone(), kind.group_kind());
        let _secrets = controller.shared.secrets.subscribe(move |change| {
            let owner = || ClaimRef::parse(change.object().annotation(secrets::OWNER)?);
            if let Some(owner) = (!change.is_echo).then(owner).flatten().filter(|owner| owner.kind == kind) {
                queue.add(owner.key);
            }
        });
        let passes = controller.queue.run(CONCURRENCY, &stop, |key| controller.clone().reconcile(key));
        tokio::join!(passes, expiry::run(controller.clone()));
    }

    async fn reconcile(self: Arc<Self>, key: ObjectKey) -> Next {
        let object = self.objects.get(&key).filter(|object| !object.is_deleting() || object.has_finalizer(FINALIZER));
        let Some(object) = object else {
            self.memories.lock().remove(&key);
            self.shared.runtime.forget_reads(&self.queue.waker(&key));
            return Next::Idle;
        };
        let memory = self.memories.lock().get(&key).filter(|memory| memory.uid == object.uid()).cloned();
        let mut memory = memory.unwrap_or_else(|| Memory::of(&object));
        let next = pass::run(&self, object, &mut memory).await;
        self.memories.lock().insert(key, memory);
        next
    }
}

/// Waits until the kind is served and listed.
pub(crate) async fn synced_cache(runtime: &Runtime, kind: &TypeRef, mark: Option<&'static str>) -> Cache {
    patiently(|| async {
        let cache = runtime.cache(kind, mark).await?;
        cache.synced().await.map(|()| cache)
    })
    .await
}

/// The UID of `kube-system` lasts as long as its cluster, and a restored cluster has another.
async fn cluster_id(runtime: &Runtime) -> String {
    patiently(|| async {
        let namespaces = runtime.api(&TypeRef::new("v1", "Namespace")).await?;
        let system = namespaces.get(&ObjectKey::new(None, "kube-system")).await?;
        let missing = || corbel_runtime::Error::NotFound("the namespace kube-system does not exist".to_owned());
        Ok(system.ok_or_else(missing)?.uid().to_owned())
    })
    .await
}

async fn patiently<T, F: Future<Output = Result<T, corbel_runtime::Error>>>(attempt: impl Fn() -> F) -> T {
    let mut reported = None;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) if reported.as_ref() == Some(&error) => {}
            Err(error) => {
                tracing::warn!(%error, "a provider's controller cannot start yet");
                reported = Some(error);
            }
        }
        tokio::time::sleep(START_RETRY).await;
    }
}
