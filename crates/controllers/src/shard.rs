//! A named shard serves its share of every kind of claim. Definitions, CRDs and compositions it only reads.

use std::sync::Arc;

use corbel_api::{ClaimDefinition, ObjectKey, TypeRef};
use corbel_runtime::{Error, Next, Queue};
use tokio_util::sync::CancellationToken;

use crate::{Platform, claim, crds::is_established, queues, reconciler::Servers};

pub(crate) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::of(&TypeRef::of::<ClaimDefinition>());
    let _subscriptions = [&platform.definitions, &platform.crds].map(|cache| queue.follow(cache));
    let servers = Arc::new(Servers::<claim::Controller>::new());
    queues::run(&queue, queues::FEW_AT_ONCE, stop, |key, _| follow(platform.clone(), servers.clone(), key)).await;
    servers.stop_all().await;
}

async fn follow(
    platform: Arc<Platform>,
    servers: Arc<Servers<claim::Controller>>,
    key: ObjectKey,
) -> Result<Next, Error> {
    let Some((definition, crd)) = platform.definitions.get(&key).zip(platform.crds.get(&key)) else {
        servers.stop(&key.name).await;
        return Ok(Next::Idle);
    };
    let served = match definition.parse::<ClaimDefinition>() {
        Ok(definition) if is_established(&crd) => claim::serve(&platform, &servers, &crd, definition.spec).await,
        _ => Ok(()),
    };
    match served {
        // Discovery learns of a new CRD a moment after it is established.
        Err(Error::NotServed(_)) => Ok(Next::Backoff),
        result => result.map(|()| Next::Idle),
    }
}
