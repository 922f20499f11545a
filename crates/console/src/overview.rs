//! The fleet as the pages show it. It is worked out once for all requests that find nothing changed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use corbel_inspect::{
    Error, Result,
    inventory::Inventory,
    status::{Finding, Fleet},
};
use jiff::Timestamp;
use tokio::sync::Mutex;

use crate::{Console, address::Query};

/// Waits become findings with no change to any object.
const LIFETIME: Duration = Duration::from_secs(10);
/// A first list that takes longer goes on behind a page that says so.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Overview {
    pub(crate) fleet: Fleet,
    pub(crate) inventory: Inventory,
    pub(crate) findings: Vec<Finding>,
    made: Instant,
    changes: u64,
}

/// By the namespace that was read.
#[derive(Default)]
pub(crate) struct Overviews(Mutex<HashMap<Option<String>, Arc<Overview>>>);

impl Console {
    /// It has the namespace that `query` names, and perhaps all others. Nothing while it is being read.
    pub(crate) async fn overview(self: &Arc<Self>, query: &Query) -> Result<Option<Arc<Overview>>> {
        let (console, wanted) = (self.clone(), query.get("namespace").map(str::to_owned));
        let reading = tokio::spawn(async move {
            let own = wanted.as_deref().or(console.namespace.as_deref());
            let all = if console.namespace.is_none() { Some(console.overview_of(None).await) } else { None };
            match all {
                None | Some(Err(Error::Forbidden(_))) => {
                    console.overview_of(Some(console.cluster.namespace(own))).await
                }
                Some(all) => all,
            }
        });
        match tokio::time::timeout(PATIENCE, reading).await {
            Ok(read) => read.map_err(|error| Error::Invalid(error.to_string()))?.map(Some),
            Err(_) => Ok(None),
        }
    }

    async fn overview_of(&self, namespace: Option<&str>) -> Result<Arc<Overview>> {
        let (mut known, key) = (self.overviews.0.lock().await, namespace.map(str::to_owned));
        let changes = self.cluster.changes();
        known.retain(|_, it| it.changes == changes && it.made.elapsed() < LIFETIME);
        if let Some(current) = known.get(&key) {
            return Ok(current.clone());
        }
        let fleet = Fleet::read(&self.cluster, namespace).await?;
        let (inventory, findings) = (Inventory::of(&fleet.claims), fleet.findings(Timestamp::now(), Fleet::PATIENCE));
        let overview = Arc::new(Overview { fleet, inventory, findings, made: Instant::now(), changes });
        known.insert(key, overview.clone());
        Ok(overview)
    }
}
