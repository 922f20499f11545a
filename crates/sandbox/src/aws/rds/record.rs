//! What the layer knows of a resource beyond moto.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use xmltree::Element;

use super::transitions::Transition;
use super::{Key, Kind};
use crate::aws::params::Params;
use crate::aws::xml::{Fields, branch, leaf};
use crate::postgres::Volume;

/// Parameters that moto drops or fails on in some call, with the field that shows each.
const KEPT_HERE: [(&str, &str); 13] = [
    ("CACertificateIdentifier", "CACertificateIdentifier"),
    ("EnableIAMDatabaseAuthentication", "IAMDatabaseAuthenticationEnabled"),
    ("EnablePerformanceInsights", "PerformanceInsightsEnabled"),
    ("Iops", "Iops"),
    ("KmsKeyId", "KmsKeyId"),
    ("MaxAllocatedStorage", "MaxAllocatedStorage"),
    ("MonitoringInterval", "MonitoringInterval"),
    ("MonitoringRoleArn", "MonitoringRoleArn"),
    ("NetworkType", "NetworkType"),
    ("PerformanceInsightsKMSKeyId", "PerformanceInsightsKMSKeyId"),
    ("PerformanceInsightsRetentionPeriod", "PerformanceInsightsRetentionPeriod"),
    ("PubliclyAccessible", "PubliclyAccessible"),
    ("StorageThroughput", "StorageThroughput"),
];

pub(super) struct Record {
    /// The resource as moto last described it.
    pub(super) described: Element,
    /// Fields that replace moto's; an empty value removes one.
    pub(super) corrections: BTreeMap<&'static str, String>,
    /// The status between transitions.
    pub(super) status: &'static str,
    pub(super) transition: Option<Transition>,
    /// The real data of a PostgreSQL database or snapshot.
    pub(super) volume: Option<Arc<Volume>>,
    pub(super) database: Database,
    /// Of a snapshot: its database at the time.
    pub(super) original: Option<Element>,
    /// Of a parameter group: the values that were set.
    pub(super) parameters: BTreeMap<String, String>,
}

/// Of an instance or a cluster.
#[derive(Default)]
pub(super) struct Database {
    pub(super) address: String,
    pub(super) port: u16,
    /// Changes that wait for the maintenance window.
    pub(super) pending: Params,
    /// None for the default group.
    pub(super) parameter_group: Option<String>,
    pub(super) needs_reboot: bool,
    /// The events that tell of changes that were undone.
    pub(super) failures: Vec<(jiff::Timestamp, String)>,
    pub(super) log_exports: BTreeSet<String>,
    pub(super) replica_of: Option<String>,
    pub(super) replicas: BTreeSet<String>,
    pub(super) secret_kms_key: Option<String>,
}

impl Record {
    pub(super) fn new(described: Element) -> Self {
        Self {
            described,
            corrections: BTreeMap::new(),
            status: "available",
            transition: None,
            volume: None,
            database: Database::default(),
            original: None,
            parameters: BTreeMap::new(),
        }
    }

    /// Takes the parameters of a create or modify that moto must not see.
    pub(super) fn absorb(&mut self, kind: Kind, params: &mut Params) {
        for (parameter, field) in KEPT_HERE {
            self.corrections.extend(params.take(parameter).map(|value| (field, value)));
        }
        let database = &mut self.database;
        if let Some(name) = params.take(kind.parameter_group().id_field()) {
            database.parameter_group = Some(name).filter(|name| !name.starts_with("default."));
        }
        database.log_exports.extend(params.strings("EnableCloudwatchLogsExports"));
        database.log_exports.extend(params.strings("CloudwatchLogsExportConfiguration.EnableLogTypes"));
        for log in params.strings("CloudwatchLogsExportConfiguration.DisableLogTypes") {
            database.log_exports.remove(&log);
        }
        if let Some(key) = params.take("MasterUserSecretKmsKeyId") {
            database.secret_kms_key = Some(key);
        }
        params.take("EnableCloudwatchLogsExports");
        params.take("CloudwatchLogsExportConfiguration");
    }

    /// The cluster of an instance that is a member of one.
    pub(super) fn cluster(&self, kind: Kind) -> Option<Key> {
        let id = self.described.text(Kind::Cluster.id_field());
        (kind == Kind::Instance && !id.is_empty()).then(|| (Kind::Cluster, id.to_owned()))
    }

    pub(super) fn pending_values(&self) -> Element {
        let field = |name| KEPT_HERE.iter().find(|names| names.0 == name).map_or(name, |names| names.1);
        let queued = self.database.pending.0.iter().map(|(name, value)| leaf(field(name.as_str()), value));
        let mut values = branch("PendingModifiedValues", queued);
        if self.transition.as_ref().is_some_and(|transition| transition.sets_password) {
            values.set("MasterUserPassword", "****");
        }
        values
    }
}
