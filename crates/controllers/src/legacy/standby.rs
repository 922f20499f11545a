//! Standing by while Crossplane is installed.
//!
//! Its Lease is free for a moment whenever it restarts, so only the Lease's deletion hands the cluster over.

use std::{collections::HashSet, pin::pin};

use futures::StreamExt;
use kube::{ResourceExt, runtime::watcher::Event};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::CrossplanesLease;

/// Does `work` whenever no namespace has Crossplane's Lease, until `stop` or until it fails.
pub async fn while_crossplane_is_away<F, E>(
    lease: CrossplanesLease,
    stop: CancellationToken,
    work: impl Fn(CancellationToken) -> F,
) -> Result<(), E>
where
    F: Future<Output = Result<(), E>>,
{
    let (report, mut is_there) = watch::channel(None);
    let serve = async {
        loop {
            let is_away = async { is_there.wait_for(|it| *it == Some(false)).await.is_ok() };
            if stop.run_until_cancelled(is_away).await != Some(true) {
                return Ok(());
            }
            let turn = stop.child_token();
            let mut work = pin!(work(turn.clone()));
            tokio::select! {
                ended = &mut work => ended?,
                () = async { drop(is_there.wait_for(|it| *it == Some(true)).await) } => {
                    turn.cancel();
                    work.await?;
                }
            }
        }
    };
    tokio::select! {
        ended = serve => ended,
        () = follow(lease, report) => Ok(()),
    }
}

async fn follow(lease: CrossplanesLease, report: watch::Sender<Option<bool>>) {
    let mut events = pin!(lease.watch());
    let mut namespaces = HashSet::new();
    while let Some(event) = events.next().await {
        let is_known = !matches!(event, Ok(Event::Init | Event::InitApply(_)) | Err(_));
        match event {
            Ok(Event::Init) => namespaces.clear(),
            Ok(Event::InitApply(found) | Event::Apply(found)) => {
                if !namespaces.contains(&found.namespace()) && lease.counts(&found).await {
                    namespaces.insert(found.namespace());
                }
            }
            Ok(Event::Delete(found)) => drop(namespaces.remove(&found.namespace())),
            Ok(Event::InitDone) => {}
            Err(error) => tracing::warn!(%error, "cannot watch Crossplane's Lease"),
        }
        let is_there = !namespaces.is_empty();
        if is_known && report.send_replace(Some(is_there)) != Some(is_there) && is_there {
            tracing::info!("standing by, since Crossplane's Lease exists; `corbel migrate --apply` takes over");
        }
    }
}
