//! Work that lasts as long as a sandbox, and so longer than the runtime of the test that began it.

use std::time::Duration;

use corbel_sandbox::{Cluster, Info};
use futures::StreamExt;
use kube::api::{Api, DynamicObject, WatchEvent, WatchParams};
use serde_json::{Value, json};
use tokio::runtime::Builder;

/// Runs `work` with a thread and a connection of its own, until the sandbox has stopped.
pub(super) fn spawn<F: Future<Output = ()>>(info: &Info, work: impl FnOnce(Cluster) -> F + Send + 'static) {
    let dir = info.dir.clone();
    let run = async move || {
        let Ok(cluster) = Cluster::connect(&dir.kubeconfig()).await else { return };
        let stopped = async {
            while dir.running().is_some() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            () = work(cluster) => {}
            () = stopped => {}
        }
    };
    std::thread::spawn(move || Builder::new_current_thread().enable_all().build().unwrap().block_on(run()));
}

/// Gives `take` every object of a kind and each change, with whether it is a deletion.
///
/// It never lists, so it adds nothing to the reads that tests count.
pub(super) async fn follow(api: Api<DynamicObject>, mut take: impl FnMut(Value, bool)) {
    const FROM_THE_PRESENT: &str = "0";
    let mut version = FROM_THE_PRESENT.to_owned();
    loop {
        // With bookmarks this would be a streaming list, which an old etcd cannot serve.
        if let Ok(events) = api.watch(&WatchParams::default().disable_bookmarks(), &version).await {
            let mut events = events.boxed();
            while let Some(Ok(event)) = events.next().await {
                let is_deletion = matches!(event, WatchEvent::Deleted(_));
                match event {
                    WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) => {
                        version = object.metadata.resource_version.clone().unwrap_or_default();
                        take(json!(object), is_deletion);
                    }
                    WatchEvent::Bookmark(_) => {}
                    WatchEvent::Error(_) => FROM_THE_PRESENT.clone_into(&mut version),
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
