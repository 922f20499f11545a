//! What every Corbel controller shares: caches, a queue, a writer, events, leases and metrics.
//!
//! A controller takes a [`Cache`] for each kind that it owns, turns the cache's changes into keys on a [`Queue`], and
//! writes through the cache, so that its next pass sees its own writes. Objects that belong to others are read with
//! [`Runtime::read`], which wakes the reader when they change.

mod api;
mod cache;
mod direct;
mod echo;
mod election;
mod error;
mod events;
mod fence;
mod filter;
mod kinds;
mod lease;
mod listener;
pub mod metrics;
mod pace;
mod queue;
mod references;
mod shard;
mod store;
mod text;
mod transport;
mod watch;
mod writer;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use corbel_api::{GroupKind, Object, Query, TypeRef, keys};
use parking_lot::Mutex;

pub use api::Api;
pub use cache::{Cache, Change, Position, Subscription};
pub use election::Election;
pub use error::{Error, with_causes};
pub use events::Severity;
use filter::Filter;
pub use lease::Lease;
pub use listener::listen;
pub use queue::{Next, Queue, Waker, step_aside};
pub use shard::{Placement, Shard};
use text::Text;
use transport::Transport;

/// The `tracing` target of the spans that make up traces. They cost nothing unless a subscriber asks for it.
pub const SPANS: &str = "spans";

/// Longer than the pause between two looks of a controller that waits for a kind's claims.
const SURVEY_LIFETIME: Duration = Duration::from_secs(45);

/// How a process differs from one that does everything, in its own name.
#[derive(Default)]
pub struct Options {
    /// Its share of the claims.
    pub shard: Option<Shard>,
    /// The ServiceAccount, in each claim's namespace, as which children are written.
    pub impersonate: Option<String>,
}

/// One process's connection to a cluster. Clones share everything.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

type CacheKey = (TypeRef, Filter);

struct Shared {
    transport: Transport,
    installation_id: String,
    options: Options,
    kinds: kinds::Kinds,
    caches: Mutex<HashMap<CacheKey, Weak<cache::Shared>>>,
    references: references::References,
    /// The caches whose objects the metrics count by state.
    counted: Mutex<HashMap<GroupKind, (metrics::Role, Weak<cache::Shared>)>>,
}

impl Runtime {
    /// Nothing is requested until a kind is first used.
    ///
    /// The runtime retries what an overloaded server refuses, and slows down if `client` lets it see those refusals: turn
    /// off [`kube::Config::default_retry`].
    pub fn new(client: kube::Client, installation_id: impl Into<String>) -> Self {
        Self::with_options(client, installation_id, Options::default())
    }

    /// As [`Runtime::new`], for a shard or with impersonation.
    pub fn with_options(client: kube::Client, installation_id: impl Into<String>, options: Options) -> Self {
        Self(Arc::new(Shared {
            transport: Transport::new(client),
            installation_id: installation_id.into(),
            options,
            counted: Mutex::default(),
            kinds: kinds::Kinds::default(),
            caches: Mutex::default(),
            references: references::References::default(),
        }))
    }

    /// Names this installation in derived names and cloud tags.
    pub fn installation_id(&self) -> &str {
        &self.0.installation_id
    }

    /// This process's share of the claims, unless it has them all whatever their labels say.
    pub fn shard(&self) -> Option<&Shard> {
        self.0.options.shard.as_ref()
    }

    /// Whether this is a shard with a name. What must be done once for the cluster is left to the default one.
    pub fn is_named_shard(&self) -> bool {
        self.shard().is_some_and(|shard| shard.name().is_some())
    }

    /// The user as whom the children of a claim in `namespace` are written, if that is not Corbel.
    pub fn author_in(&self, namespace: &str) -> Option<String> {
        self.0.options.impersonate.as_ref().map(|account| format!("system:serviceaccount:{namespace}:{account}"))
    }

    /// Uncached requests for one kind.
    pub async fn api(&self, type_ref: &TypeRef) -> Result<Api, Error> {
        self.0.kinds.resolve(&self.0.transport, type_ref).await
    }

    /// The version at which a kind is served that is no longer served at this one, if there is any.
    pub async fn successor(&self, retired: &TypeRef) -> Result<Option<TypeRef>, Error> {
        if retired.group().is_empty() {
            return Ok(None);
        }
        self.0.kinds.successor(&self.0.transport, retired).await
    }

    /// The kinds that discovery has shown in one API version, once any of them has been asked for.
    pub fn kinds_in(&self, api_version: &str) -> Vec<TypeRef> {
        self.0.kinds.known_in(api_version)
    }

    /// Forgets what discovery said about a kind, after its CRD has changed.
    pub fn forget_kind(&self, type_ref: &TypeRef) {
        self.0.kinds.forget(type_ref);
        self.0.caches.lock().retain(|(cached, _), _| cached != type_ref);
    }

    /// The shared cache of a kind: of all its objects, or of those that have the label `mark`.
    ///
    /// The watch runs while any clone of the cache lives. Await [`Cache::synced`] before reading. A shard's cache of
    /// claims' children has only those of its own claims, and labels the ones that it writes.
    pub async fn cache(&self, type_ref: &TypeRef, mark: Option<&'static str>) -> Result<Cache, Error> {
        let share = self.share(keys::SHARD).filter(|_| mark == Some(keys::CLAIM_ID));
        self.filtered(type_ref, Filter { mark, share, namespace: None }).await
    }

    /// As [`Runtime::cache`], of one namespace or of all, for a reader that is no shard.
    pub async fn cache_in(
        &self,
        type_ref: &TypeRef,
        namespace: Option<&str>,
        mark: Option<&'static str>,
    ) -> Result<Cache, Error> {
        self.filtered(type_ref, Filter { mark, share: None, namespace: namespace.map(str::to_owned) }).await
    }

    /// The user that the API server takes this process for.
    pub async fn user(&self) -> Result<String, Error> {
        self.0.transport.user().await
    }

    /// The cache of the claims, or managed resources, of a kind that this process serves.
    pub async fn own_share(&self, type_ref: &TypeRef) -> Result<Cache, Error> {
        self.filtered(type_ref, Filter { share: self.share(keys::ACTIVE_SHARD), ..Filter::default() }).await
    }

    /// The cache of every shard's claims of a kind. A shard keeps it only while it is asked for again and again.
    pub async fn all_claims(&self, type_ref: &TypeRef) -> Result<Cache, Error> {
        let cache = self.filtered(type_ref, Filter::default()).await?;
        if self.shard().is_some() {
            let kept = cache.clone();
            tokio::spawn(async move {
                tokio::time::sleep(SURVEY_LIFETIME).await;
                drop(kept);
            });
        }
        Ok(cache)
    }

    fn share(&self, label: &'static str) -> Option<(&'static str, Option<String>)> {
        self.shard().map(|shard| (label, shard.name().map(str::to_owned)))
    }

    async fn filtered(&self, type_ref: &TypeRef, filter: Filter) -> Result<Cache, Error> {
        let api = self.api(type_ref).await?;
        let mut caches = self.0.caches.lock();
        let slot = caches.entry((type_ref.clone(), filter.clone())).or_default();
        Ok(slot.upgrade().map(Cache::from).unwrap_or_else(|| {
            let cache = Cache::start(api, filter);
            *slot = Arc::downgrade(&cache.0);
            cache
        }))
    }

    /// Objects that belong to others, sorted by name. `waker` is woken once when the answer changes.
    ///
    /// Only answers that were asked for are kept, so memory does not grow with the rest of the kind.
    pub async fn read(&self, query: &Query, waker: &Waker) -> Result<Vec<Object>, Error> {
        let api = self.api(&query.type_ref).await?;
        self.0.references.read(&api, query, waker).await
    }

    /// Drops the answers that only `waker` asked for. Call it when its object is gone.
    pub fn forget_reads(&self, waker: &Waker) {
        self.0.references.forget(waker);
    }

    /// Has the metrics count a cache's objects by state, for as long as the cache lives.
    pub fn count(&self, role: metrics::Role, cache: &Cache) {
        let kind = cache.api().type_ref();
        role.announce(kind);
        self.0.counted.lock().insert(kind.group_kind(), (role, Arc::downgrade(&cache.0)));
    }

    /// All metrics, in the OpenMetrics text format. This reads every counted object, so it blocks for a while.
    pub fn metrics(&self) -> String {
        let (census, now) = (metrics::Census::new(), jiff::Timestamp::now());
        let live = |shared: &Weak<cache::Shared>| shared.upgrade().map(Cache::from);
        let counted: Vec<_> =
            self.0.counted.lock().values().filter_map(|(role, one)| Some((*role, live(one)?))).collect();
        for (role, cache) in counted {
            census.count(role, cache.api().type_ref(), cache.texts().iter().map(Text::unpack), now);
        }
        let caches: Vec<Cache> = self.0.caches.lock().values().filter_map(live).collect();
        let sizes = caches.iter().map(|cache| (cache.api().type_ref().clone(), cache.texts().len()));
        sizes.chain(self.0.references.sizes()).for_each(|(kind, size)| census.count_cached(&kind, size));
        metrics::encode(&census.registry)
    }

    /// Records an event on `object`. Call it on transitions only; a failure is logged and otherwise ignored.
    pub async fn event(&self, object: &Object, severity: Severity, reason: &str, note: &str) {
        events::publish(&self.0.transport, object, severity, reason, note).await;
    }
}
