//! The snapshots that an instance or cluster of the same name has left.

use aws_sdk_rds::{primitives::DateTime, types};
use corbel_api::Reason;
use corbel_provider::{Context, Error, Kind, Result, State};

use super::{rds, source::Source};
use crate::{
    connection::Region,
    listing::{Page, all_pages, find},
};

pub(super) trait Snapshot: Source {
    fn taken_at(&self) -> Option<&DateTime>;
    /// One page of the manual snapshots of `source`, which need not exist any longer.
    fn of(region: &Region, source: &str, marker: Option<String>) -> impl Future<Output = Result<Page<Self>>> + Send;
    fn delete(region: &Region, name: &str) -> impl Future<Output = Result<()>> + Send;
}

impl Snapshot for types::DbSnapshot {
    fn taken_at(&self) -> Option<&DateTime> {
        self.snapshot_create_time()
    }

    async fn of(region: &Region, source: &str, marker: Option<String>) -> Result<Page<Self>> {
        let request = rds(region).describe_db_snapshots().db_instance_identifier(source).snapshot_type("manual");
        let page = region.call(request.set_marker(marker).send()).await?;
        Ok((page.db_snapshots.unwrap_or_default(), page.marker))
    }

    async fn delete(region: &Region, name: &str) -> Result<()> {
        region.call(rds(region).delete_db_snapshot().db_snapshot_identifier(name).send()).await.map(drop)
    }
}

impl Snapshot for types::DbClusterSnapshot {
    fn taken_at(&self) -> Option<&DateTime> {
        self.snapshot_create_time()
    }

    async fn of(region: &Region, source: &str, marker: Option<String>) -> Result<Page<Self>> {
        let request = rds(region).describe_db_cluster_snapshots().db_cluster_identifier(source).snapshot_type("manual");
        let page = region.call(request.set_marker(marker).send()).await?;
        Ok((page.db_cluster_snapshots.unwrap_or_default(), page.marker))
    }

    async fn delete(region: &Region, name: &str) -> Result<()> {
        let request = rds(region).delete_db_cluster_snapshot().db_cluster_snapshot_identifier(name);
        region.call(request.send()).await.map(drop)
    }
}

/// The names of those that carry the object's mark, the oldest first.
pub(super) async fn list<S: Snapshot, K: Kind>(cx: &Context<'_, K>, region: &Region) -> Result<Vec<String>> {
    let source = cx.name.to_lowercase();
    let mut all = all_pages(|marker| S::of(region, &source, marker)).await?;
    all.retain(|snapshot| cx.owns(&snapshot.marks()) && snapshot.state() != State::Deleting);
    // One that is still being taken has no time yet.
    all.sort_by_key(|snapshot| snapshot.taken_at().map_or(i128::MAX, DateTime::as_nanos));
    Ok(all.iter().filter_map(|snapshot| Some(snapshot.name()?.to_owned())).collect())
}

pub(super) async fn delete<S: Snapshot, K: Kind>(cx: &Context<'_, K>, region: &Region, name: &str) -> Result<()> {
    let Some(snapshot) = find::<S>(region, name, std::time::Duration::ZERO).await? else { return Ok(()) };
    if snapshot.marks().holder != cx.marks.holder {
        return Err(Error::stop(Reason::HeldElsewhere, format!("another cluster holds {name}, so it is left alone")));
    }
    S::delete(region, name).await
}
