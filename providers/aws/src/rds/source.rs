//! Where a new database's data may come from.

use std::{sync::Arc, time::Duration};

use corbel_api::Reason;
use corbel_provider::{Context, Error, Kind, Marks, Result, State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    IDENTIFIER, is_default_group,
    version::{self, Move},
};
use crate::{
    connection::Region,
    listing::{Listed, find},
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.snapshotIdentifier) != has(self.pointInTime)",
    "message": "give either snapshotIdentifier or pointInTime"
}]))]
pub(super) struct RestoreFrom {
    /// A snapshot in the same account and region.
    #[schemars(length(max = 255), regex(pattern = "^(rds:)?[a-zA-Z](-?[a-zA-Z0-9])*$"))]
    pub(super) snapshot_identifier: Option<String>,
    /// A moment in the backups of a running database.
    pub(super) point_in_time: Option<PointInTime>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PointInTime {
    /// The database, in the same account and region.
    #[schemars(length(max = 63), regex(pattern = IDENTIFIER))]
    pub(super) source_identifier: String,
    /// The moment; the latest possible, if omitted.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    time: Option<jiff::Timestamp>,
}

impl PointInTime {
    pub(super) fn time(&self) -> Option<aws_sdk_rds::primitives::DateTime> {
        self.time.map(|time| aws_sdk_rds::primitives::DateTime::from_secs(time.as_second()))
    }

    pub(super) fn use_latest(&self) -> Option<bool> {
        self.time.is_none().then_some(true)
    }
}

/// A resource whose data another can be made from, or can reach.
pub(super) trait Source: Listed {
    /// For messages.
    const NOUN: &'static str;

    fn marks(&self) -> Marks;
    fn state(&self) -> State;
}

/// Finds a source that the object's namespace may read, and waits until it can be used.
///
/// Tenants share credentials, so without this check any of them could copy another's database.
pub(super) async fn permitted<S: Source, K: Kind>(cx: &Context<'_, K>, region: &Region, name: &str) -> Result<Arc<S>> {
    let noun = S::NOUN;
    let source = find::<S>(region, name, Duration::ZERO).await?;
    let source =
        source.ok_or_else(|| Error::wait(Reason::SourceNotFound, format!("the {noun} {name} does not exist")))?;
    let marks = source.marks();
    let forbidden = |why: &str| Err(Error::stop(Reason::SourceForbidden, format!("the {noun} {name} {why}")));
    match (&marks.owner, source.state()) {
        (Some(_), _) if !cx.marks.same_tenant(&marks) && !cx.owns(&marks) => {
            forbidden("belongs to another namespace or installation")
        }
        (None, _) if !cx.may_adopt => forbidden("has no owner; to use it, set allowAdoption in the provider config"),
        (_, State::Busy(what) | State::Unavailable(what)) => {
            Err(Error::wait(Reason::SourceBusy, format!("the {noun} {name} is {what}")))
        }
        _ => Ok(source),
    }
}

/// Like [`permitted`], for a replica, member or snapshot, each of which changes its source.
pub(super) async fn held<S: Source, K: Kind>(cx: &Context<'_, K>, region: &Region, name: &str) -> Result<Arc<S>> {
    let source = permitted::<S, K>(cx, region, name).await?;
    let holder = source.marks().holder;
    if holder.is_some() && holder != cx.marks.holder {
        return Err(Error::wait(Reason::HeldElsewhere, format!("another cluster holds the {} {name}", S::NOUN)));
    }
    Ok(source)
}

/// A copy is encrypted only if its source is, so an unencrypted one must be asked for.
pub(super) fn require_encryption(source: &str, encrypted: Option<bool>, wanted: Option<bool>) -> Result<()> {
    if encrypted != Some(true) && wanted != Some(false) {
        let message =
            format!("{source} is not encrypted, and neither would its copy be; set storageEncrypted to false");
        return Err(Error::stop(Reason::SourceNotEncrypted, message));
    }
    Ok(())
}

/// A copy starts at its source's version, which the group of another major does not fit. That comes with the upgrade.
pub(super) fn group_for_copy(
    group: &Option<String>,
    wanted: Option<&str>,
    engine: Option<&str>,
    source: Option<&str>,
) -> Option<String> {
    let step = wanted.zip(source).map(|(wanted, source)| version::compare(engine.unwrap_or_default(), wanted, source));
    group.clone().filter(|name| !is_default_group(name) && !matches!(step, Some(Move::Major | Move::Downgrade)))
}
