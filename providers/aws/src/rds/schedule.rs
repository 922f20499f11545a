//! When an instance or cluster is backed up and changed.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Schedule {
    /// The daily time for backups in UTC, such as `03:00-04:00`.
    #[schemars(regex(pattern = "^[0-2][0-9]:[0-5][0-9]-[0-2][0-9]:[0-5][0-9]$"))]
    pub(super) preferred_backup_window: Option<String>,
    /// The weekly time for maintenance in UTC, such as `sat:08:00-sat:09:00`.
    #[schemars(regex(pattern = "^[a-zA-Z]{3}:[0-2][0-9]:[0-5][0-9]-[a-zA-Z]{3}:[0-2][0-9]:[0-5][0-9]$"))]
    pub(super) preferred_maintenance_window: Option<String>,
    /// Makes deferred and disruptive changes now, downtime included, and not in the maintenance window.
    apply_immediately: Option<bool>,
}

impl Schedule {
    pub(super) fn may_disrupt(&self) -> bool {
        self.apply_immediately == Some(true)
    }
}
