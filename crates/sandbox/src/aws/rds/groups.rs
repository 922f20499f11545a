//! Subnet groups, and the life of parameter groups.

use std::collections::BTreeSet;

use xmltree::Element;

use super::Kind::SubnetGroup;
use super::record::Record;
use super::{Key, Kind, Rds, engines};
use crate::aws::params::Params;
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;

impl Rds {
    pub(super) async fn create_group(&mut self, kind: Kind, params: Params) -> Answer<Element> {
        let key = kind.key(&params);
        self.require_new(&key)?;
        if kind == SubnetGroup {
            self.check_subnets(&params).await?;
        } else {
            let family = params.text("DBParameterGroupFamily");
            Refusal::value(format!("ParameterGroupFamily {family} is not a valid parameter group family"))
                .when(!engines::is_family(family))?;
        }
        let described = self.call_on("Create", &key, params).await?;
        self.records.insert(key.clone(), Record::new(described));
        self.reply(&key)
    }

    pub(super) async fn modify_subnet_group(&mut self, params: &Params) -> Answer<Element> {
        let key = SubnetGroup.key(params);
        self.record(&key)?;
        self.check_subnets(params).await?;
        self.record_mut(&key)?.described = self.call_on("Modify", &key, params.clone()).await?;
        self.reply(&key)
    }

    async fn check_subnets(&self, params: &Params) -> Answer {
        let ids = params.strings("SubnetIds");
        let mut query = Params::default();
        query.set_strings("SubnetId", &ids);
        let invalid =
            || Refusal::new("InvalidSubnet", format!("Some input subnets in :[{}] are invalid.", ids.join(", ")));
        invalid().when(ids.is_empty())?;
        let found = self.moto.query("ec2", "DescribeSubnets", &query).await.map_err(|_| invalid())?;
        let distinct = |field| found.items("subnetSet").map(|subnet| subnet.text(field)).collect::<BTreeSet<_>>().len();
        invalid().when(distinct("vpcId") > 1)?;
        Refusal::new("DBSubnetGroupDoesNotCoverEnoughAZs", "The DB subnet group doesn't meet Availability Zone (AZ) coverage requirement. Add subnets to cover at least 2 AZs.")
            .when(distinct("availabilityZone") < 2)
    }

    pub(super) async fn delete_group(&mut self, key: &Key) -> Answer<Element> {
        self.record(key)?;
        if let Some((_, user)) = self.users_of(key).first() {
            return Err(key.0.invalid_state(format!(
                "Cannot delete the group '{}' because at least one database: {user} is still using it.",
                key.1
            )));
        }
        self.remove(key).await?;
        Ok(Element::new("Result"))
    }

    pub(super) fn users_of(&self, (kind, name): &Key) -> Vec<Key> {
        let is_named = |record: &Record, path: &str| record.described.text(path) == name;
        let users = self.databases().filter(|(user, record)| match kind {
            SubnetGroup => is_named(record, "DBSubnetGroup") || is_named(record, "DBSubnetGroup/DBSubnetGroupName"),
            _ => user.0.parameter_group() == *kind && record.database.parameter_group.as_ref() == Some(name),
        });
        users.map(|(user, _)| user.clone()).collect()
    }
}
