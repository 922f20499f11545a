//! The controller of `Provider` objects: it installs programs, keeps their kinds' CRDs, and runs the kit for each.

mod crds;
mod follower;
mod group;
mod key;
mod pass;
mod upgrade;

use std::{collections::HashMap, sync::Arc};

use corbel_api::{ObjectKey, TypeRef};
use corbel_provider::{Options, synced_cache};
use corbel_runtime::{Cache, Error, Queue, Runtime};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use self::{crds::Crds, group::Group};
pub(crate) use self::{group::crds_of, key::key_secret};
use crate::api::Provider;

const CONCURRENCY: usize = 4;

struct Manager {
    runtime: Runtime,
    options: Options,
    /// Corbel's own, where the key is kept.
    namespace: String,
    providers: Cache,
    /// Watched only once there is a Provider.
    crds: OnceCell<Crds>,
    queue: Queue,
    /// What runs for each Provider.
    groups: Mutex<HashMap<ObjectKey, Arc<tokio::sync::Mutex<Option<Group>>>>>,
}

impl Manager {
    async fn crds(&self) -> Result<&Crds, Error> {
        self.crds.get_or_try_init(|| Crds::watch(&self.runtime, self.queue.clone())).await
    }
}

/// Serves every `Provider` until [`Options::stop`], and then lets their changes wind up.
pub async fn run(runtime: Runtime, options: Options, namespace: String) {
    let (stop, kind) = (options.stop.clone(), TypeRef::of::<Provider>());
    let Some(providers) = stop.run_until_cancelled(synced_cache(&runtime, &kind, None)).await else { return };
    let (queue, crds, groups) = (Queue::of(&kind), OnceCell::new(), Mutex::default());
    let manager = Arc::new(Manager { runtime, options, namespace, providers, crds, queue, groups });
    let _providers = manager.queue.follow(&manager.providers);
    manager.queue.run(CONCURRENCY, &stop, |key| pass::run(manager.clone(), key)).await;

    let groups = std::mem::take(&mut *manager.groups.lock());
    for group in groups.into_values() {
        Group::end(&mut *group.lock().await).await;
    }
}
