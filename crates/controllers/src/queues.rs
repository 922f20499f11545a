//! How every controller fills its queue and works it off.

use corbel_api::ObjectKey;
use corbel_runtime::{Cache, Error, Next, Queue, Subscription, Waker};
use futures::TryFutureExt;
use tokio_util::sync::CancellationToken;

use crate::status;

/// The passes at once of a controller whose objects are few, such as definitions.
pub(crate) const FEW_AT_ONCE: usize = 4;

/// Runs passes until `stop`. One that fails is logged and tried again.
pub(crate) async fn run<F>(
    queue: &Queue,
    at_once: usize,
    stop: &CancellationToken,
    pass: impl Fn(ObjectKey, Waker) -> F,
) where
    F: Future<Output = Result<Next, Error>> + Send + 'static,
{
    let retried = |key: ObjectKey| {
        pass(key.clone(), queue.waker(&key)).unwrap_or_else(move |error: Error| status::retry(&key, &error))
    };
    queue.run(at_once, stop, retried).await;
}

/// As [`Queue::follow`], without the changes that a reply has shown already.
pub(crate) fn follow_unless_echo(queue: &Queue, cache: &Cache) -> Subscription {
    let queue = queue.clone();
    cache.subscribe(move |change| {
        if !change.is_echo {
            queue.add(change.key.clone());
        }
    })
}
