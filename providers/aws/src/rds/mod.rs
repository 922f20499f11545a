//! Amazon RDS and Aurora.

mod attempts;
mod cluster;
mod comparison;
mod copies;
mod instance;
mod listed;
mod login;
mod modification;
mod parameter_group;
mod preview;
mod removal;
mod schedule;
mod snapshot;
mod source;
mod status;
mod subnet_group;
pub(crate) mod survey;
mod version;

use std::sync::Arc;

use aws_sdk_rds::{
    Client,
    types::{Tag, VpcSecurityGroupMembership},
};
use corbel_provider::{Context, Marks, Result, Types};

pub(crate) use self::{
    cluster::DbCluster,
    instance::DbInstance,
    parameter_group::{DbClusterParameterGroup, DbParameterGroup},
    snapshot::DbSnapshot,
    subnet_group::DbSubnetGroup,
};
use crate::{
    connection::{Aws, Region},
    tags::{TagChange, TagMap, Tags, Wanted, mark_tags, marks_of},
};

/// The pattern of an instance's or a cluster's identifier. Like any, it keeps ARNs of other accounts out.
const IDENTIFIER: &str = "^[a-zA-Z](-?[a-zA-Z0-9])*$";
/// Days of automated backups. AWS's own default is one.
const DEFAULT_RETENTION: i32 = 7;
const DESCRIPTION: &str = "Managed by Corbel";

fn rds(region: &Region) -> Arc<Client> {
    region.client(Client::new)
}

/// Whether a parameter group is one of AWS's own. Those exist only once a database has been left to get one.
fn is_default_group(name: &str) -> bool {
    name.starts_with("default.")
}

/// RDS reports the group `default` where none was named, and a restore gets it by naming none.
fn chosen_subnet_group(name: Option<&str>) -> Option<String> {
    name.filter(|name| *name != "default").map(str::to_owned)
}

fn security_group_ids(groups: &[VpcSecurityGroupMembership]) -> Vec<String> {
    let mut ids: Vec<String> = groups.iter().filter_map(|group| group.vpc_security_group_id.clone()).collect();
    ids.sort();
    ids
}

fn tag_map(tags: &[Tag]) -> TagMap {
    tags.iter().filter_map(|tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()))).collect()
}

fn marks_in(tags: &[Tag]) -> Marks {
    marks_of(&tag_map(tags))
}

fn tag_list(tags: &TagMap) -> Option<Vec<Tag>> {
    Some(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

/// The tags of a create call.
fn initial_tags<K: Types<Provider = Aws>>(cx: &Context<'_, K>, tags: Option<&Tags>, marks: &Marks) -> Option<Vec<Tag>> {
    tag_list(&Wanted::of(cx, tags).with_marks(marks))
}

/// The ARN of a resource, and what has to change about its tags.
pub(crate) struct Tagging {
    region: Region,
    arn: String,
    change: TagChange,
}

impl Tagging {
    /// For the groups, which are described without their tags.
    async fn read(region: &Region, arn: Option<&str>) -> Result<TagMap> {
        let request = rds(region).list_tags_for_resource().resource_name(arn.unwrap_or_default());
        Ok(tag_map(region.call(request.send()).await?.tag_list()))
    }

    async fn apply(&self) -> Result<()> {
        if !self.change.remove.is_empty() {
            let request = rds(&self.region).remove_tags_from_resource().resource_name(&self.arn);
            self.region.call(request.set_tag_keys(Some(self.change.remove.clone())).send()).await?;
        }
        self.add(&self.change.add).await
    }

    async fn mark(&self, marks: &Marks) -> Result<()> {
        self.add(&mark_tags(marks)).await
    }

    async fn add(&self, tags: &TagMap) -> Result<()> {
        if !tags.is_empty() {
            let request = rds(&self.region).add_tags_to_resource().resource_name(&self.arn).set_tags(tag_list(tags));
            self.region.call(request.send()).await?;
        }
        Ok(())
    }
}
