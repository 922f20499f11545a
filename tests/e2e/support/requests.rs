//! Requests to the API server, by its audit log. Its metrics would not say whose they are, and count them late.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::Sandbox;
use super::accounts::SYSTEM;

const WRITES: [&str; 6] = ["create", "update", "apply", "patch", "delete", "deletecollection"];
const READS: [&str; 2] = ["get", "list"];

/// Counts by `"verb resource"` or `"verb resource/subresource"`. A request is counted before it has any effect.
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
    /// What the controllers have asked so far.
    pub(crate) fn requests(&self) -> Requests {
        self.requests_from(|user, _| user.starts_with(&format!("system:serviceaccount:{SYSTEM}:corbel-")))
    }

    /// What the test and its commands have asked so far. The controller manager has the same certificate.
    pub(crate) fn admins_requests(&self) -> Requests {
        self.requests_from(|user, agent| user == "sandbox-admin" && !agent.starts_with("kube-controller-manager"))
    }

    fn requests_from(&self, is_sender: impl Fn(&str, &str) -> bool) -> Requests {
        let log = std::fs::read_to_string(self.info.dir.log("audit")).expect("a sandbox with the option `audit`");
        let mut requests = Requests::default();
        // The last line may be in the making.
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let entry: Value = line.parse().unwrap();
            let text = |pointer| entry.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let resource = text("/objectRef/resource");
            if !resource.is_empty() && is_sender(text("/user/username"), text("/userAgent")) {
                // The log calls an apply a patch. Only an apply may say `force`, and all of ours do.
                let verb = if text("/requestURI").contains("force=") { "apply" } else { text("/verb") };
                let key = format!("{verb} {resource}/{}", text("/objectRef/subresource"));
                *requests.0.entry(key.trim_end_matches('/').to_owned()).or_default() += 1;
            }
        }
        requests
    }
}
