//! The kinds of RDS resources, and their irregular names on the wire.

use super::Key;
use crate::aws::params::Params;
use crate::aws::refusal::Refusal;
use Kind::{Cluster, ClusterParameterGroup, ClusterSnapshot, Instance, ParameterGroup, Snapshot, SubnetGroup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::aws) enum Kind {
    Instance,
    Cluster,
    Snapshot,
    ClusterSnapshot,
    SubnetGroup,
    ParameterGroup,
    ClusterParameterGroup,
}

/// Each kind with its noun, the field that names one, and its part of an ARN.
const NAMES: [(Kind, &str, &str, &str); 7] = [
    (Instance, "DBInstance", "DBInstanceIdentifier", "db"),
    (Cluster, "DBCluster", "DBClusterIdentifier", "cluster"),
    (Snapshot, "DBSnapshot", "DBSnapshotIdentifier", "snapshot"),
    (ClusterSnapshot, "DBClusterSnapshot", "DBClusterSnapshotIdentifier", "cluster-snapshot"),
    (SubnetGroup, "DBSubnetGroup", "DBSubnetGroupName", "subgrp"),
    (ParameterGroup, "DBParameterGroup", "DBParameterGroupName", "pg"),
    (ClusterParameterGroup, "DBClusterParameterGroup", "DBClusterParameterGroupName", "cluster-pg"),
];

impl Kind {
    /// Splits an action such as `DescribeDBInstances` into its verb and kind.
    pub(super) fn of_action(action: &str) -> Option<(&str, Self)> {
        let (verb, noun) = action.split_at(action.find("DB")?);
        NAMES.iter().find(|names| names.1 == noun.trim_end_matches('s')).map(|names| (verb, names.0))
    }

    pub(super) fn key_in_arn(arn: &str) -> Option<Key> {
        let (part, id) = arn.splitn(6, ':').nth(5)?.split_once(':')?;
        NAMES.iter().find(|names| names.3 == part).map(|names| (names.0, id.to_owned()))
    }

    pub(super) fn arn_part(self) -> &'static str {
        NAMES[self as usize].3
    }

    pub(super) fn noun(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(in crate::aws) fn plural(self) -> String {
        format!("{}s", self.noun())
    }

    pub(in crate::aws) fn id_field(self) -> &'static str {
        NAMES[self as usize].2
    }

    /// The resource of this kind that a call names.
    pub(super) fn key(self, params: &Params) -> Key {
        (self, params.text(self.id_field()).to_owned())
    }

    /// The kind of a database's snapshots.
    pub(super) fn snapshot(self) -> Self {
        if self == Cluster { ClusterSnapshot } else { Snapshot }
    }

    /// The kind of a database's parameter group.
    pub(super) fn parameter_group(self) -> Self {
        if self == Cluster { ClusterParameterGroup } else { ParameterGroup }
    }

    fn fault_suffix(self) -> &'static str {
        if matches!(self, Cluster | ClusterSnapshot | SubnetGroup) { "Fault" } else { "" }
    }

    /// Calls on cluster parameter groups answer with the errors of the other kind.
    fn error_noun(self) -> &'static str {
        if self == ClusterParameterGroup { ParameterGroup.noun() } else { self.noun() }
    }

    pub(in crate::aws) fn not_found(self, id: &str) -> Refusal {
        let code = format!("{}NotFound{}", self.error_noun(), self.fault_suffix());
        Refusal::new(&code, format!("{} {id} not found.", self.noun()))
    }

    pub(super) fn already_exists(self, id: &str) -> Refusal {
        let suffix = if self == SubnetGroup { "" } else { self.fault_suffix() };
        let code = format!("{}AlreadyExists{suffix}", self.error_noun());
        Refusal::new(&code, format!("{} {id} already exists.", self.noun()))
    }

    pub(super) fn invalid_state(self, message: impl Into<String>) -> Refusal {
        Refusal::new(&format!("Invalid{}State{}", self.error_noun(), self.fault_suffix()), message)
    }
}
