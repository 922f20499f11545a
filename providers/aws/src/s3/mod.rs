//! `Bucket`.

mod calls;
mod lifecycle;

use corbel_api::Reason;
use corbel_provider::{
    Context, Details, Differences, Effect, Error, Kind, Marks, Observed, OnClaimDeletion, Password, Result, State,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{calls::Calls, lifecycle::Rule};
use crate::{
    config::RegionName,
    connection::Aws,
    tags::{TagChange, TagMap, Tags, Wanted, mark_tags, marks_of},
};

pub(crate) struct Bucket;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    /// The AWS region.
    region: RegionName,
    /// The bucket's name, which no other AWS account may have; derived from the object's, if omitted.
    #[schemars(regex(pattern = "^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$"))]
    name: Option<String>,
    /// Keeps earlier versions of objects. Turning it off keeps those that exist.
    versioning: Option<bool>,
    /// The ARN of the KMS key for new objects. Without one, S3's own keys encrypt them.
    #[schemars(length(max = 2048), regex(pattern = "^arn:[a-z-]+:kms:.+$"))]
    kms_key_id: Option<String>,
    /// Refuses public policies and ACLs. If omitted, that is so for every bucket but an adopted one.
    block_public_access: Option<bool>,
    /// When objects are deleted. If given, these are all the rules that the bucket has.
    #[schemars(length(max = 100))]
    lifecycle_rules: Option<Vec<Rule>>,
    /// Lets deletion destroy every object and version. Otherwise only an empty bucket is deleted.
    delete_contents: Option<bool>,
    /// Tags. Those that others have added are left alone.
    tags: Option<Tags>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The bucket's name.
    name: String,
    /// Its ARN.
    arn: String,
    /// Whether it keeps earlier versions of objects.
    versioning: bool,
    /// The keys of the tags that the spec has set.
    managed_tags: Vec<String>,
}

pub(crate) struct Live {
    calls: Calls,
    tags: TagMap,
    tag_change: TagChange,
    /// Each of these is what to set, if anything.
    block: Option<bool>,
    encrypt: bool,
    versioning: Option<bool>,
    lifecycle: bool,
}

impl Kind for Bucket {
    const KIND: &'static str = "Bucket";
    const PLURAL: &'static str = "buckets";
    const DESCRIPTION: &'static str = "An S3 bucket, private and encrypted.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("region", Effect::Refused),
        ("name", Effect::Refused),
        ("versioning", Effect::InPlace),
        ("kmsKeyId", Effect::InPlace),
        ("blockPublicAccess", Effect::InPlace),
        ("lifecycleRules", Effect::InPlace),
        ("deleteContents", Effect::InPlace),
        ("tags", Effect::InPlace),
    ];
    const STATEFUL: bool = true;
    const ON_CLAIM_DELETION: OnClaimDeletion = OnClaimDeletion::WhenEmpty;
    const ADOPTED_WITH: Option<&'static [&'static str]> = Some(&["region", "deleteContents"]);
    /// No listing shows a bucket's settings, so a look costs up to five calls.
    const POLL_EVERY: u32 = 5;
    const CALLS_PER_POLL: u32 = 5;

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Live;

    fn external_name(parameters: &Parameters) -> Option<String> {
        parameters.name.clone()
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, calls) = (cx.parameters, Calls::new(cx.connection.region(&cx.parameters.region).await?, cx.name)?);
        let Some(tags) = calls.tags().await? else { return Ok(None) };
        let marks = marks_of(&tags);
        // The defaults take calls of their own after the create, so they are compared like fields of the spec.
        let has_defaults = marks.is_created_by_corbel();
        let (is_blocked, encryption, is_versioned) =
            tokio::try_join!(calls.blocks_public_access(), calls.encryption(), calls.is_versioned())?;

        let mut differences = Differences::default();
        differences.value("name", spec.name.as_deref(), Some(cx.name));
        let block = spec.block_public_access.or(has_defaults.then_some(true));
        let block = differences.value("blockPublicAccess", block, Some(is_blocked));
        let key = spec.kms_key_id.as_deref().or((has_defaults && encryption.is_none()).then_some(calls::OWN_KEYS));
        let encrypt = differences.value("kmsKeyId", key, encryption.as_deref()).is_some();
        let versioning = differences.value("versioning", spec.versioning, Some(is_versioned));
        let lifecycle = match &spec.lifecycle_rules {
            Some(rules) => lifecycle::compare(rules, &calls.lifecycle().await?, &mut differences),
            None => false,
        };
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let tag_change = Wanted::of(cx, spec.tags.as_ref()).compare(&tags, managed, &mut differences);
        let at_provider = Observation {
            name: cx.name.to_owned(),
            arn: calls.arn(),
            versioning: is_versioned,
            managed_tags: tag_change.managed.clone(),
        };
        let live = Live { calls, tags, tag_change, block, encrypt, versioning, lifecycle };
        Ok(Some(Observed::new(State::Available, marks, at_provider, differences, live)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, calls) = (cx.parameters, Calls::new(cx.connection.region(&cx.parameters.region).await?, cx.name)?);
        calls.create(&spec.region, &Wanted::of(cx, spec.tags.as_ref()).with_marks(marks)).await
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (spec, live, calls) = (cx.parameters, &observed.live, &observed.live.calls);
        if let Some(block) = live.block {
            calls.set_public_access_block(block).await?;
        }
        if live.encrypt {
            calls.set_encryption(spec.kms_key_id.as_deref()).await?;
        }
        if let Some(versioning) = live.versioning {
            calls.set_versioning(versioning).await?;
        }
        if let Some(rules) = spec.lifecycle_rules.as_deref().filter(|_| live.lifecycle) {
            calls.set_lifecycle(lifecycle::to_aws(rules)?).await?;
        }
        let TagChange { add, remove, .. } = &live.tag_change;
        if !add.is_empty() || !remove.is_empty() {
            let kept = live.tags.clone().into_iter().filter(|(key, _)| !remove.contains(key));
            calls.set_tags(&kept.chain(add.clone()).collect()).await?;
        }
        Ok(())
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (calls, may_empty) = (&observed.live.calls, cx.discards || cx.parameters.delete_contents == Some(true));
        if may_empty {
            calls.delete_some_contents().await?;
        }
        match calls.delete().await {
            Err(error) if error.reason().as_str() != "BucketNotEmpty" => Err(error),
            Err(_) if may_empty => Err(Error::wait(Reason::Deleting, format!("{} is being emptied", cx.name))),
            Err(error) => {
                let discard = cx.way_to_discard("deleteContents");
                let message = format!("{} holds objects or versions; empty it, or {discard}", cx.name);
                Err(Error::stop(error.reason().clone(), message))
            }
            Ok(()) => Ok(()),
        }
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        let Live { calls, tags, .. } = &observed.live;
        calls.set_tags(&tags.clone().into_iter().chain(mark_tags(marks)).collect()).await
    }

    async fn connection_details(
        cx: &Context<'_, Self>,
        observed: &Observed<Self>,
        _: Option<&Password>,
    ) -> Result<Option<Details>> {
        let details =
            [("name", cx.name), ("arn", &observed.at_provider.arn), ("region", cx.parameters.region.as_str())];
        Ok(Some(details.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
    }
}
