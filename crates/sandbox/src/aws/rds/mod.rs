//! RDS in one account and region.
//!
//! moto stores, lists and tags the resources. This layer checks each call before moto sees it,
//! holds back what AWS does later, and corrects moto's replies from a [`Record`] of each resource.

mod create;
mod delete;
mod describe;
mod engines;
mod events;
mod groups;
mod kind;
mod modify;
mod parameters;
mod passwords;
mod record;
mod restore;
mod rules;
mod snapshots;
mod storage;
mod tags;
mod transitions;

use std::collections::BTreeMap;
use std::sync::Arc;

use xmltree::Element;

use super::http::Client;
use super::params::Params;
use super::refusal::{Answer, Refusal};
use super::xml::{Fields, branch};
use crate::postgres::Servers;
use events::Disturbances;
pub(super) use kind::Kind;
use kind::Kind::{Cluster, ClusterParameterGroup, ClusterSnapshot, Instance, ParameterGroup, Snapshot, SubnetGroup};
use record::Record;

/// A resource's kind and identifier.
type Key = (Kind, String);

pub(super) struct Rds {
    moto: Client,
    servers: Option<Arc<Servers>>,
    records: BTreeMap<Key, Record>,
    disturbances: Disturbances,
}

impl Rds {
    pub(super) fn new(moto: Client, servers: Option<Arc<Servers>>) -> Self {
        Self { moto, servers, records: BTreeMap::new(), disturbances: Disturbances::default() }
    }

    /// The result of a call. The console never reads stale state.
    pub(super) async fn answer(&mut self, action: &str, mut params: Params, from_console: bool) -> Answer<Element> {
        self.fold_identifiers(&mut params)?;
        tags::check(&params)?;
        match action {
            "CreateDBInstanceReadReplica" => self.create_replica(params).await,
            "RestoreDBInstanceFromDBSnapshot" => self.restore_snapshot(Instance, params).await,
            "RestoreDBClusterFromSnapshot" => self.restore_snapshot(Cluster, params).await,
            "RestoreDBInstanceToPointInTime" => self.restore_point_in_time(Instance, params).await,
            "RestoreDBClusterToPointInTime" => self.restore_point_in_time(Cluster, params).await,
            "PromoteReadReplica" => self.promote_replica(&Instance.key(&params)),
            "DescribeDBParameters" => self.describe_parameters(ParameterGroup, &params),
            "DescribeDBClusterParameters" => self.describe_parameters(ClusterParameterGroup, &params),
            "DescribeEvents" => Ok(self.describe_events(&params)),
            "DescribeDBEngineVersions" => Ok(engines::describe(&params)),
            "AddTagsToResource" | "RemoveTagsFromResource" | "ListTagsForResource" => self.tags(action, &params).await,
            _ => match Kind::of_action(action) {
                Some(("Describe", kind)) => self.describe(kind, params, from_console).await,
                Some(("Create", kind @ (Instance | Cluster))) => self.create(kind, params).await,
                Some(("Modify", kind @ (Instance | Cluster))) => self.modify(kind, params).await,
                Some(("Delete", kind @ (Instance | Cluster))) => self.delete(kind, &params).await,
                Some((verb @ ("Reboot" | "Start" | "Stop"), kind @ (Instance | Cluster))) => {
                    self.power(verb, &kind.key(&params))
                }
                Some(("Create", kind @ (Snapshot | ClusterSnapshot))) => self.create_snapshot(kind, &params).await,
                Some(("Delete", kind @ (Snapshot | ClusterSnapshot))) => self.delete_snapshot(&kind.key(&params)).await,
                // The kinds that are left are the groups.
                Some(("Create", kind)) => self.create_group(kind, params).await,
                Some(("Delete", kind)) => self.delete_group(&kind.key(&params)).await,
                Some(("Modify", SubnetGroup)) => self.modify_subnet_group(&params).await,
                Some((verb @ ("Modify" | "Reset"), kind @ (ParameterGroup | ClusterParameterGroup))) => {
                    self.write_parameters(verb == "Reset", kind, &params)
                }
                // A copy would be a resource without a record.
                Some(("Copy", _)) => Err(Refusal::not_emulated(action)),
                _ => self.call(action, &params).await,
            },
        }
    }

    /// Identifiers are stored in lower case, and many parameters take an ARN in their place.
    fn fold_identifiers(&self, params: &mut Params) -> Answer {
        for (name, value) in &mut params.0 {
            let is_identifier = name.ends_with("Identifier") || name.ends_with("GroupName");
            if !is_identifier || name.contains('.') || name.starts_with("CACertificate") {
                continue;
            }
            if let ["arn", _, "rds", region, _, _, id] = value.splitn(7, ':').collect::<Vec<_>>()[..] {
                Refusal::not_emulated("references to another region").when(region != self.moto.region)?;
                *value = id.to_owned();
            }
            value.make_ascii_lowercase();
        }
        Ok(())
    }

    async fn call(&self, action: &str, params: &Params) -> Answer<Element> {
        self.moto.query("rds", action, params).await
    }

    /// Calls moto's `VERB` for a resource, and returns the resource as moto then describes it.
    async fn call_on(&self, verb: &str, (kind, id): &Key, mut params: Params) -> Answer<Element> {
        params.set(kind.id_field(), id);
        let mut result = self.call(&format!("{verb}{}", kind.noun()), &params).await?;
        Ok(result.take_child(kind.noun()).unwrap_or(result))
    }

    fn record(&self, key: &Key) -> Answer<&Record> {
        self.records.get(key).ok_or_else(|| key.0.not_found(&key.1))
    }

    fn record_mut(&mut self, key: &Key) -> Answer<&mut Record> {
        self.records.get_mut(key).ok_or_else(|| key.0.not_found(&key.1))
    }

    /// The result of a call that answers with its resource.
    fn reply(&self, key: &Key) -> Answer<Element> {
        Ok(branch("Result", [self.view(key)?]))
    }

    fn require_new(&self, key: &Key) -> Answer {
        rules::check_identifier(key)?;
        key.0.already_exists(&key.1).when(self.records.contains_key(key))
    }

    fn require_status(&self, key: &Key, allowed: &[&str]) -> Answer {
        let status = self.status(key, self.record(key)?);
        let message = format!("{} is in state {status}, which does not allow this operation.", key.1);
        key.0.invalid_state(message).when(!allowed.contains(&status))
    }

    /// Instances and clusters.
    fn databases(&self) -> impl Iterator<Item = (&Key, &Record)> {
        self.records.iter().filter(|((kind, _), _)| matches!(kind, Instance | Cluster))
    }

    fn members(&self, cluster: &str) -> Vec<Key> {
        let members = self.databases().filter(|(key, record)| record.cluster(key.0).is_some_and(|of| of.1 == cluster));
        members.map(|(key, _)| key.clone()).collect()
    }

    pub(super) fn uses_security_group(&self, id: &str) -> bool {
        self.databases().any(|(_, record)| {
            record.described.items("VpcSecurityGroups").any(|group| group.text("VpcSecurityGroupId") == id)
        })
    }
}
