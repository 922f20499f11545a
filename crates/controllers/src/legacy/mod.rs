//! Legacy mode: Crossplane's own kinds, served so that either engine can take the objects over from the other.
//!
//! Finalizers, labels, owner references and field managers are therefore Crossplane's, and the inventory is a
//! composite's `resourceRefs`. `composite` runs the planner's plans on the shared reconciler.

mod composite;
mod definition;
mod kinds;
mod lease;
mod revisions;
mod selection;
mod standby;
mod usage;

use std::sync::Arc;

use corbel_runtime::{Cache, Runtime};
use tokio_util::sync::CancellationToken;

pub use lease::CrossplanesLease;
pub use standby::while_crossplane_is_away;
pub(crate) use usage::note_deletion;

use crate::{Webhook, reconciler::Functions};
use revisions::Revisions;

/// Why legacy mode does not run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Two engines must never serve the same objects.
    #[error(
        "Crossplane is running: {holder} holds the lease {lease}; stop Crossplane's core, or leave out --crossplane"
    )]
    CrossplaneIsRunning {
        /// The lease's namespace and name.
        lease: String,
        /// Its holder.
        holder: String,
    },
    /// The API server refused, or is away.
    #[error("cannot serve Crossplane's kinds: {0}")]
    Cluster(#[from] corbel_runtime::Error),
}

/// Serves Crossplane's kinds until `stop`, or until Crossplane takes its lease.
///
/// Without a webhook, a Usage replays only the garbage collector's deletions.
pub async fn run(
    runtime: Runtime,
    lease: CrossplanesLease,
    functions: corbel_functions::Client,
    webhook: Option<Webhook>,
    stop: CancellationToken,
) -> Result<(), Error> {
    lease.ensure_free().await?;
    let stop = stop.child_token();
    let serve = async {
        let _end_watch = stop.clone().drop_guard();
        let connect = Platform::connect(runtime, functions);
        let Some(platform) = stop.run_until_cancelled(connect).await else { return Ok(()) };
        let platform = Arc::new(platform?);
        tokio::join!(
            definition::run(platform.clone(), &stop),
            revisions::run(platform.clone(), &stop),
            usage::run(platform, webhook, &stop)
        );
        Ok(())
    };
    let give_way = async {
        let _end_serving = stop.clone().drop_guard();
        stop.run_until_cancelled(lease.taken()).await.map_or(Ok(()), Err)
    };
    let (served, gave_way) = tokio::join!(serve, give_way);
    gave_way.and(served)
}

/// What the platform team has installed, which every controller reads.
struct Platform {
    runtime: Runtime,
    functions: Functions,
    profiles: crate::profiles::KindProfiles,
    definitions: Cache,
    compositions: Cache,
    revisions: Revisions,
    /// One for each kind of Usage.
    usages: Vec<Cache>,
    /// For writing CRDs. It shows none of them: a provider may have a thousand, and ours carry no label.
    crds: Cache,
}

impl Platform {
    async fn connect(runtime: Runtime, functions: corbel_functions::Client) -> Result<Self, corbel_runtime::Error> {
        let crds = crate::synced_cache(&runtime, crate::crd_type(), Some(corbel_api::keys::DEFINITION)).await?;
        kinds::install(&crds).await?;
        let mut usages = Vec::new();
        for kind in [kinds::USAGE, kinds::NAMESPACED_USAGE, kinds::CLUSTER_USAGE] {
            usages.push(kind.cache(&runtime).await?);
        }
        Ok(Self {
            functions: Functions::new(functions),
            profiles: crate::profiles::KindProfiles::connect(&runtime).await?,
            definitions: kinds::DEFINITION.cache(&runtime).await?,
            compositions: kinds::COMPOSITION.cache(&runtime).await?,
            revisions: Revisions::new(kinds::REVISION.cache(&runtime).await?),
            usages,
            crds,
            runtime,
        })
    }
}
