//! The controller of `RetainedClaim`s: it ends each retention when its time has come.

use std::{sync::Arc, time::Duration};

use corbel_api::{Object, ObjectKey, RetainedClaim, TypeRef};
use corbel_plan::{
    Action, Address, Facts, Need, Write,
    native::{Expiration, expire},
};
use corbel_runtime::{Error, Next, Queue};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::{
    Platform, queues,
    reconciler::{NEED_ROUND_LIMIT, write_aside},
    records::spec_of,
};

/// A timer does not count the time for which the machine sleeps, nor a step of its clock.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(crate) async fn run(platform: Arc<Platform>, stop: &CancellationToken) {
    let queue = Queue::of(&TypeRef::of::<RetainedClaim>());
    let _subscription = queue.follow(&platform.records.cache);
    queues::run(&queue, queues::FEW_AT_ONCE, stop, |key, _| reconcile(platform.clone(), key)).await;
}

async fn reconcile(platform: Arc<Platform>, key: ObjectKey) -> Result<Next, Error> {
    let mut facts = Facts::default();
    for _ in 0..NEED_ROUND_LIMIT {
        let Some(record) = platform.records.cache.get(&key) else { return Ok(Next::Idle) };
        let now = Timestamp::now();
        let planned = expire(&record, &|term| platform.records.find(term), &facts, now);
        match planned {
            Err(needs) => {
                for need in needs {
                    let Need::Live(address) = need else { continue };
                    let found = read(&platform, &address).await?;
                    facts.live.insert(address, found);
                }
            }
            Ok(Expiration { actions, is_waiting, next }) if actions.is_empty() => {
                let wait = |next: Timestamp| next.duration_since(now).unsigned_abs().min(LONGEST_WAIT);
                return Ok(if is_waiting { Next::Backoff } else { next.map(wait).map_or(Next::Idle, Next::After) });
            }
            Ok(Expiration { actions, .. }) => {
                for Action { address, write, .. } in actions {
                    let Write::Aside(write) = write else { continue };
                    if address != Address::of(&record) {
                        let claim = spec_of(&record).map(|spec| spec.claim.claim_ref().to_string());
                        tracing::info!(claim, "the retention has ended for {address}");
                    }
                    write_aside(&platform.runtime, Some(&platform.records), &address, &write).await?;
                }
                facts = Facts::default();
            }
        }
    }
    Ok(Next::Backoff)
}

/// An object whose kind is gone is gone too.
async fn read(platform: &Platform, address: &Address) -> Result<Option<Object>, Error> {
    match platform.runtime.api(&address.type_ref).await {
        Err(Error::NotServed(_)) => Ok(None),
        api => api?.get(&address.key).await,
    }
}
