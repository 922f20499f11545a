//! The package manager. One pass does all that one package needs, so the order of its steps is in one place.
//!
//! Nothing that holds users' objects has an owner reference to a package, since deleting the package in the foreground
//! would take it past any finalizer. An annotation says whose it is.

mod activation;
mod adoption;
mod certificates;
mod contents;
mod install;
mod lock;
mod manifests;
mod pass;
mod removal;
mod revisions;
mod roles;
mod runtime;
mod source;
mod standard_roles;
mod store;
mod tofu;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
    time::Duration,
};

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_crossplane::keys::{PACKAGE, PACKAGES};
use corbel_runtime::{Cache, Error, Next, Queue, Runtime, Subscription, Waker};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    adoption::is_adopted,
    certificates::{AUTHORITY, CLIENT, CROSSPLANES_AUTHORITY},
    pass::FINALIZER,
    revisions::{DEPENDENCIES, ESTABLISHED, is_active},
    source::{ImageConfigs, PULLING_ACCOUNT},
    standard_roles::IS_STANDARD,
};
use crate::kind::{Kind, Part};

const AT_ONCE: usize = 4;
/// Core installs the CRDs, and may start later.
const UNTIL_SERVED: Duration = Duration::from_secs(1);

/// How the package manager runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where packages' pods, certificates and pull secrets are.
    pub namespace: String,
    /// How long a pod's certificate is valid.
    pub certificate_lifetime: Duration,
    /// What may be done to an installed package that another needs at a different version.
    pub dependency_changes: DependencyChanges,
    /// The patterns of the activation policy that a new cluster gets. Without any, it gets none.
    pub default_activations: Vec<String>,
}

/// Which installed packages are moved to the version that another depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependencyChanges {
    /// Those that Corbel has installed as dependencies are upgraded. Git may well be the source of any other.
    Own,
    /// Any is upgraded.
    Upgrades,
    /// Any is upgraded or downgraded.
    All,
}

/// A package's kind and name, written `KIND/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct PackageId {
    kind: Kind,
    name: String,
}

impl fmt::Display for PackageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Why a package is not as its spec says.
#[derive(Clone, Debug)]
enum Trouble {
    /// A watch will announce its end.
    Waits(String),
    /// Nothing will, so it is tried again after a while.
    Lasts(String),
    Cluster(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Cluster(error)
    }
}

impl From<crate::Error> for Trouble {
    fn from(error: crate::Error) -> Self {
        Self::Lasts(error.to_string())
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waits(message) | Self::Lasts(message) => f.write_str(message),
            Self::Cluster(error) => error.fmt(f),
        }
    }
}

struct Manager {
    runtime: Runtime,
    options: Options,
    packages: BTreeMap<Kind, Cache>,
    revisions: BTreeMap<Kind, Cache>,
    parts: BTreeMap<Part, Cache>,
    locks: Cache,
    image_configs: Cache,
    runtime_configs: Cache,
    /// The latest pull of each package that is not installed yet.
    pulls: Mutex<HashMap<PackageId, source::Pull>>,
}

/// Serves packages until `stop`.
pub async fn run(runtime: Runtime, options: Options, stop: CancellationToken) {
    let Some(manager) = stop.run_until_cancelled(Manager::connect(runtime, options)).await else { return };
    let manager = Arc::new(manager);
    let packages = futures::future::join_all(Kind::ALL.map(|kind| manager.serve_packages(kind, &stop)));
    tokio::join!(packages, lock::run(&manager, &stop), activation::run(&manager, &stop), roles::run(&manager, &stop));
}

impl Manager {
    async fn connect(runtime: Runtime, options: Options) -> Self {
        let (mut packages, mut revisions, mut parts) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for kind in Kind::ALL {
            packages.insert(kind, synced(&runtime, &kind.type_ref(), None).await);
            revisions.insert(kind, synced(&runtime, &kind.revision_type(), Some(PACKAGE)).await);
        }
        for part in Part::ALL {
            parts.insert(part, synced(&runtime, &part.type_ref(), None).await);
        }
        let beta = |kind: &str| TypeRef::new(format!("{PACKAGES}/v1beta1"), kind);
        let manager = Self {
            locks: synced(&runtime, &beta("Lock"), None).await,
            image_configs: synced(&runtime, &beta("ImageConfig"), None).await,
            runtime_configs: synced(&runtime, &beta("DeploymentRuntimeConfig"), None).await,
            pulls: Mutex::default(),
            runtime,
            options,
            packages,
            revisions,
            parts,
        };
        // The first provider would make the cluster look used.
        while let Err(error) = manager.create_default_policy().await {
            tracing::warn!(%error, "cannot create the default activation policy");
            tokio::time::sleep(UNTIL_SERVED).await;
        }
        manager
    }

    async fn serve_packages(self: &Arc<Self>, kind: Kind, stop: &CancellationToken) {
        let (queue, packages) = (Queue::of(&kind.type_ref()), &self.packages[&kind]);
        let mut subscriptions = vec![queue.follow(packages)];
        let own = queue.clone();
        subscriptions.push(self.revisions[&kind].subscribe(move |change| {
            change.mark.into_iter().for_each(|package| own.add(cluster_wide(package)));
        }));
        // Packages are few, and a pass that has nothing to do sends no request.
        let shared = self.revisions.values().chain(self.packages.values());
        let shared = shared.chain([&self.image_configs, &self.runtime_configs, &self.parts[&Part::Mrd]]);
        subscriptions.extend(shared.map(|cache| wake_all(&queue, packages, cache, |_| true)));
        for cache in self.parts.values() {
            let own = cache.clone();
            subscriptions.push(wake_all(&queue, packages, cache, move |key| !own.contains(key)));
        }
        self.work(&queue, stop, move |manager, key, waker| async move {
            pass::run(&manager, PackageId { kind, name: key.name }, &waker).await
        })
        .await;
    }

    /// Runs passes until `stop`. One that fails is tried again.
    async fn work<F>(
        self: &Arc<Self>,
        queue: &Queue,
        stop: &CancellationToken,
        pass: impl Fn(Arc<Self>, ObjectKey, Waker) -> F,
    ) where
        F: Future<Output = Result<Next, Error>> + Send + 'static,
    {
        let retried = |key: ObjectKey| {
            let pass = pass(self.clone(), key.clone(), queue.waker(&key));
            async move {
                match pass.await {
                    Ok(next) => return next,
                    Err(error @ (Error::Conflict(_) | Error::NotFound(_))) => {
                        tracing::debug!(%key, %error, "pass saw stale state")
                    }
                    Err(error) => tracing::warn!(object = %key, %error, "pass failed"),
                }
                Next::Backoff
            }
        };
        queue.run(AT_ONCE, stop, retried).await;
    }

    fn part(&self, part: Part, name: &str) -> Option<Object> {
        self.parts[&part].get(&cluster_wide(name))
    }
}

fn cluster_wide(name: &str) -> ObjectKey {
    ObjectKey::new(None, name)
}

/// Queues every object of `all` when one of `changing` changes in a way that `counts`.
fn wake_all(
    queue: &Queue,
    all: &Cache,
    changing: &Cache,
    counts: impl Fn(&ObjectKey) -> bool + Send + Sync + 'static,
) -> Subscription {
    let (queue, all) = (queue.clone(), all.clone());
    changing.subscribe(move |change| {
        if counts(change.key) {
            all.keys().into_iter().for_each(|key| queue.add(key));
        }
    })
}

async fn synced(runtime: &Runtime, kind: &TypeRef, mark: Option<&'static str>) -> Cache {
    let mut complaint = None;
    loop {
        let attempt = async {
            let cache = runtime.cache(kind, mark).await?;
            cache.synced().await.map(|()| cache)
        };
        match attempt.await {
            Ok(cache) => return cache,
            Err(error) if complaint.replace(error.clone()).as_ref() == Some(&error) => {}
            Err(error @ Error::NotServed(_)) => tracing::info!(%error, "the package manager waits for `--crossplane`"),
            Err(error) => tracing::warn!(%error, "the package manager waits"),
        }
        tokio::time::sleep(UNTIL_SERVED).await;
    }
}
