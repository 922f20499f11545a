//! The fields of a `DBInstance`, and how a change to each takes effect.

use corbel_provider::Effect::{self, Deferred, Disruptive, InPlace, Refused};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::RegionName,
    rds::{IDENTIFIER, attempts::Attempt, login::Login, removal::Removal, schedule::Schedule, source::RestoreFrom},
    tags::Tags,
};

pub(super) const EFFECTS: &[(&str, Effect)] = &[
    ("region", Refused),
    ("engine", Refused),
    ("engineVersion", Disruptive),
    ("allowMajorVersionUpgrade", InPlace),
    ("autoMinorVersionUpgrade", InPlace),
    ("instanceClass", Disruptive),
    ("allocatedStorage", Deferred),
    ("maxAllocatedStorage", InPlace),
    ("storageType", Deferred),
    ("iops", Deferred),
    ("storageThroughput", Deferred),
    ("storageEncrypted", Refused),
    ("kmsKeyId", Refused),
    ("multiAZ", Deferred),
    ("availabilityZone", Refused),
    ("dbSubnetGroupName", Disruptive),
    ("vpcSecurityGroupIds", InPlace),
    ("publiclyAccessible", InPlace),
    ("port", Disruptive),
    ("dbParameterGroupName", Deferred),
    ("dbName", Refused),
    ("masterUsername", Refused),
    ("password", InPlace),
    ("manageMasterUserPassword", InPlace),
    ("masterUserSecretKmsKeyId", Refused),
    ("enableIAMDatabaseAuthentication", Deferred),
    // Only a change to or from 0 restarts the database.
    ("backupRetentionPeriod", Disruptive),
    ("preferredBackupWindow", InPlace),
    ("preferredMaintenanceWindow", InPlace),
    ("applyImmediately", InPlace),
    ("enableCloudwatchLogsExports", InPlace),
    ("monitoringInterval", InPlace),
    ("monitoringRoleArn", InPlace),
    ("enablePerformanceInsights", InPlace),
    ("deletionProtection", InPlace),
    ("skipFinalSnapshot", InPlace),
    ("finalSnapshotIdentifier", InPlace),
    ("deleteAutomatedBackups", InPlace),
    ("restoreFrom", Refused),
    ("replicaOf", Refused),
    ("dbClusterIdentifier", Refused),
    ("promotionTier", InPlace),
    ("tags", InPlace),
];

/// Lowering the floor would do nothing, so it is refused. A size that was never reached can still be corrected.
pub(super) const RULES: &[(&str, &str)] = &[(
    "!has(self.spec.forProvider.allocatedStorage) || !has(oldSelf.spec.forProvider.allocatedStorage) \
     || self.spec.forProvider.allocatedStorage >= oldSelf.spec.forProvider.allocatedStorage \
     || !has(oldSelf.status) || !has(oldSelf.status.atProvider) || !has(oldSelf.status.atProvider.allocatedStorage) \
     || self.spec.forProvider.allocatedStorage >= oldSelf.status.atProvider.allocatedStorage",
    "allocatedStorage cannot shrink",
)];

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.restoreFrom), has(self.replicaOf), has(self.dbClusterIdentifier)].filter(x, x).size() <= 1",
    "message": "give at most one of restoreFrom, replicaOf and dbClusterIdentifier"
}, {
    "rule": "!has(self.engine) || self.engine.startsWith('aurora') == has(self.dbClusterIdentifier)",
    "message": "an Aurora engine goes with dbClusterIdentifier, and only with that"
}, {
    "rule": "!has(self.dbClusterIdentifier) || !(has(self.allocatedStorage) || has(self.maxAllocatedStorage) \
        || has(self.storageType) || has(self.iops) || has(self.storageThroughput) || has(self.storageEncrypted) \
        || has(self.kmsKeyId) || has(self.multiAZ) || has(self.dbSubnetGroupName) || has(self.vpcSecurityGroupIds) \
        || has(self.port) || has(self.backupRetentionPeriod) || has(self.preferredBackupWindow) \
        || has(self.enableIAMDatabaseAuthentication) || has(self.enableCloudwatchLogsExports) \
        || has(self.deletionProtection))",
    "message": "storage, network, backups, logs and protection of a member belong to its cluster"
}, {
    "rule": "!(has(self.dbClusterIdentifier) || has(self.replicaOf)) || !(has(self.masterUsername) || has(self.dbName) \
        || has(self.password) || has(self.manageMasterUserPassword) || has(self.finalSnapshotIdentifier))",
    "message": "a member or replica has no login, database name or final snapshot of its own"
}, {
    "rule": "!has(self.password) || !has(self.manageMasterUserPassword) || !self.manageMasterUserPassword",
    "message": "password and manageMasterUserPassword exclude each other"
}, {
    "rule": "!has(self.finalSnapshotIdentifier) || !has(self.skipFinalSnapshot) || !self.skipFinalSnapshot",
    "message": "finalSnapshotIdentifier and skipFinalSnapshot exclude each other"
}, {
    "rule": "!has(self.kmsKeyId) || !has(self.storageEncrypted) || self.storageEncrypted",
    "message": "kmsKeyId needs encrypted storage"
}, {
    "rule": "!has(self.availabilityZone) || !has(self.multiAZ) || !self.multiAZ",
    "message": "a Multi-AZ instance cannot choose its zone"
}, {
    "rule": "!has(self.maxAllocatedStorage) || !has(self.allocatedStorage) || self.maxAllocatedStorage == 0 \
        || self.maxAllocatedStorage * 10 >= self.allocatedStorage * 11",
    "message": "maxAllocatedStorage must be 0, or at least 10% above allocatedStorage"
}, {
    "rule": "!(has(self.iops) || has(self.storageThroughput)) || has(self.storageType) && self.storageType != 'gp3' \
        || !has(self.allocatedStorage) || self.allocatedStorage >= 400",
    "message": "gp3 storage under 400 GiB has fixed iops and storageThroughput"
}, {
    "rule": "!has(self.monitoringInterval) || self.monitoringInterval == 0 || has(self.monitoringRoleArn)",
    "message": "monitoringInterval needs monitoringRoleArn"
}]))]
pub(crate) struct Parameters {
    /// The AWS region.
    pub(super) region: RegionName,
    /// The engine. A new, empty instance and a member need it.
    #[schemars(extend("enum" = ["postgres", "mysql", "aurora-postgresql", "aurora-mysql"]))]
    pub(super) engine: Option<String>,
    /// The least version, such as `16` or `16.8`. A newer minor version is no drift. A member's is its cluster's.
    #[schemars(regex(pattern = "^[0-9]+([.-][0-9a-zA-Z_]+)*$"))]
    pub(super) engine_version: Option<String>,
    /// Lets `engineVersion` go to a higher major version, which cannot be undone.
    pub(super) allow_major_version_upgrade: Option<bool>,
    /// Lets AWS install minor versions in the maintenance window; true, if omitted.
    pub(super) auto_minor_version_upgrade: Option<bool>,
    /// The class, such as `db.m7g.large`.
    #[schemars(regex(pattern = r"^db\.[a-z0-9.-]+$"))]
    pub(super) instance_class: Option<String>,
    /// The least size of the volume in GiB; 20, if omitted. It never shrinks, and grows by at least 10% at a time.
    #[schemars(range(min = 20, max = 65_536))]
    pub(super) allocated_storage: Option<i32>,
    /// The size in GiB up to which AWS grows the volume by itself. 0 turns that off.
    #[schemars(range(min = 0, max = 65_536))]
    pub(super) max_allocated_storage: Option<i32>,
    /// The type of the volume; `gp3`, if omitted.
    #[schemars(extend("enum" = ["gp2", "gp3", "io1", "io2"]))]
    pub(super) storage_type: Option<String>,
    /// Provisioned IOPS, for `io1`, `io2`, and `gp3` from 400 GiB.
    #[schemars(range(min = 1000))]
    pub(super) iops: Option<i32>,
    /// Throughput in MiB/s, for `gp3` from 400 GiB.
    #[schemars(range(min = 125))]
    pub(super) storage_throughput: Option<i32>,
    /// Whether the volume is encrypted; true, if omitted.
    pub(super) storage_encrypted: Option<bool>,
    /// The KMS key, by id, ARN or alias; AWS's own, if omitted.
    pub(super) kms_key_id: Option<String>,
    /// Keeps a standby in another zone.
    #[serde(rename = "multiAZ")]
    pub(super) multi_az: Option<bool>,
    /// The zone in which the instance is created.
    pub(super) availability_zone: Option<String>,
    /// The subnet group. AWS lets it change only to one in another VPC.
    pub(super) db_subnet_group_name: Option<String>,
    /// The security groups; the VPC's default group, if omitted.
    #[schemars(length(min = 1))]
    pub(super) vpc_security_group_ids: Option<Vec<String>>,
    /// Whether the instance gets a public address; false, if omitted.
    pub(super) publicly_accessible: Option<bool>,
    /// The port. AWS cannot queue a change, so one waits until `applyImmediately` is set.
    #[schemars(range(min = 1150, max = 65_535))]
    pub(super) port: Option<i32>,
    /// The parameter group. It takes a reboot, which Corbel does only under `applyImmediately`.
    pub(super) db_parameter_group_name: Option<String>,
    /// The name of the first database.
    #[schemars(regex(pattern = "^[a-zA-Z][a-zA-Z0-9_]{0,62}$"))]
    pub(super) db_name: Option<String>,
    #[serde(flatten)]
    pub(super) login: Login,
    /// Lets database users log in with IAM tokens.
    #[serde(rename = "enableIAMDatabaseAuthentication")]
    pub(super) iam_authentication: Option<bool>,
    /// Days for which automated backups are kept; 7, if omitted. 0 turns them off.
    #[schemars(range(min = 0, max = 35))]
    pub(super) backup_retention_period: Option<i32>,
    #[serde(flatten)]
    pub(super) schedule: Schedule,
    /// The logs that go to CloudWatch, such as `postgresql` or `slowquery`.
    pub(super) enable_cloudwatch_logs_exports: Option<Vec<String>>,
    /// Seconds between the samples of Enhanced Monitoring. 0 turns it off.
    #[schemars(extend("enum" = [0, 1, 5, 10, 15, 30, 60]))]
    pub(super) monitoring_interval: Option<i32>,
    /// The role with which Enhanced Monitoring writes to CloudWatch.
    pub(super) monitoring_role_arn: Option<String>,
    /// Turns Performance Insights on.
    pub(super) enable_performance_insights: Option<bool>,
    #[serde(flatten)]
    pub(super) removal: Removal,
    /// Starts with the data of a snapshot or instance of the same namespace. It is read only at creation.
    pub(super) restore_from: Option<RestoreFrom>,
    /// Makes this a read replica of an instance of the same namespace and region.
    #[schemars(length(max = 63), regex(pattern = IDENTIFIER))]
    pub(super) replica_of: Option<String>,
    /// Makes this a member of an Aurora cluster of the same namespace.
    #[schemars(length(max = 63), regex(pattern = IDENTIFIER))]
    pub(super) db_cluster_identifier: Option<String>,
    /// A member's rank in a failover; the lowest becomes the writer.
    #[schemars(range(min = 0, max = 15))]
    pub(super) promotion_tier: Option<i32>,
    /// Tags. Those that others have added are left alone.
    pub(super) tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The name that replicas, snapshots and restores refer to.
    pub(super) identifier: Option<String>,
    /// The instance's ARN.
    pub(super) arn: Option<String>,
    /// The id that never changes, as IAM authentication needs it.
    pub(super) resource_id: Option<String>,
    /// AWS's word for what the instance is doing.
    pub(super) status: Option<String>,
    /// AWS's word for how a replica follows its source, such as `replicating` or `error`.
    pub(super) replication: Option<String>,
    /// The host name.
    pub(super) address: Option<String>,
    /// The port.
    pub(super) port: Option<i32>,
    /// The engine.
    pub(super) engine: Option<String>,
    /// The version that is running.
    pub(super) engine_version: Option<String>,
    /// The class that is running.
    pub(super) instance_class: Option<String>,
    /// The real size of the volume, in GiB.
    pub(super) allocated_storage: Option<i32>,
    /// The volume's IOPS.
    pub(super) iops: Option<i32>,
    /// Whether there is a standby.
    #[serde(rename = "multiAZ")]
    pub(super) multi_az: Option<bool>,
    /// The zone that it runs in.
    pub(super) availability_zone: Option<String>,
    /// Its subnet group, unless that is the default one.
    pub(super) db_subnet_group_name: Option<String>,
    /// Its security groups.
    #[serde(default)]
    pub(super) vpc_security_group_ids: Vec<String>,
    /// Its parameter group.
    pub(super) db_parameter_group_name: Option<String>,
    /// The secret in which AWS manages the password.
    pub(super) master_user_secret_arn: Option<String>,
    /// The snapshot that deleting this object will leave.
    pub(super) final_snapshot_identifier: Option<String>,
    /// Changes that RDS has accepted, and has yet to make or has undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) attempts: Vec<Attempt>,
    /// The keys of the tags that the spec has set.
    pub(super) managed_tags: Vec<String>,
}
