//! `DBSubnetGroup`.

use aws_sdk_rds::types;
use corbel_provider::{Context, Differences, Effect, Kind, Marks, Observed, Password, Result, State};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use tokio::time::Instant;

use super::{DESCRIPTION, Tagging, initial_tags, rds};
use crate::{
    config::RegionName,
    connection::Aws,
    listing::find,
    tags::{TagMap, Tags, Wanted, marks_of},
};

/// Tags take a call for each group, so a settled group's are read once in this many polls, or more rarely where
/// there are so many groups that this would make over two calls a poll.
const TAG_POLLS: u32 = 10;

pub(crate) struct DbSubnetGroup;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The AWS region.
    region: RegionName,
    /// Subnets of one VPC, in at least two availability zones.
    #[schemars(length(min = 2, max = 20))]
    subnet_ids: Vec<String>,
    /// What the group is for.
    #[schemars(length(min = 1, max = 255))]
    description: Option<String>,
    /// Tags. Those that others have added are left alone.
    tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The name that instances and clusters refer to.
    name: Option<String>,
    /// The group's ARN.
    arn: Option<String>,
    /// The VPC of its subnets.
    vpc_id: Option<String>,
    /// The keys of the tags that the spec has set.
    managed_tags: Vec<String>,
}

/// The tags of each group by its name, and when they were read.
#[derive(Default)]
struct KnownTags(Mutex<HashMap<String, (Instant, TagMap)>>);

impl Kind for DbSubnetGroup {
    const KIND: &'static str = "DBSubnetGroup";
    const CALLS_PER_POLL: u32 = 0;
    const PLURAL: &'static str = "dbsubnetgroups";
    const DESCRIPTION: &'static str = "The subnets in which RDS may place a database.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("region", Effect::Refused),
        ("subnetIds", Effect::InPlace),
        ("description", Effect::InPlace),
        ("tags", Effect::InPlace),
    ];
    const REPLACEABLE: bool = true;

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Tagging;

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let known = region.shared::<KnownTags>();
        let Some(group) = find::<types::DbSubnetGroup>(&region, cx.name, cx.max_age).await? else {
            known.0.lock().remove(cx.name);
            return Ok(None);
        };
        let polls = u32::try_from(known.0.lock().len() / 2).unwrap_or(u32::MAX).max(TAG_POLLS);
        let recent = known.0.lock().get(cx.name).filter(|(read, _)| read.elapsed() < cx.max_age * polls).cloned();
        let (read, tags) = match recent {
            Some(recent) => recent,
            None => (Instant::now(), Tagging::read(&region, group.db_subnet_group_arn()).await?),
        };
        known.0.lock().insert(cx.name.to_owned(), (read, tags.clone()));

        let mut differences = Differences::default();
        let subnets = group.subnets().iter().filter_map(types::Subnet::subnet_identifier);
        differences.set("subnetIds", Some(&spec.subnet_ids), subnets);
        differences.value("description", spec.description.as_deref(), group.db_subnet_group_description());
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let change = Wanted::of(cx, spec.tags.as_ref()).compare(&tags, managed, &mut differences);
        let at_provider = Observation {
            name: group.db_subnet_group_name.clone(),
            arn: group.db_subnet_group_arn.clone(),
            vpc_id: group.vpc_id.clone(),
            managed_tags: change.managed.clone(),
        };
        let tagging = Tagging { region, arn: group.db_subnet_group_arn.clone().unwrap_or_default(), change };
        Ok(Some(Observed::new(State::Available, marks_of(&tags), at_provider, differences, tagging)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let request = rds(&region)
            .create_db_subnet_group()
            .db_subnet_group_name(cx.name)
            .db_subnet_group_description(spec.description.as_deref().unwrap_or(DESCRIPTION))
            .set_subnet_ids(Some(spec.subnet_ids.clone()))
            .set_tags(initial_tags(cx, spec.tags.as_ref(), marks));
        region.call(request.send()).await.map(drop)
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let region = &observed.live.region;
        if observed.differences.iter().any(|difference| !difference.field.starts_with("tags.")) {
            let request = rds(region)
                .modify_db_subnet_group()
                .db_subnet_group_name(cx.name)
                .set_db_subnet_group_description(cx.parameters.description.clone())
                .set_subnet_ids(Some(cx.parameters.subnet_ids.clone()));
            region.call(request.send()).await?;
        }
        observed.live.apply().await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let region = &observed.live.region;
        region.call(rds(region).delete_db_subnet_group().db_subnet_group_name(cx.name).send()).await.map(drop)
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        observed.live.mark(marks).await
    }
}
