//! The watches on a controller's children.

use std::{collections::HashMap, sync::Arc};

use corbel_api::TypeRef;
use corbel_runtime::{Cache, Change, Error, Runtime, Subscription};
use parking_lot::Mutex;

use super::pace::Pace;

pub(crate) struct ChildWatches {
    runtime: Runtime,
    /// The label that every child has.
    pub(super) mark: &'static str,
    pub(super) pace: Pace,
    route: Arc<dyn Fn(&Change<'_>) + Send + Sync>,
    watches: Mutex<HashMap<TypeRef, (Cache, Subscription)>>,
}

impl ChildWatches {
    /// `route` queues the owner of a changed child.
    pub(crate) fn new(
        runtime: Runtime,
        mark: &'static str,
        route: impl Fn(&Change<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self { runtime, mark, pace: Pace::default(), route: Arc::new(route), watches: Mutex::default() }
    }

    /// The synced cache of all marked objects of a kind, which every controller with this mark shares.
    pub(crate) async fn cache(&self, kind: &TypeRef) -> Result<Cache, Error> {
        let known = self.watches.lock().get(kind).map(|(cache, _)| cache.clone());
        let cache = match known {
            Some(cache) => cache,
            None => self.include(self.runtime.cache(kind, Some(self.mark)).await?),
        };
        cache.synced().await.map(|()| cache)
    }

    /// Uses this cache for its kind, unless there is one already.
    pub(crate) fn include(&self, cache: Cache) -> Cache {
        let mut watches = self.watches.lock();
        let (cache, _) = watches.entry(cache.api().type_ref().clone()).or_insert_with(|| {
            let route = self.route.clone();
            // A pass plans again after its writes, so it has seen what they return.
            let subscription = cache.subscribe_to_news(move |change| route(change));
            (cache, subscription)
        });
        cache.clone()
    }

    pub(crate) fn caches(&self) -> Vec<Cache> {
        self.watches.lock().values().map(|(cache, _)| cache.clone()).collect()
    }
}
