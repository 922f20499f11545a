//! `DBSnapshot`.

use aws_sdk_rds::types;
use corbel_provider::{Context, Differences, Effect, Kind, Marks, Observed, Password, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    IDENTIFIER, Tagging, initial_tags, marks_in, rds,
    removal::require_idle,
    source::{Source, held},
    status, tag_map,
};
use crate::{
    config::RegionName,
    connection::Aws,
    listing::find,
    tags::{Tags, Wanted},
};

pub(crate) struct DbSnapshot;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The AWS region.
    region: RegionName,
    /// The instance to take the snapshot of. It must belong to the same namespace.
    #[schemars(length(max = 63), regex(pattern = IDENTIFIER))]
    db_instance_identifier: String,
    /// Tags. Those that others have added are left alone.
    tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The name that a restore refers to.
    identifier: Option<String>,
    /// The snapshot's ARN.
    arn: Option<String>,
    /// AWS's word for what it is doing.
    status: Option<String>,
    /// When it was taken.
    created_at: Option<String>,
    /// The engine version of its data.
    engine_version: Option<String>,
    /// The size of its volume, in GiB.
    allocated_storage: Option<i32>,
    /// The keys of the tags that the spec has set.
    managed_tags: Vec<String>,
}

impl Source for types::DbSnapshot {
    const NOUN: &'static str = "snapshot";

    fn marks(&self) -> Marks {
        marks_in(self.tag_list())
    }

    fn state(&self) -> State {
        status::state(self.status().unwrap_or_default())
    }
}

impl Kind for DbSnapshot {
    const KIND: &'static str = "DBSnapshot";
    const CALLS_PER_POLL: u32 = 0;
    const PLURAL: &'static str = "dbsnapshots";
    const DESCRIPTION: &'static str = "A manual snapshot of an RDS instance, taken once.";
    const EFFECTS: &'static [(&'static str, Effect)] =
        &[("region", Effect::Refused), ("dbInstanceIdentifier", Effect::Refused), ("tags", Effect::InPlace)];
    const STATEFUL: bool = true;
    const COLUMNS: &'static [(&'static str, &'static str)] = &[("Status", "status"), ("Taken", "createdAt")];

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Tagging;

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        let Some(snapshot) = find::<types::DbSnapshot>(&region, cx.name, cx.max_age).await? else { return Ok(None) };
        let mut differences = Differences::default();
        differences.name("dbInstanceIdentifier", Some(&spec.db_instance_identifier), snapshot.db_instance_identifier());
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let change =
            Wanted::of(cx, spec.tags.as_ref()).compare(&tag_map(snapshot.tag_list()), managed, &mut differences);
        let at_provider = Observation {
            identifier: snapshot.db_snapshot_identifier.clone(),
            arn: snapshot.db_snapshot_arn.clone(),
            status: snapshot.status.clone(),
            created_at: snapshot.snapshot_create_time.map(|time| time.to_string()),
            engine_version: snapshot.engine_version.clone(),
            allocated_storage: snapshot.allocated_storage,
            managed_tags: change.managed.clone(),
        };
        let tagging = Tagging { region, arn: snapshot.db_snapshot_arn.clone().unwrap_or_default(), change };
        Ok(Some(Observed::new(snapshot.state(), snapshot.marks(), at_provider, differences, tagging)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        held::<types::DbInstance, _>(cx, &region, &spec.db_instance_identifier).await?;
        let request = rds(&region)
            .create_db_snapshot()
            .db_snapshot_identifier(cx.name)
            .db_instance_identifier(&spec.db_instance_identifier)
            .set_tags(initial_tags(cx, spec.tags.as_ref(), marks));
        region.call(request.send()).await.map(drop)
    }

    async fn update(_: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        observed.live.apply().await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        require_idle(cx.name, &observed.state)?;
        let region = &observed.live.region;
        region.call(rds(region).delete_db_snapshot().db_snapshot_identifier(cx.name).send()).await.map(drop)
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        observed.live.mark(marks).await
    }
}
