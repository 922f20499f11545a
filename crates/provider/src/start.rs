//! What a provider waits for before it starts.

use std::time::Duration;

use corbel_api::{ObjectKey, TypeRef};
use corbel_runtime::{Cache, Error, Runtime};

const START_RETRY: Duration = Duration::from_secs(2);

/// Waits until the kind is served and listed.
pub async fn synced_cache(runtime: &Runtime, kind: &TypeRef, mark: Option<&'static str>) -> Cache {
    patiently(|| async {
        let cache = runtime.cache(kind, mark).await?;
        cache.synced().await.map(|()| cache)
    })
    .await
}

/// Likewise, for the managed resources that this shard serves.
pub(crate) async fn synced_share(runtime: &Runtime, kind: &TypeRef) -> Cache {
    patiently(|| try_share(runtime, kind)).await
}

pub(crate) async fn try_share(runtime: &Runtime, kind: &TypeRef) -> Result<Cache, Error> {
    let cache = runtime.own_share(kind).await?;
    cache.synced().await.map(|()| cache)
}

/// The UID of `kube-system` lasts as long as its cluster, and a restored cluster has another.
pub(crate) async fn cluster_id(runtime: &Runtime) -> String {
    patiently(|| async {
        let namespaces = runtime.api(&TypeRef::new("v1", "Namespace")).await?;
        let system = namespaces.get(&ObjectKey::new(None, "kube-system")).await?;
        let missing = || Error::NotFound("the namespace kube-system does not exist".to_owned());
        Ok(system.ok_or_else(missing)?.uid().to_owned())
    })
    .await
}

async fn patiently<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> T {
    let mut reported = None;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) if reported.as_ref() == Some(&error) => {}
            Err(error) => {
                tracing::warn!(%error, "a provider's controller cannot start yet");
                reported = Some(error);
            }
        }
        tokio::time::sleep(START_RETRY).await;
    }
}
