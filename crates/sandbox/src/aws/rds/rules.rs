//! Checks that creating and modifying a database share.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use xmltree::Element;

use super::Kind::{Cluster, ClusterSnapshot, Instance, SubnetGroup};
use super::engines::{self, Version};
use super::{Key, Kind, Rds};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;

/// What belongs to an Aurora cluster and not to its members.
const CLUSTER_ONLY: [&str; 16] = [
    "AllocatedStorage",
    "BackupRetentionPeriod",
    "CloudwatchLogsExportConfiguration",
    "DBName",
    "DBPortNumber",
    "DeletionProtection",
    "EnableCloudwatchLogsExports",
    "EnableIAMDatabaseAuthentication",
    "KmsKeyId",
    "ManageMasterUserPassword",
    "MasterUserPassword",
    "MasterUsername",
    "MaxAllocatedStorage",
    "Port",
    "PreferredBackupWindow",
    "VpcSecurityGroupIds",
];

pub(super) fn check_identifier((kind, id): &Key) -> Answer {
    let longest = if matches!(kind, Instance | Cluster | ClusterSnapshot) { 63 } else { 255 };
    let is_plain = |extra: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
    let is_legal = match kind {
        SubnetGroup => is_plain("-._ ") && id != "default",
        _ => is_plain("-") && !id.contains("--") && !id.ends_with('-'),
    };
    Refusal::value(format!(
        "The parameter {} is not a valid identifier. Identifiers must begin with a letter; must contain only ASCII letters, \
         digits, and hyphens; and must not end with a hyphen or contain two consecutive hyphens.",
        kind.id_field()
    ))
    .when(!is_legal || id.len() > longest || !id.starts_with(|c: char| c.is_ascii_alphabetic()))
}

pub(super) fn check_member(params: &Params) -> Answer {
    let owned = CLUSTER_ONLY.iter().find(|name| params.has(name)).or(params.is("MultiAZ").then_some(&"MultiAZ"));
    let Some(name) = owned else { return Ok(()) };
    Err(Refusal::combination(format!("The DB instance is a member of a DB cluster. Set {name} for the DB cluster.")))
}

impl Rds {
    /// Checks the settings of a create or a modify, and spells them as AWS stores them.
    pub(super) async fn check_settings(
        &self,
        kind: Kind,
        version: &Version,
        current: &Element,
        params: &mut Params,
    ) -> Answer {
        if let Some(class) = params.get("DBInstanceClass") {
            engines::check_class(&version.engine, class)?;
        }
        let is_outside = |name, range: std::ops::RangeInclusive<u32>| {
            params.has(name) && params.number(name).is_none_or(|value| !range.contains(&value))
        };
        let shortest = u32::from(kind == Cluster);
        Refusal::value(format!("Invalid backup retention period. Retention period must be between {shortest} and 35."))
            .when(is_outside("BackupRetentionPeriod", shortest..=35))?;
        Refusal::value("Invalid endpoint port. Valid range is 1150 to 65535.")
            .when(is_outside("Port", 1150..=65_535))?;
        Refusal::combination("Requesting a specific availability zone is not valid for Multi-AZ instances.")
            .when(params.is("MultiAZ") && params.has("AvailabilityZone"))?;
        let has_role = params.has("MonitoringRoleArn") || !current.text("MonitoringRoleArn").is_empty();
        Refusal::combination(
            "A MonitoringRoleARN value is required if you specify a MonitoringInterval value other than 0.",
        )
        .when(params.number("MonitoringInterval") > Some(0) && !has_role)?;
        if params.get("MonitoringInterval") == Some("0") {
            params.set("MonitoringRoleArn", "");
        }
        if let Some(group) = params.get(kind.parameter_group().id_field()) {
            self.check_family(&(kind.parameter_group(), group.to_owned()), version)?;
        }
        if params.has(SubnetGroup.id_field()) {
            self.record(&SubnetGroup.key(params))?;
        }
        self.check_security_groups(&params.strings("VpcSecurityGroupIds")).await?;
        for name in ["KmsKeyId", "MasterUserSecretKmsKeyId", "PerformanceInsightsKMSKeyId"] {
            if let Some(key) = params.get(name) {
                params.set(name, self.key_arn(key)?);
            }
        }
        if let Some(window) = params.0.get_mut("PreferredMaintenanceWindow") {
            window.make_ascii_lowercase();
        }
        Ok(())
    }

    pub(super) fn check_family(&self, group: &Key, version: &Version) -> Answer {
        let family = match group.1.strip_prefix("default.") {
            Some(family) => family,
            None => self.record(group)?.described.text("DBParameterGroupFamily"),
        };
        Refusal::combination(format!(
            "The parameter group {} with DBParameterGroupFamily {family} can't be used for this database. Use a parameter group with DBParameterGroupFamily {}.",
            group.1,
            version.family()
        ))
        .when(family != version.family())
    }

    async fn check_security_groups(&self, ids: &[String]) -> Answer {
        if ids.is_empty() {
            return Ok(());
        }
        let mut params = Params::default();
        params.set_strings("GroupId", ids);
        let found = self.moto.query("ec2", "DescribeSecurityGroups", &params).await;
        Refusal::value(format!("Invalid security group, groupId= {}.", ids.join(", "))).when(found.is_err())
    }

    /// Every well-formed key exists. AWS answers with the key's ARN however it was named.
    pub(super) fn key_arn(&self, key: &str) -> Answer<String> {
        let id = match key.rsplit(':').next().unwrap_or_default().split_once('/') {
            Some(("key", _)) if key.starts_with("arn:") => return Ok(key.to_owned()),
            Some(("alias", alias)) => {
                let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(alias);
                format!("{:08x}-0000-4000-8000-{:012x}", hash >> 32, hash as u32)
            }
            _ if key.len() == 36
                && key.trim_start_matches("mrk").chars().all(|c| c.is_ascii_hexdigit() || c == '-') =>
            {
                key.to_owned()
            }
            _ => {
                let message = format!(
                    "The specified KMS key [{key}] does not exist, is not enabled or you do not have permissions to access it."
                );
                return Err(Refusal::new("KMSKeyNotAccessibleFault", message));
            }
        };
        Ok(format!("arn:aws:kms:{}:{}:key/{id}", self.moto.region, self.moto.account))
    }
}
