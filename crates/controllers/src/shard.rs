//! A named shard serves its share of every kind of claim. Definitions, CRDs and compositions it only reads.

use std::sync::Arc;

use corbel_api::{ClaimDefinition, ObjectKey, TypeRef};
use corbel_runtime::{Error, Next, Queue};
use tokio_util::sync::CancellationToken;

use crate::{Platform, claim::Servers, crds::is_established, status};

const CONCURRENCY: usize = 4;

pub(crate) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::of(&TypeRef::of::<ClaimDefinition>());
    let _subscriptions = [&platform.definitions, &platform.crds].map(|cache| queue.follow(cache));
    let servers = Arc::new(Servers::new(platform.clone()));
    let pass = |key: ObjectKey| {
        let (platform, servers) = (platform.clone(), servers.clone());
        async move {
            match follow(&platform, &servers, &key).await {
                Ok(()) => Next::Idle,
                // Discovery learns of a new CRD a moment after it is established.
                Err(Error::NotServed(_)) => Next::Backoff,
                Err(error) => status::retry(&key, &error),
            }
        }
    };
    queue.run(CONCURRENCY, stop, pass).await;
    servers.stop_all().await;
}

async fn follow(platform: &Platform, servers: &Servers, key: &ObjectKey) -> Result<(), Error> {
    let Some((definition, crd)) = platform.definitions.get(key).zip(platform.crds.get(key)) else {
        servers.stop(&key.name).await;
        return Ok(());
    };
    match definition.parse::<ClaimDefinition>() {
        Ok(definition) if is_established(&crd) => servers.serve(&crd, definition.spec).await,
        _ => Ok(()),
    }
}
