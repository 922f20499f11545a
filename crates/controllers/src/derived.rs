//! What is worked out from a cache's objects, and must follow their changes.

use std::sync::Arc;

use corbel_api::ObjectKey;
use corbel_runtime::{Cache, Subscription};
use parking_lot::{Mutex, MutexGuard};

pub(crate) struct Derived<T> {
    state: Arc<Mutex<T>>,
    _subscription: Subscription,
}

impl<T: Default + Send + 'static> Derived<T> {
    /// Calls `update`, under the lock, for each object that is cached now and then for each change.
    pub(crate) fn follow(cache: &Cache, update: impl Fn(&mut T, &Cache, &ObjectKey) + Send + Sync + 'static) -> Self {
        let state = Arc::new(Mutex::new(T::default()));
        let (shared, followed) = (state.clone(), cache.clone());
        let subscription = cache.subscribe(move |change| update(&mut shared.lock(), &followed, change.key));
        Self { state, _subscription: subscription }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock()
    }
}
