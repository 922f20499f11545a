//! The calls for both kinds of parameter group, which differ only in their names.

use aws_sdk_rds::types::{Parameter, Tag};
use corbel_provider::Result;

use crate::{connection::Region, error::absent_on, listing::all_pages, rds::rds};

pub(super) struct Group<'a> {
    pub(super) region: &'a Region,
    pub(super) name: &'a str,
    pub(super) of_cluster: bool,
}

pub(super) struct Head {
    pub(super) arn: Option<String>,
    pub(super) family: Option<String>,
    pub(super) description: Option<String>,
}

impl Group<'_> {
    pub(super) async fn describe(&self) -> Result<Option<Head>> {
        let (region, name) = (self.region, self.name);
        let found = if self.of_cluster {
            let request = rds(region).describe_db_cluster_parameter_groups().db_cluster_parameter_group_name(name);
            region.call(request.send()).await.map(|page| {
                let group = page.db_cluster_parameter_groups?.pop()?;
                let arn = group.db_cluster_parameter_group_arn;
                Some(Head { arn, family: group.db_parameter_group_family, description: group.description })
            })
        } else {
            let request = rds(region).describe_db_parameter_groups().db_parameter_group_name(name);
            region.call(request.send()).await.map(|page| {
                let group = page.db_parameter_groups?.pop()?;
                let arn = group.db_parameter_group_arn;
                Some(Head { arn, family: group.db_parameter_group_family, description: group.description })
            })
        };
        // The model gives the first code for both kinds.
        let found = absent_on("DBClusterParameterGroupNotFound", absent_on("DBParameterGroupNotFound", found))?;
        Ok(found.flatten().flatten())
    }

    /// The parameters from `source`, or all.
    pub(super) async fn parameters(&self, source: Option<&str>) -> Result<Vec<Parameter>> {
        let (region, name) = (self.region, self.name);
        all_pages(|marker| async move {
            let source = source.map(str::to_owned);
            if self.of_cluster {
                let request = rds(region).describe_db_cluster_parameters().db_cluster_parameter_group_name(name);
                let page = region.call(request.set_source(source).set_marker(marker).send()).await?;
                Ok((page.parameters.unwrap_or_default(), page.marker))
            } else {
                let request = rds(region).describe_db_parameters().db_parameter_group_name(name);
                let page = region.call(request.set_source(source).set_marker(marker).send()).await?;
                Ok((page.parameters.unwrap_or_default(), page.marker))
            }
        })
        .await
    }

    pub(super) async fn create(&self, family: &str, description: &str, tags: Option<Vec<Tag>>) -> Result<()> {
        let (region, name) = (self.region, self.name);
        if self.of_cluster {
            let request = rds(region).create_db_cluster_parameter_group().db_cluster_parameter_group_name(name);
            let request = request.db_parameter_group_family(family).description(description).set_tags(tags);
            region.call(request.send()).await.map(drop)
        } else {
            let request = rds(region).create_db_parameter_group().db_parameter_group_name(name);
            let request = request.db_parameter_group_family(family).description(description).set_tags(tags);
            region.call(request.send()).await.map(drop)
        }
    }

    pub(super) async fn modify(&self, parameters: Vec<Parameter>) -> Result<()> {
        let (region, name) = (self.region, self.name);
        if self.of_cluster {
            let request = rds(region).modify_db_cluster_parameter_group().db_cluster_parameter_group_name(name);
            region.call(request.set_parameters(Some(parameters)).send()).await.map(drop)
        } else {
            let request = rds(region).modify_db_parameter_group().db_parameter_group_name(name);
            region.call(request.set_parameters(Some(parameters)).send()).await.map(drop)
        }
    }

    /// Left out, the flag would reset every parameter.
    pub(super) async fn reset(&self, parameters: Vec<Parameter>) -> Result<()> {
        let (region, name) = (self.region, self.name);
        if self.of_cluster {
            let request = rds(region).reset_db_cluster_parameter_group().db_cluster_parameter_group_name(name);
            region.call(request.reset_all_parameters(false).set_parameters(Some(parameters)).send()).await.map(drop)
        } else {
            let request = rds(region).reset_db_parameter_group().db_parameter_group_name(name);
            region.call(request.reset_all_parameters(false).set_parameters(Some(parameters)).send()).await.map(drop)
        }
    }

    pub(super) async fn delete(&self) -> Result<()> {
        let (region, name) = (self.region, self.name);
        if self.of_cluster {
            let request = rds(region).delete_db_cluster_parameter_group().db_cluster_parameter_group_name(name);
            region.call(request.send()).await.map(drop)
        } else {
            region.call(rds(region).delete_db_parameter_group().db_parameter_group_name(name).send()).await.map(drop)
        }
    }
}
