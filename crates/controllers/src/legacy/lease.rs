//! The lease by which Crossplane's core shows that it runs.

use std::pin::pin;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, ResourceExt,
    api::ListParams,
    runtime::{WatchStreamExt, watcher},
};

use super::Error;

/// Crossplane may be installed in any namespace.
fn selector() -> String {
    format!("metadata.name={}", corbel_crossplane::keys::CORE_LEASE)
}

/// Fails while Crossplane's core holds its lease.
pub async fn ensure_crossplane_is_stopped(client: &kube::Client) -> Result<(), Error> {
    let leases = Api::<Lease>::all(client.clone()).list(&ListParams::default().fields(&selector())).await;
    let leases = leases.map_err(corbel_runtime::Error::from)?;
    leases.iter().find_map(|lease| held(lease, Timestamp::now())).map_or(Ok(()), Err)
}

/// Returns once Crossplane's core holds its lease.
pub(super) async fn taken(client: &kube::Client) -> Error {
    let leases = watcher(Api::<Lease>::all(client.clone()), watcher::Config::default().fields(&selector()));
    let mut leases = pin!(leases.default_backoff().applied_objects());
    while let Some(event) = leases.next().await {
        match event.map(|lease| held(&lease, Timestamp::now())) {
            Ok(Some(error)) => return error,
            Ok(None) => tracing::debug!("Crossplane's lease is free"),
            Err(error) => tracing::debug!(%error, "watching Crossplane's lease again"),
        }
    }
    corbel_runtime::Error::Unavailable("the watch of Crossplane's lease ended".to_owned()).into()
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
