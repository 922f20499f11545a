//! The API server's own count of requests.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Sandbox;

const WRITES: [&str; 6] = ["POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"];
const READS: [&str; 2] = ["GET", "LIST"];

/// What the API server asks of itself all the time.
const HOUSEKEEPING: [&str; 6] =
    ["endpoints", "endpointslices", "ipaddresses", "servicecidrs", "flowschemas", "prioritylevelconfigurations"];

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
        self.filter(|verb, _| READS.contains(&verb))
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
