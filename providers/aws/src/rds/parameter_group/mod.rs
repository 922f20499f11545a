//! `DBParameterGroup` and `DBClusterParameterGroup`.

mod batches;
mod calls;
mod spelling;

use std::collections::BTreeMap;

use aws_sdk_rds::types::{ApplyMethod, Parameter};
use corbel_provider::{Context, Differences, Effect, Kind, Marks, Observed, Password, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{batches::batches, calls::Group};
use super::{DESCRIPTION, Tagging, initial_tags};
use crate::{
    config::RegionName,
    connection::{Aws, Region},
    tags::{Tags, Wanted, marks_of},
};

pub(crate) struct ParameterGroup<const OF_CLUSTER: bool>;
pub(crate) type DbParameterGroup = ParameterGroup<false>;
pub(crate) type DbClusterParameterGroup = ParameterGroup<true>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The AWS region.
    region: RegionName,
    /// The engine and major version, such as `postgres16` or `aurora-mysql8.0`.
    #[schemars(length(min = 1, max = 64))]
    family: String,
    /// What the group is for.
    #[schemars(length(min = 1, max = 255))]
    description: Option<String>,
    /// Values by name. Any other is reset, except in an adopted group. A static one takes a reboot of each instance.
    parameters: Option<BTreeMap<String, String>>,
    /// Tags. Those that others have added are left alone.
    tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The name that instances or clusters refer to.
    name: String,
    /// The group's ARN.
    arn: Option<String>,
    /// The names of the parameters that the spec has set.
    managed_parameters: Vec<String>,
    /// The keys of the tags that the spec has set.
    managed_tags: Vec<String>,
}

pub(crate) struct Live {
    tagging: Tagging,
    known: BTreeMap<String, Parameter>,
    to_set: Vec<String>,
    to_reset: Vec<String>,
}

impl<const OF_CLUSTER: bool> ParameterGroup<OF_CLUSTER> {
    fn group<'a>(cx: &Context<'a, Self>, region: &'a Region) -> Group<'a> {
        Group { region, name: cx.name, of_cluster: OF_CLUSTER }
    }
}

impl<const OF_CLUSTER: bool> Kind for ParameterGroup<OF_CLUSTER> {
    const KIND: &'static str = if OF_CLUSTER { "DBClusterParameterGroup" } else { "DBParameterGroup" };
    const PLURAL: &'static str = if OF_CLUSTER { "dbclusterparametergroups" } else { "dbparametergroups" };
    const DESCRIPTION: &'static str =
        if OF_CLUSTER { "Engine settings for Aurora clusters." } else { "Engine settings for RDS instances." };
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("region", Effect::Refused),
        ("family", Effect::Refused),
        ("description", Effect::Refused),
        ("parameters", Effect::Deferred),
        ("tags", Effect::InPlace),
    ];
    // No listing holds parameters or tags, so each look costs three calls or more.
    const POLL_EVERY: u32 = 5;
    const CALLS_PER_POLL: u32 = 3;
    const REPLACEABLE: bool = true;

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Live;

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let group = Self::group(cx, &region);
        let Some(head) = group.describe().await? else { return Ok(None) };
        let tags = Tagging::read(&region, head.arn.as_deref()).await?;
        let marks = marks_of(&tags);

        let wanted = spec.parameters.clone().unwrap_or_default();
        let mut known = by_name(group.parameters(Some("user")).await?);
        let were_managed = cx.previous.map_or(&[][..], |previous| &previous.managed_parameters);
        let is_all_ours = marks.is_created_by_corbel();
        let unwanted = known.keys().filter(|name| !wanted.contains_key(*name));
        let to_reset: Vec<String> =
            unwanted.filter(|name| is_all_ours || were_managed.contains(name)).cloned().collect();
        // A value that equals the default does not count as the user's. The full list also tells which are static.
        if wanted.keys().any(|name| !known.contains_key(name)) {
            known = by_name(group.parameters(None).await?);
        }

        let mut differences = Differences::default();
        differences.name("family", Some(&spec.family), head.family.as_deref());
        differences.value("description", spec.description.as_ref(), head.description.as_ref());
        let value_of = |name: &str| known.get(name).and_then(Parameter::parameter_value);
        let mut to_set = Vec::new();
        for (name, value) in &wanted {
            if !known.get(name).is_some_and(|stored| spelling::has_value(stored, value)) {
                differences.push(&format!("parameters.{name}"), value, value_of(name));
                to_set.push(name.clone());
            }
        }
        for name in &to_reset {
            differences.push(&format!("parameters.{name}"), "", value_of(name));
        }
        let applied = wanted.keys().filter(|name| !to_set.contains(name) || were_managed.contains(name));
        let managed_tags = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let change = Wanted::of(cx, spec.tags.as_ref()).compare(&tags, managed_tags, &mut differences);
        let at_provider = Observation {
            name: cx.name.to_lowercase(),
            arn: head.arn.clone(),
            managed_parameters: applied.chain(&to_reset).cloned().collect(),
            managed_tags: change.managed.clone(),
        };
        let tagging = Tagging { region, arn: head.arn.unwrap_or_default(), change };
        let live = Live { tagging, known, to_set, to_reset };
        Ok(Some(Observed::new(State::Available, marks, at_provider, differences, live)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let description = spec.description.as_deref().unwrap_or(DESCRIPTION);
        Self::group(cx, &region).create(&spec.family, description, initial_tags(cx, spec.tags.as_ref(), marks)).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let Live { tagging, known, to_set, to_reset } = &observed.live;
        let group = Self::group(cx, &tagging.region);
        let parameter = |name: &str| {
            let is_static = known.get(name).and_then(Parameter::apply_type) == Some("static");
            Parameter::builder()
                .parameter_name(name)
                .set_parameter_value(cx.parameters.parameters.as_ref().and_then(|wanted| wanted.get(name).cloned()))
                .apply_method(if is_static { ApplyMethod::PendingReboot } else { ApplyMethod::Immediate })
                .build()
        };
        for batch in batches(to_reset.iter().map(String::as_str)) {
            group.reset(batch.into_iter().map(parameter).collect()).await?;
        }
        for batch in batches(to_set.iter().map(String::as_str)) {
            group.modify(batch.into_iter().map(parameter).collect()).await?;
        }
        tagging.apply().await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        Self::group(cx, &observed.live.tagging.region).delete().await
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        observed.live.tagging.mark(marks).await
    }
}

fn by_name(parameters: Vec<Parameter>) -> BTreeMap<String, Parameter> {
    parameters.into_iter().filter_map(|parameter| Some((parameter.parameter_name.clone()?, parameter))).collect()
}
