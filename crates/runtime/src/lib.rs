//! What every Corbel controller shares: caches, a queue, a writer and events.
//!
//! A controller takes a [`Cache`] for each kind that it owns, turns the cache's changes into keys on a [`Queue`], and
//! writes through the cache, so that its next pass sees its own writes. Objects that belong to others are read with
//! [`Runtime::read`], which wakes the reader when they change.

mod api;
mod cache;
mod error;
mod events;
mod kinds;
mod queue;
mod references;
mod store;
mod watch;
mod writer;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use corbel_api::{Object, Query, TypeRef};
use parking_lot::Mutex;

pub use api::Api;
pub use cache::{Cache, Change, Subscription};
pub use error::Error;
pub use events::Severity;
pub use queue::{Next, Queue, Waker};

/// One process's connection to a cluster. Clones share everything.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

type CacheKey = (TypeRef, Option<&'static str>);

struct Shared {
    client: kube::Client,
    installation_id: String,
    kinds: kinds::Kinds,
    caches: Mutex<HashMap<CacheKey, Weak<cache::Shared>>>,
    references: references::References,
}

impl Runtime {
    /// Nothing is requested until a kind is first used.
    pub fn new(client: kube::Client, installation_id: impl Into<String>) -> Self {
        Self(Arc::new(Shared {
            client,
            installation_id: installation_id.into(),
            kinds: kinds::Kinds::default(),
            caches: Mutex::default(),
            references: references::References::default(),
        }))
    }

    /// Names this installation in derived names and cloud tags.
    pub fn installation_id(&self) -> &str {
        &self.0.installation_id
    }

    /// Uncached requests for one kind.
    pub async fn api(&self, type_ref: &TypeRef) -> Result<Api, Error> {
        self.0.kinds.resolve(&self.0.client, type_ref).await
    }

    /// Forgets what discovery said about a kind, after its CRD has changed.
    pub fn forget_kind(&self, type_ref: &TypeRef) {
        self.0.kinds.forget(type_ref);
        self.0.caches.lock().retain(|(cached, _), _| cached != type_ref);
    }

    /// The shared cache of a kind: of all its objects, or of those that have the label `mark`.
    ///
    /// The watch runs while any clone of the cache lives. Await [`Cache::synced`] before reading.
    pub async fn cache(&self, type_ref: &TypeRef, mark: Option<&'static str>) -> Result<Cache, Error> {
        let api = self.api(type_ref).await?;
        let mut caches = self.0.caches.lock();
        let slot = caches.entry((type_ref.clone(), mark)).or_default();
        Ok(slot.upgrade().map(|shared| Cache(shared, None)).unwrap_or_else(|| {
            let cache = Cache::start(api, mark);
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

    /// Records an event on `object`. Call it on transitions only; a failure is logged and otherwise ignored.
    pub async fn event(&self, object: &Object, severity: Severity, reason: &str, note: &str) {
        events::publish(&self.0.client, object, severity, reason, note).await;
    }
}
