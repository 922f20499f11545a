//! What the commands that talk to a cluster share.

use anyhow::{Context, Result};
pub(crate) use corbel_inspect::Cluster;
use corbel_inspect::status::Fleet;

use crate::{offline::note, table::one_line};

/// The cluster of the current kubeconfig, or the one that this pod runs in.
pub(crate) async fn connect() -> Result<Cluster> {
    connect_as("").await
}

pub(crate) async fn connect_as(installation_id: &str) -> Result<Cluster> {
    let mut config = kube::Config::infer().await.context("cannot find a cluster; is KUBECONFIG set?")?;
    // The client's own retries would spend the whole of discovery on one API group that is down.
    config.default_retry = false;
    Ok(Cluster::new(config.try_into().context("cannot use the kubeconfig")?, installation_id))
}

/// The kind and the name in `KIND NAME` or `KIND/NAME`. Without them it has said what is wrong with the call.
pub(crate) fn kind_and_name<'a>(first: &'a str, second: Option<&'a str>) -> Option<(&'a str, &'a str)> {
    match (first.split_once('/'), second) {
        (Some(both), None) => Some(both),
        (None, Some(name)) => Some((first, name)),
        _ => {
            note("error: name one claim, as `KIND NAME` or `KIND/NAME`");
            None
        }
    }
}

/// Says what is missing from a fleet.
pub(crate) fn note_gaps(fleet: &Fleet) {
    fleet.unread.iter().for_each(|what| note(&one_line(&format!("error: cannot read {what}"))));
    if !fleet.forbidden.is_empty() {
        note(&format!("left out, since you may not list them: {}", fleet.forbidden.join(", ")));
    }
}
