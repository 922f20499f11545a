//! The API server's own count of requests.

use std::collections::BTreeMap;

use rustix::process::Signal;
use serde::Serialize;
use serde_json::{Value, json};

use super::{EVENT, Sandbox};

const WRITES: [&str; 6] = ["POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"];
const READS: [&str; 2] = ["GET", "LIST"];

/// What the API server asks of itself all the time.
const HOUSEKEEPING: [&str; 6] =
    ["endpoints", "endpointslices", "ipaddresses", "servicecidrs", "flowschemas", "prioritylevelconfigurations"];
/// And what it reads every few minutes, to repair its records of addresses and ports.
const REPAIRS: [&str; 1] = ["services"];

/// Finished requests of every client, the test included, by `"VERB resource"` or `"VERB resource/subresource"`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Requests(pub(crate) BTreeMap<String, u64>);

impl Requests {
    /// What has been added since `earlier`.
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        let added = self.0.iter().map(|(key, count)| (key.clone(), count - earlier.0.get(key).unwrap_or(&0)));
        Self(added.filter(|(_, count)| *count > 0).collect())
    }

    pub(crate) fn writes(&self) -> Self {
        self.filter(|verb, _| WRITES.contains(&verb))
    }

    /// Gets and lists, but not watches.
    pub(crate) fn reads(&self) -> Self {
        self.filter(|verb, resource| READS.contains(&verb) && !REPAIRS.contains(&resource))
    }

    /// Without the requests for these resources (plural names) and their subresources.
    pub(crate) fn without(&self, resources: &[&str]) -> Self {
        self.filter(|_, resource| !resources.contains(&resource))
    }

    /// Keeps the entries whose verb and resource pass.
    pub(crate) fn filter(&self, keep: impl Fn(&str, &str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|key, _| {
            let mut words = key.split([' ', '/']);
            keep(words.next().unwrap_or_default(), words.next().unwrap_or_default())
        });
        kept
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.values().sum()
    }
}

impl Sandbox {
    /// Ends the garbage collector and the aggregation of roles. The collector lists new kinds at a time of its own, and
    /// reads an owner whenever its watch shows the child first; the counters do not tell those reads from Corbel's.
    pub(crate) async fn silence_controller_manager(&self) {
        self.server("kube-controller-manager").signal(Signal::KILL);
        let has_ended = async || self.info.dir.running().is_some_and(|info| !info.exited.is_empty());
        self.eventually("the controller manager has ended", has_ended, |has_ended| *has_ended).await;
    }

    /// Waits until so many claims of this API version have their Ready event, which is a pass's last write, and the
    /// counters include every event.
    pub(crate) async fn until_counted_as_available(&self, version: &str, claims: usize) {
        let everywhere = self.cluster.api(EVENT.0, EVENT.1, None).await.unwrap();
        let is_available =
            |event: &&Value| event["reason"] == "Available" && event["involvedObject"]["apiVersion"] == version;
        let is_counted = async || {
            let events: Vec<Value> =
                everywhere.list(&Default::default()).await.unwrap().iter().map(|one| json!(one)).collect();
            let counted = self.requests().await.0.get("POST events").copied().unwrap_or_default();
            events.iter().filter(is_available).count() == claims && counted >= events.len() as u64
        };
        self.eventually("the claims are Ready", is_counted, |is_counted| *is_counted).await;
    }

    /// Reads `apiserver_request_total`. The API server also renews a lease of its own: see [`Requests::without`].
    pub(crate) async fn requests(&self) -> Requests {
        let mut requests = Requests::default();
        let metrics = self.cluster.get_text("/metrics").await.unwrap();
        for sample in metrics.lines().filter_map(|line| line.strip_prefix("apiserver_request_total{")) {
            let (labels, count) = sample.rsplit_once("} ").unwrap();
            let label = |name: &str| {
                labels.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap().trim_matches('"')
            };
            if label("resource").is_empty() || HOUSEKEEPING.contains(&label("resource")) {
                continue;
            }
            let key = format!("{} {}/{}", label("verb"), label("resource"), label("subresource"));
            *requests.0.entry(key.trim_end_matches('/').to_owned()).or_default() +=
                count.parse::<f64>().unwrap() as u64;
        }
        requests
    }
}
