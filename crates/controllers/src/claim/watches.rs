//! The watches on a controller's children, and the way from a changed child to its claim.

use std::{collections::HashMap, sync::Arc};

use corbel_api::{GroupKind, ObjectKey, TypeRef, keys, naming::ClaimRef};
use corbel_runtime::{Cache, Change, Error, Queue, Runtime, Subscription};
use parking_lot::Mutex;

pub(super) struct ChildWatches {
    runtime: Runtime,
    router: Arc<Router>,
    watches: Mutex<HashMap<TypeRef, (Cache, Subscription)>>,
}

struct Router {
    kind: GroupKind,
    queue: Queue,
    /// Claims by the value of their children's label, which spares decoding each changed child.
    claims: Mutex<HashMap<String, ObjectKey>>,
}

impl ChildWatches {
    pub(super) fn new(runtime: Runtime, kind: GroupKind, queue: Queue) -> Self {
        Self { runtime, router: Arc::new(Router { kind, queue, claims: Mutex::default() }), watches: Mutex::default() }
    }

    /// The synced cache of all marked objects of a kind, which every claim controller shares.
    pub(super) async fn cache(&self, kind: &TypeRef) -> Result<Cache, Error> {
        let known = self.watches.lock().get(kind).map(|(cache, _)| cache.clone());
        let cache = match known {
            Some(cache) => cache,
            None => {
                let cache = self.runtime.cache(kind, Some(keys::CLAIM_ID)).await?;
                let mut watches = self.watches.lock();
                let (cache, _) = watches.entry(kind.clone()).or_insert_with(|| {
                    let router = self.router.clone();
                    let subscription = cache.subscribe(move |change| router.route(change));
                    (cache, subscription)
                });
                cache.clone()
            }
        };
        cache.synced().await.map(|()| cache)
    }

    pub(super) fn caches(&self) -> Vec<Cache> {
        self.watches.lock().values().map(|(cache, _)| cache.clone()).collect()
    }

    pub(super) fn expect(&self, id: &str, claim: &ObjectKey) {
        self.router.claims.lock().insert(id.to_owned(), claim.clone());
    }

    pub(super) fn forget(&self, id: &str) {
        self.router.claims.lock().remove(id);
    }
}

impl Router {
    fn route(&self, change: &Change<'_>) {
        // A pass plans again after its writes, so it has seen what they return.
        if change.is_echo {
            return;
        }
        let known = change.mark.and_then(|id| self.claims.lock().get(id).cloned());
        let annotated = || {
            let claim = ClaimRef::parse(change.object().annotation(keys::CLAIM)?)?;
            (claim.kind == self.kind).then_some(claim.key)
        };
        if let Some(key) = known.or_else(annotated) {
            self.queue.add(key);
        }
    }
}
