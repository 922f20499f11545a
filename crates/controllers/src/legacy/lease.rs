//! The lease by which Crossplane's core shows that it runs.

use std::pin::pin;

use futures::{Stream, StreamExt};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{coordination::v1::Lease, rbac::v1::ClusterRoleBinding};
use kube::{
    Api, ResourceExt,
    api::ListParams,
    runtime::{WatchStreamExt, watcher},
};

use super::Error;

/// The binding by which Crossplane's chart gives its core its rights.
const BINDING: &str = "crossplane";

/// Crossplane's lease, in whichever namespace that is installed.
#[derive(Clone)]
pub struct CrossplanesLease {
    client: kube::Client,
    usual_namespace: String,
}

impl CrossplanesLease {
    /// A lease in `usual_namespace` always counts.
    pub fn new(client: kube::Client, usual_namespace: String) -> Self {
        Self { client, usual_namespace }
    }

    /// Fails while Crossplane's core holds it.
    pub async fn ensure_free(&self) -> Result<(), Error> {
        let leases = Api::<Lease>::all(self.client.clone()).list(&ListParams::default().fields(&selector())).await;
        for lease in leases.map_err(corbel_runtime::Error::from)? {
            if let Some(error) = held(&lease, Timestamp::now())
                && self.counts(&lease).await
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Returns once Crossplane's core holds it.
    pub(super) async fn taken(&self) -> Error {
        let mut leases = pin!(self.watch().applied_objects());
        while let Some(event) = leases.next().await {
            match event.map(|lease| (held(&lease, Timestamp::now()), lease)) {
                Ok((Some(error), lease)) if self.counts(&lease).await => return error,
                Ok(_) => tracing::debug!("Crossplane's lease is free"),
                Err(error) => tracing::debug!(%error, "watching Crossplane's lease again"),
            }
        }
        corbel_runtime::Error::Unavailable("the watch of Crossplane's lease ended".to_owned()).into()
    }

    pub(super) fn watch(&self) -> impl Stream<Item = watcher::Result<watcher::Event<Lease>>> + Send + use<> {
        watcher(Api::all(self.client.clone()), watcher::Config::default().fields(&selector())).default_backoff()
    }

    /// Any tenant can make a Lease of that name, and only an administrator the binding. In doubt it counts, since two
    /// engines at once do more harm than none.
    pub(super) async fn counts(&self, lease: &Lease) -> bool {
        if lease.namespace().as_ref() == Some(&self.usual_namespace) {
            return true;
        }
        let Ok(binding) = Api::<ClusterRoleBinding>::all(self.client.clone()).get_opt(BINDING).await else {
            return true;
        };
        binding.and_then(|it| it.subjects).into_iter().flatten().any(|subject| subject.namespace == lease.namespace())
    }
}

fn selector() -> String {
    format!("metadata.name={}", corbel_crossplane::keys::CORE_LEASE)
}

fn held(lease: &Lease, now: Timestamp) -> Option<Error> {
    let spec = lease.spec.as_ref()?;
    let holder = spec.holder_identity.clone().filter(|holder| !holder.is_empty())?;
    let term = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(60).into());
    let renewed = spec.renew_time.as_ref().or(spec.acquire_time.as_ref());
    let lease = format!("{}/{}", lease.namespace().unwrap_or_default(), lease.name_any());
    renewed
        .is_none_or(|renewed| now.duration_since(renewed.0) < term)
        .then_some(Error::CrossplaneIsRunning { lease, holder })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_is_held_until_it_is_released_or_runs_out() {
        let is_held = |holder: &str, now: &str| {
            let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 60, "renewTime": "2030-01-01T00:00:00.000000Z"});
            held(&serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap(), now.parse().unwrap())
                .is_some()
        };
        assert!(is_held("pod", "2030-01-01T00:00:59Z"));
        assert!(!is_held("pod", "2030-01-01T00:01:01Z"));
        assert!(!is_held("", "2030-01-01T00:00:01Z"));
    }
}
