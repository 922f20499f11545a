//! `Queue`.

mod spec;

use std::sync::Arc;

use aws_sdk_sqs::{Client, types::QueueAttributeName as Attribute};
use corbel_api::Reason;
use corbel_provider::{
    Context, Details, Differences, Effect, Error, Kind, Marks, Observed, OnClaimDeletion, Password, Result, State,
};
use jiff::{SignedDuration, Timestamp};

use self::spec::{Attributes, Observation, Parameters};
use crate::{
    connection::{Aws, Region},
    error::{absent_on, needs_time},
    tags::{TagChange, TagMap, Wanted, mark_tags, marks_of},
};

/// SQS's documentation says that its counts may miss the messages of the last minute.
const COUNT_LAG: SignedDuration = SignedDuration::from_mins(1);

pub(crate) struct Queue;

pub(crate) struct Live {
    region: Region,
    attributes: Attributes,
    tags: TagChange,
    messages: u64,
}

impl Kind for Queue {
    const KIND: &'static str = "Queue";
    const PLURAL: &'static str = "queues";
    const DESCRIPTION: &'static str = "An encrypted SQS queue.";
    const EFFECTS: &'static [(&'static str, Effect)] = &[
        ("region", Effect::Refused),
        ("name", Effect::Refused),
        ("fifo", Effect::Refused),
        ("contentBasedDeduplication", Effect::InPlace),
        ("visibilityTimeoutSeconds", Effect::InPlace),
        ("messageRetentionSeconds", Effect::InPlace),
        ("delaySeconds", Effect::InPlace),
        ("receiveWaitSeconds", Effect::InPlace),
        ("maximumMessageBytes", Effect::InPlace),
        ("kmsKeyId", Effect::InPlace),
        ("deadLetter", Effect::InPlace),
        ("deleteContents", Effect::InPlace),
        ("tags", Effect::InPlace),
    ];
    const STATEFUL: bool = true;
    const ON_CLAIM_DELETION: OnClaimDeletion = OnClaimDeletion::WhenEmpty;
    const ADOPTED_WITH: Option<&'static [&'static str]> = Some(&["region", "fifo", "deleteContents"]);
    /// No listing shows a queue's settings, so a look costs three calls.
    const POLL_EVERY: u32 = 5;
    const CALLS_PER_POLL: u32 = 3;

    type Provider = Aws;
    type Parameters = Parameters;
    type Observation = Observation;
    type Live = Live;

    fn external_name(parameters: &Parameters) -> Option<String> {
        parameters.name.clone()
    }

    async fn observe(cx: &Context<'_, Self>) -> Result<Option<Observed<Self>>> {
        let (spec, name, region) = (cx.parameters, queue_name(cx), cx.connection.region(&cx.parameters.region).await?);
        let Some((url, tags)) = find(&region, &name).await? else { return Ok(None) };
        let request = sqs(&region).get_queue_attributes().queue_url(&url).attribute_names(Attribute::All);
        let Some(reply) = unless_absent(region.call(request.send()).await)? else { return Ok(None) };
        let live = reply.attributes.unwrap_or_default();

        let mut differences = Differences::default();
        differences.value("name", spec.name.as_ref(), Some(&name));
        differences.value("fifo", Some(spec.fifo), Some(name.ends_with(".fifo")));
        let managed_dead_letter = cx.previous.is_some_and(|previous| previous.manages_dead_letter);
        let attributes = spec.changes(&live, managed_dead_letter, |name| arn(&region, spec, name), &mut differences);
        let is_redrive_due = attributes.contains_key(&Attribute::RedrivePolicy);
        let managed = cx.previous.map_or(&[][..], |previous| &previous.managed_tags);
        let change = Wanted::of(cx, spec.tags.as_ref()).compare(&tags, managed, &mut differences);
        let at_provider = Observation {
            arn: arn(&region, spec, &name),
            name,
            url,
            manages_dead_letter: if is_redrive_due { managed_dead_letter } else { spec.dead_letter.is_some() },
            managed_tags: change.managed.clone(),
        };
        let live = Live { region, attributes, tags: change, messages: messages(&live) };
        Ok(Some(Observed::new(State::Available, marks_of(&tags), at_provider, differences, live)))
    }

    async fn create(cx: &Context<'_, Self>, marks: &Marks, _: Option<&Password>) -> Result<()> {
        let (spec, region) = (cx.parameters, cx.connection.region(&cx.parameters.region).await?);
        check_dead_letter_queue(cx, &region).await?;
        let arn_of = |name: &str| arn(&region, spec, name);
        let mut attributes = spec.changes(&Attributes::new(), false, arn_of, &mut Differences::default());
        attributes.extend(spec.fifo.then(|| (Attribute::FifoQueue, "true".to_owned())));
        attributes.extend(spec.kms_key_id.is_none().then(|| (Attribute::SqsManagedSseEnabled, "true".to_owned())));
        let request = sqs(&region)
            .create_queue()
            .queue_name(queue_name(cx))
            .set_attributes(Some(attributes))
            .set_tags(Some(Wanted::of(cx, spec.tags.as_ref()).with_marks(marks).into_iter().collect()));
        region.call(request.send()).await.map(drop).map_err(|error| match error.reason().as_str() {
            // A name is free again a minute after its queue was deleted.
            code if code.ends_with("QueueDeletedRecently") || code == "QueueNameExists" => needs_time(&error),
            _ => error,
        })
    }

    async fn update(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let (Live { region, attributes, tags, .. }, url) = (&observed.live, &observed.at_provider.url);
        if attributes.contains_key(&Attribute::RedrivePolicy) {
            check_dead_letter_queue(cx, region).await?;
        }
        if !attributes.is_empty() {
            let request = sqs(region).set_queue_attributes().queue_url(url).set_attributes(Some(attributes.clone()));
            region.call(request.send()).await?;
        }
        if !tags.remove.is_empty() {
            let request = sqs(region).untag_queue().queue_url(url).set_tag_keys(Some(tags.remove.clone()));
            region.call(request.send()).await?;
        }
        add_tags(observed, tags.add.clone()).await
    }

    async fn delete(cx: &Context<'_, Self>, observed: &Observed<Self>) -> Result<()> {
        let Live { region, messages, .. } = &observed.live;
        if !cx.discards && cx.parameters.delete_contents != Some(true) {
            require_empty(cx, *messages)?;
        }
        unless_absent(region.call(sqs(region).delete_queue().queue_url(&observed.at_provider.url).send()).await)
            .map(drop)
    }

    async fn mark(_: &Context<'_, Self>, observed: &Observed<Self>, marks: &Marks) -> Result<()> {
        add_tags(observed, mark_tags(marks)).await
    }

    async fn connection_details(
        cx: &Context<'_, Self>,
        observed: &Observed<Self>,
        _: Option<&Password>,
    ) -> Result<Option<Details>> {
        let Observation { name, url, arn, .. } = &observed.at_provider;
        let details = [("name", name.as_str()), ("url", url), ("arn", arn), ("region", cx.parameters.region.as_str())];
        Ok(Some(details.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
    }
}

fn require_empty(cx: &Context<'_, Queue>, messages: u64) -> Result<()> {
    if messages > 0 {
        let discard = cx.way_to_discard("deleteContents");
        return Err(Error::stop(Reason::QueueNotEmpty, format!("{} holds messages; empty it, or {discard}", cx.name)));
    }
    let asked = cx.object["metadata"]["deletionTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    if asked.is_some_and(|asked| Timestamp::now().duration_since(asked) < COUNT_LAG) {
        return Err(Error::wait(Reason::Deleting, format!("{} is deleted if it is still empty in a minute", cx.name)));
    }
    Ok(())
}

/// Those that wait, those that are being worked on and those that are delayed. A count that is missing is not zero.
fn messages(live: &Attributes) -> u64 {
    [
        Attribute::ApproximateNumberOfMessages,
        Attribute::ApproximateNumberOfMessagesNotVisible,
        Attribute::ApproximateNumberOfMessagesDelayed,
    ]
    .iter()
    .map(|count| live.get(count).and_then(|count| count.parse().ok()).unwrap_or(1))
    .sum()
}

fn sqs(region: &Region) -> Arc<Client> {
    region.client(Client::new)
}

fn queue_name(cx: &Context<'_, Queue>) -> String {
    let suffix = if cx.parameters.fifo && !cx.name.ends_with(".fifo") { ".fifo" } else { "" };
    format!("{}{suffix}", cx.name)
}

fn arn(region: &Region, spec: &Parameters, name: &str) -> String {
    format!("arn:{}:sqs:{}:{}:{name}", region.partition(), spec.region.as_str(), region.account_id())
}

/// SQS has one code for this in its JSON protocol, and another that it keeps for older clients.
fn unless_absent<T>(result: Result<T>) -> Result<Option<T>> {
    Ok(absent_on("QueueDoesNotExist", absent_on("AWSSimpleQueueServiceNonExistentQueue", result))?.flatten())
}

/// A queue's URL and tags.
async fn find(region: &Region, name: &str) -> Result<Option<(String, TagMap)>> {
    let reply = unless_absent(region.call(sqs(region).get_queue_url().queue_name(name).send()).await)?;
    let Some(url) = reply.and_then(|reply| reply.queue_url) else { return Ok(None) };
    let reply = unless_absent(region.call(sqs(region).list_queue_tags().queue_url(&url).send()).await)?;
    Ok(reply.map(|reply| (url, reply.tags.into_iter().flatten().collect())))
}

/// Naming a dead-letter queue is a way to send messages to it.
async fn check_dead_letter_queue(cx: &Context<'_, Queue>, region: &Region) -> Result<()> {
    let Some(name) = cx.parameters.dead_letter.as_ref().map(|it| &it.queue_name) else { return Ok(()) };
    let Some((_, tags)) = find(region, name).await? else {
        return Err(Error::wait(Reason::NotFound, format!("the dead-letter queue {name} does not exist")));
    };
    let marks = marks_of(&tags);
    let why = match marks.owner {
        None if !cx.may_adopt => "was not created by Corbel; to use it, set allowAdoption in the provider config",
        Some(_) if !cx.marks.same_tenant(&marks) => "belongs to another namespace or installation",
        _ => return Ok(()),
    };
    Err(Error::stop(Reason::OwnershipConflict, format!("the dead-letter queue {name} {why}")))
}

async fn add_tags(observed: &Observed<Queue>, tags: TagMap) -> Result<()> {
    let region = &observed.live.region;
    if !tags.is_empty() {
        let request = sqs(region).tag_queue().queue_url(&observed.at_provider.url);
        region.call(request.set_tags(Some(tags.into_iter().collect())).send()).await?;
    }
    Ok(())
}
