//! The fields of a `DBCluster`, and how a change to each takes effect.

use corbel_provider::Effect::{self, Deferred, Disruptive, InPlace, Refused};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::RegionName,
    rds::{attempts::Attempt, login::Login, removal::Removal, schedule::Schedule, source::RestoreFrom},
    tags::Tags,
};

pub(super) const EFFECTS: &[(&str, Effect)] = &[
    ("region", Refused),
    ("engine", Refused),
    ("engineVersion", Disruptive),
    ("allowMajorVersionUpgrade", InPlace),
    ("storageEncrypted", Refused),
    ("kmsKeyId", Refused),
    ("availabilityZones", Refused),
    ("dbSubnetGroupName", Refused),
    ("vpcSecurityGroupIds", InPlace),
    ("port", Disruptive),
    ("dbClusterParameterGroupName", Deferred),
    ("databaseName", Refused),
    ("masterUsername", Refused),
    ("password", InPlace),
    ("manageMasterUserPassword", InPlace),
    ("masterUserSecretKmsKeyId", Refused),
    ("enableIAMDatabaseAuthentication", Deferred),
    ("backupRetentionPeriod", Deferred),
    ("preferredBackupWindow", InPlace),
    ("preferredMaintenanceWindow", InPlace),
    ("applyImmediately", InPlace),
    ("enableCloudwatchLogsExports", InPlace),
    ("deletionProtection", InPlace),
    ("skipFinalSnapshot", InPlace),
    ("finalSnapshotIdentifier", InPlace),
    ("deleteAutomatedBackups", InPlace),
    ("restoreFrom", Refused),
    ("tags", InPlace),
];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.password) || !has(self.manageMasterUserPassword) || !self.manageMasterUserPassword",
    "message": "password and manageMasterUserPassword exclude each other"
}, {
    "rule": "!has(self.finalSnapshotIdentifier) || !has(self.skipFinalSnapshot) || !self.skipFinalSnapshot",
    "message": "finalSnapshotIdentifier and skipFinalSnapshot exclude each other"
}, {
    "rule": "!has(self.kmsKeyId) || !has(self.storageEncrypted) || self.storageEncrypted",
    "message": "kmsKeyId needs encrypted storage"
}]))]
pub(crate) struct Parameters {
    /// The AWS region.
    pub(super) region: RegionName,
    /// The engine.
    #[schemars(extend("enum" = ["aurora-postgresql", "aurora-mysql"]))]
    pub(super) engine: String,
    /// The least version of the cluster and its members. A newer minor version is no drift.
    #[schemars(regex(pattern = "^[0-9]+([.-][0-9a-zA-Z_]+)*$"))]
    pub(super) engine_version: Option<String>,
    /// Lets `engineVersion` go to a higher major version, which cannot be undone.
    pub(super) allow_major_version_upgrade: Option<bool>,
    /// Whether the data is encrypted; true, if omitted.
    pub(super) storage_encrypted: Option<bool>,
    /// The KMS key, by id, ARN or alias; AWS's own, if omitted.
    pub(super) kms_key_id: Option<String>,
    /// Zones for the data. AWS makes them up to three.
    #[schemars(length(max = 3), inner(length(max = 64)))]
    pub(super) availability_zones: Option<Vec<String>>,
    /// The subnet group of the members.
    pub(super) db_subnet_group_name: Option<String>,
    /// The security groups of the members; the VPC's default group, if omitted.
    #[schemars(length(min = 1))]
    pub(super) vpc_security_group_ids: Option<Vec<String>>,
    /// The port. AWS cannot queue a change, so one waits until `applyImmediately` is set.
    #[schemars(range(min = 1150, max = 65_535))]
    pub(super) port: Option<i32>,
    /// The cluster parameter group. It takes a reboot of each member.
    pub(super) db_cluster_parameter_group_name: Option<String>,
    /// The name of the first database.
    #[schemars(regex(pattern = "^[a-zA-Z][a-zA-Z0-9_]{0,62}$"))]
    pub(super) database_name: Option<String>,
    #[serde(flatten)]
    pub(super) login: Login,
    /// Lets database users log in with IAM tokens.
    #[serde(rename = "enableIAMDatabaseAuthentication")]
    pub(super) iam_authentication: Option<bool>,
    /// Days for which automated backups are kept; 7, if omitted.
    #[schemars(range(min = 1, max = 35))]
    pub(super) backup_retention_period: Option<i32>,
    #[serde(flatten)]
    pub(super) schedule: Schedule,
    /// The logs that go to CloudWatch, such as `postgresql` or `slowquery`.
    pub(super) enable_cloudwatch_logs_exports: Option<Vec<String>>,
    #[serde(flatten)]
    pub(super) removal: Removal,
    /// Starts with the data of a cluster snapshot or cluster of the same namespace. It is read only at creation.
    pub(super) restore_from: Option<RestoreFrom>,
    /// Tags. Those that others have added are left alone.
    pub(super) tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The name that members and restores refer to.
    pub(super) identifier: Option<String>,
    /// The cluster's ARN.
    pub(super) arn: Option<String>,
    /// The id that never changes, as IAM authentication needs it.
    pub(super) resource_id: Option<String>,
    /// AWS's word for what the cluster is doing.
    pub(super) status: Option<String>,
    /// The host name of the writer.
    pub(super) address: Option<String>,
    /// The host name that spreads connections over the readers.
    pub(super) reader_address: Option<String>,
    /// The port.
    pub(super) port: Option<i32>,
    /// The version that is running.
    pub(super) engine_version: Option<String>,
    /// The member that takes writes.
    pub(super) writer: Option<String>,
    /// Its subnet group, unless that is the default one.
    pub(super) db_subnet_group_name: Option<String>,
    /// Its security groups.
    #[serde(default)]
    pub(super) vpc_security_group_ids: Vec<String>,
    /// Its parameter group.
    pub(super) db_cluster_parameter_group_name: Option<String>,
    /// The secret in which AWS manages the password.
    pub(super) master_user_secret_arn: Option<String>,
    /// The cluster snapshot that deleting this object will leave.
    pub(super) final_snapshot_identifier: Option<String>,
    /// Changes that RDS has accepted, and has yet to make or has undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) attempts: Vec<Attempt>,
    /// The keys of the tags that the spec has set.
    pub(super) managed_tags: Vec<String>,
}
