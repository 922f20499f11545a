//! Lists that a watch keeps current. Only what has changed is decoded again.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_runtime::{Cache, Runtime, Subscription};
use parking_lot::Mutex;

use crate::Result;

/// A watch ends when others are used and it has not been for this long.
const IDLE_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Listing {
    pub(crate) kind: TypeRef,
    pub(crate) namespace: Option<String>,
    pub(crate) mark: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Mirrors {
    /// Each with the time of its last use.
    all: Mutex<HashMap<Listing, (Instant, Arc<Mirror>)>>,
    changes: Arc<AtomicU64>,
}

struct Mirror {
    cache: Cache,
    shaped: Mutex<BTreeMap<ObjectKey, Object>>,
    changed: Arc<Mutex<HashSet<ObjectKey>>>,
    _subscription: Subscription,
}

impl Mirrors {
    pub(crate) fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    pub(crate) async fn list(
        &self,
        runtime: &Runtime,
        listing: Listing,
        shape: fn(Object) -> Object,
    ) -> Result<Vec<Object>> {
        let cache = runtime.cache_in(&listing.kind, listing.namespace.as_deref(), listing.mark).await?;
        let mirror = {
            let mut all = self.all.lock();
            let (used, mirror) = all.entry(listing).or_insert_with(|| (Instant::now(), Arc::new(self.start(cache))));
            *used = Instant::now();
            mirror.clone()
        };
        mirror.cache.synced().await?;
        self.all.lock().retain(|_, (used, _)| used.elapsed() < IDLE_LIMIT);
        Ok(mirror.objects(shape))
    }

    fn start(&self, cache: Cache) -> Mirror {
        let changed = Arc::<Mutex<HashSet<ObjectKey>>>::default();
        let subscription = cache.subscribe({
            let (changed, changes) = (changed.clone(), self.changes.clone());
            move |change| {
                changed.lock().insert(change.key.clone());
                changes.fetch_add(1, Ordering::Release);
            }
        });
        Mirror { cache, shaped: Mutex::default(), changed, _subscription: subscription }
    }
}

impl Mirror {
    fn objects(&self, shape: fn(Object) -> Object) -> Vec<Object> {
        let mut shaped = self.shaped.lock();
        let changed = std::mem::take(&mut *self.changed.lock());
        // A cache says that it is synced before it has told of each object.
        let unheard_of = shaped.is_empty().then(|| self.cache.keys()).into_iter().flatten();
        for key in HashSet::<ObjectKey>::from_iter(unheard_of.chain(changed)) {
            match self.cache.get(&key) {
                Some(object) => shaped.insert(key, shape(object)),
                None => shaped.remove(&key),
            };
        }
        shaped.values().cloned().collect()
    }
}
