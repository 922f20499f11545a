//! `SecurityGroup`.

mod calls;
mod query;
mod rules;

use std::collections::BTreeSet;

use corbel_provider::{Context, Differences, Effect, Error, Kind, Marks, Observed, Password, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    calls::Calls,
    rules::{Direction, Permission, Rule},
};
use crate::{
    config::RegionName,
    connection::Aws,
    error::needs_time,
    tags::{TagChange, Tags, Wanted, mark_tags, marks_of},
};

pub(crate) struct SecurityGroup;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The AWS region.
    region: RegionName,
    /// The VPC that the group is in.
    #[schemars(length(max = 32), regex(pattern = "^vpc-[0-9a-f]+$"))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "cannot be changed"}]))]
    vpc_id: String,
    /// What the group is for.
    #[schemars(length(min = 1, max = 255))]
    description: Option<String>,
    /// All that may come in; any other rule is removed. If omitted, nothing may, but an adopted group keeps its rules.
    #[schemars(length(max = 200))]
    ingress: Option<Vec<Rule>>,
    /// All that may go out; any other rule is removed. If omitted, the rules stay, and a new group's allow everything.
    #[schemars(length(max = 200))]
    egress: Option<Vec<Rule>>,
    /// Tags. Those that others have added are left alone.
    tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The id that databases and other groups refer to.
    id: String,
    /// The keys of the tags that the spec has set.
    managed_tags: Vec<String>,
}

pub(crate) struct Live {
    calls: Calls,
    tags: TagChange,
    /// For each direction that is managed: what to authorize, and what to revoke.
    rules: Vec<(Direction, BTreeSet<Permission>, BTreeSet<Permission>)>,
}

impl Kind for SecurityGroup {
    const KIND: &'static str = "SecurityGroup";
    const PLURAL: &'static str = "securitygroups";
    const DESCRIPTION: &'static str = "A VPC security group.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("region", Effect::Refused),
        ("vpcId", Effect::Refused),
        ("description", Effect::Refused),
        ("ingress", Effect::InPlace),
        ("egress", Effect::InPlace),
        ("tags", Effect::InPlace),
    ];
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("Id", "id")];
    const REPLACEABLE: bool = true;

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Live;

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, calls) = (cx.parameters, Calls::open(cx.connection, &cx.parameters.region).await?);
        let Some(group) = calls.describe(&spec.vpc_id, cx.name).await? else { return Ok(None) };
        let marks = marks_of(&group.tags);
        let mut differences = Differences::default();
        differences.value("description", spec.description.as_ref(), group.description.as_ref());

        // Dropping the field with its last rule must close the port.
        let ingress = spec.ingress.as_deref().or(marks.is_created_by_corbel().then_some(&[]));
        let mut rules = Vec::new();
        for (field, direction, desired, live) in [
            ("ingress", Direction::In, ingress, &group.ingress),
            ("egress", Direction::Out, spec.egress.as_deref(), &group.egress),
        ] {
            let Some(desired) = desired else { continue };
            let desired: BTreeSet<Permission> = desired.iter().map(|rule| rule.permission(&group.id)).collect();
            let (lacking, surplus) = (&desired - live, live - &desired);
            if desired != *live {
                differences.push(field, rules::describe(&lacking), Some(rules::describe(&surplus)));
            }
            rules.push((direction, lacking, surplus));
        }
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let tags = Wanted::of(cx, spec.tags.as_ref()).compare(&group.tags, managed, &mut differences);
        let at_provider = Observation { id: group.id, managed_tags: tags.managed.clone() };
        Ok(Some(Observed::new(State::Available, marks, at_provider, differences, Live { calls, tags, rules })))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, calls) = (cx.parameters, Calls::open(cx.connection, &cx.parameters.region).await?);
        let description = spec.description.as_deref().unwrap_or("Managed by Corbel");
        let tags = Wanted::of(cx, spec.tags.as_ref()).with_marks(marks);
        calls.create(&spec.vpc_id, cx.name, description, &tags).await.map_err(passing)
    }

    async fn update(_: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (Live { calls, tags, rules }, id) = (&observed.live, &observed.at_provider.id);
        let mut refusal = None;
        for (direction, lacking, surplus) in rules {
            // New rules first, so that widening one cuts no connection. One that is refused keeps no old one open.
            if !lacking.is_empty() {
                match calls.authorize(id, *direction, lacking).await.map_err(passing) {
                    Err(error @ Error::Retry { .. }) => return Err(error),
                    other => refusal = refusal.or(other.err()),
                }
            }
            if !surplus.is_empty() {
                calls.revoke(id, *direction, surplus).await.map_err(passing)?;
            }
        }
        if !tags.remove.is_empty() {
            calls.untag(id, &tags.remove).await?;
        }
        if !tags.add.is_empty() {
            calls.tag(id, &tags.add).await?;
        }
        refusal.map_or(Ok(()), Err)
    }

    async fn delete(_: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        observed.live.calls.delete(&observed.at_provider.id).await.map_err(passing)
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        observed.live.calls.tag(&observed.at_provider.id, &mark_tags(marks)).await
    }
}

/// EC2's reads lag behind its writes, and a deleted database holds on to its group for minutes.
fn passing(error: Error) -> Error {
    let passing = [
        "DependencyViolation",
        "InvalidGroupDuplicate",
        "InvalidGroupNotFound",
        "InvalidPermissionDuplicate",
        "InvalidPermissionNotFound",
    ];
    if passing.contains(&error.reason().as_str()) { needs_time(&error) } else { error }
}
