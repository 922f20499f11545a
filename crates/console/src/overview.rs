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
use parking_lot::Mutex;

use crate::{Console, address::Query};

/// Waits become findings with no change to any object.
const LIFETIME: Duration = Duration::from_secs(10);
/// A reading that takes longer goes on behind the one before it, or behind a page that says so.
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
pub(crate) struct Overviews {
    latest: Mutex<HashMap<Option<String>, Arc<Overview>>>,
    reading: tokio::sync::Mutex<()>,
}

impl Console {
    /// It has the namespace that `query` names, and perhaps all others. Nothing while it is first being read.
    pub(crate) async fn overview(self: &Arc<Self>, query: &Query) -> Result<Option<Arc<Overview>>> {
        let own = self.cluster.namespace(query.get("namespace").or(self.namespace.as_deref())).to_owned();
        let (console, namespace) = (self.clone(), own.clone());
        let reading = tokio::spawn(async move {
            let all = if console.namespace.is_none() { Some(console.overview_of(None).await) } else { None };
            match all {
                None | Some(Err(Error::Forbidden(_))) => console.overview_of(Some(namespace)).await,
                Some(all) => all,
            }
        });
        let Ok(read) = tokio::time::timeout(PATIENCE, reading).await else {
            let latest = self.overviews.latest.lock();
            return Ok(latest.get(&None).or(latest.get(&Some(own))).filter(|it| it.made.elapsed() < LIFETIME).cloned());
        };
        read.map_err(|error| Error::Invalid(error.to_string()))?.map(Some)
    }

    async fn overview_of(&self, namespace: Option<String>) -> Result<Arc<Overview>> {
        let asked = Instant::now();
        let _turn = self.overviews.reading.lock().await;
        let changes = self.cluster.changes();
        // Requests that have waited for one reading share it, however busy the cluster is.
        let is_current = |it: &&Arc<Overview>| it.made > asked || it.changes == changes && it.made.elapsed() < LIFETIME;
        if let Some(current) = self.overviews.latest.lock().get(&namespace).filter(is_current) {
            return Ok(current.clone());
        }
        let fleet = Fleet::read(&self.cluster, namespace.as_deref()).await?;
        let (inventory, findings) = (Inventory::of(&fleet.claims), fleet.findings(Timestamp::now(), Fleet::PATIENCE));
        let overview = Arc::new(Overview { fleet, inventory, findings, made: Instant::now(), changes });
        let mut latest = self.overviews.latest.lock();
        latest.retain(|_, it| it.made.elapsed() < LIFETIME);
        latest.insert(namespace, overview.clone());
        Ok(overview)
    }
}
