//! The definition, composition and claim controllers. They gather, call the planner, and carry its plans out.

mod catalog;
mod claim;
mod composition;
mod crds;
mod definition;
mod derived;
mod edits;
pub mod legacy;
mod origin;
mod profiles;
mod queues;
mod reconciler;
mod records;
mod retention;
mod revisions;
mod rollout;
mod shard;
mod status;
mod webhook;

use std::{sync::Arc, time::Duration};

use corbel_api::{ClaimDefinition, Composition, CompositionRevision, ObjectKey, RetainedClaim, TypeRef, keys};
use corbel_functions::Client;
use corbel_runtime::{Api, Cache, Error, Runtime, metrics::Role};
use tokio_util::sync::CancellationToken;

use profiles::KindProfiles;
use reconciler::Functions;
use records::Records;
use revisions::Revisions;
pub use webhook::{Webhook, WebhookOptions};

/// Runs the controllers until `stop`. It fails at once if Corbel's CRDs are missing or may not be read.
pub async fn run(runtime: Runtime, webhook: Webhook, functions: Client, stop: CancellationToken) -> Result<(), Error> {
    let Some(platform) = stop.run_until_cancelled(Platform::connect(runtime, functions)).await else { return Ok(()) };
    let platform = Arc::new(platform?);
    for cache in [&platform.definitions, &platform.compositions] {
        platform.runtime.count(Role::Platform, cache);
    }
    tokio::join!(
        definition::run(platform.clone(), webhook, &stop),
        composition::run(platform.clone(), &stop),
        catalog::run(platform.clone(), &stop),
        retention::run(platform, &stop)
    );
    Ok(())
}

/// As [`run`], for a named shard: it serves claims and nothing else.
pub async fn run_shard(runtime: Runtime, functions: Client, stop: CancellationToken) -> Result<(), Error> {
    let Some(platform) = stop.run_until_cancelled(Platform::connect(runtime, functions)).await else { return Ok(()) };
    shard::run(Arc::new(platform?), &stop).await;
    Ok(())
}

/// What the platform team has installed, which every controller reads.
struct Platform {
    runtime: Runtime,
    definitions: Cache,
    compositions: Cache,
    revisions: Revisions,
    profiles: KindProfiles,
    records: Records,
    /// The CRDs that definitions have yielded.
    crds: Cache,
    namespaces: Cache,
    started: jiff::Timestamp,
    functions: Functions,
}

impl Platform {
    async fn connect(runtime: Runtime, functions: Client) -> Result<Self, Error> {
        Ok(Self {
            definitions: synced_cache(&runtime, TypeRef::of::<ClaimDefinition>(), None).await?,
            compositions: synced_cache(&runtime, TypeRef::of::<Composition>(), None).await?,
            revisions: Revisions::new(synced_cache(&runtime, TypeRef::of::<CompositionRevision>(), None).await?),
            profiles: KindProfiles::connect(&runtime).await?,
            records: Records::follow(synced_cache(&runtime, TypeRef::of::<RetainedClaim>(), None).await?),
            crds: synced_cache(&runtime, crd_type(), Some(keys::DEFINITION)).await?,
            namespaces: synced_cache(&runtime, TypeRef::new("v1", "Namespace"), None).await?,
            started: jiff::Timestamp::now(),
            functions: Functions::new(functions),
            runtime,
        })
    }

    /// Whether a kind is a kind of claim.
    fn is_defined(&self, api: &Api) -> bool {
        self.definitions.contains(&crd_key(api))
    }
}

fn crd_type() -> TypeRef {
    TypeRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition")
}

/// The key of a kind's CRD, which is also that of its definition.
fn crd_key(api: &Api) -> ObjectKey {
    ObjectKey::new(None, &format!("{}.{}", api.plural(), api.type_ref().group()))
}

async fn synced_cache(runtime: &Runtime, kind: TypeRef, mark: Option<&'static str>) -> Result<Cache, Error> {
    loop {
        let attempt = async {
            let cache = runtime.cache(&kind, mark).await?;
            cache.synced().await.map(|()| cache)
        };
        match attempt.await {
            Err(error @ Error::Unavailable(_)) => tracing::warn!(%error, "waiting for the API server"),
            result => return result,
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}
