//! What moto lacks of a replication group: its member cannot be described, and its deletion never ends.

use std::collections::HashMap;

use xmltree::Element;

use super::params::Params;
use super::refusal::{Answer, Refusal};
use super::xml::{branch, leaf};

/// The parameters of each group that exists, by its id.
#[derive(Default)]
pub(super) struct Groups(HashMap<String, Params>);

impl Groups {
    /// The result of a call that moto is not to get.
    pub(super) fn answer(&self, action: &str, params: &Params) -> Answer<Option<Element>> {
        match (action, params.get("ReplicationGroupId")) {
            ("DescribeReplicationGroups", Some(id)) if !self.0.contains_key(id) => {
                Err(Refusal::new("ReplicationGroupNotFoundFault", format!("ReplicationGroup {id} not found.")))
            }
            ("DescribeCacheClusters", _) => {
                let id = params.text("CacheClusterId");
                let group = id.rsplit_once('-').and_then(|(group, _)| self.0.get(group));
                Ok(group.map(|group| branch("", [branch("CacheClusters", [member(id, group)])])))
            }
            _ => Ok(None),
        }
    }

    /// Takes note of a call that moto has accepted.
    pub(super) fn note(&mut self, action: &str, params: Params) {
        let id = params.text("ReplicationGroupId").to_owned();
        match action {
            "CreateReplicationGroup" | "ModifyReplicationGroup" => self.0.entry(id).or_default().0.extend(params.0),
            "DeleteReplicationGroup" => drop(self.0.remove(&id)),
            _ => {}
        }
    }
}

fn member(id: &str, group: &Params) -> Element {
    let given = [
        ("ReplicationGroupId", ""),
        ("CacheNodeType", ""),
        ("CacheSubnetGroupName", "default"),
        ("Engine", "redis"),
        ("EngineVersion", "7.1.0"),
        ("PreferredMaintenanceWindow", "sun:05:00-sun:06:00"),
        ("AtRestEncryptionEnabled", "false"),
        ("TransitEncryptionEnabled", "false"),
        ("AutoMinorVersionUpgrade", "true"),
    ];
    let given = given.map(|(name, default)| leaf(name, group.get(name).unwrap_or(default)));
    let security_group = |id: String| branch("member", [leaf("SecurityGroupId", id), leaf("Status", "active")]);
    let own = [
        leaf("CacheClusterId", id),
        leaf("CacheClusterStatus", "available"),
        branch("SecurityGroups", group.strings("SecurityGroupIds").into_iter().map(security_group)),
    ];
    branch("CacheCluster", given.into_iter().chain(own))
}
