//! Changes that RDS has accepted. It may undo one, as after a failed upgrade, and only an event tells. Asking again
//! would repeat the outage.

use aws_sdk_rds::{primitives::DateTime, types};
use corbel_api::Reason;
use corbel_provider::{Context, Error, Kind, Result};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{comparison::Comparison, rds, status};
use crate::{connection::Region, listing::all_pages};

/// A change is first seen a moment after it was accepted, and the two clocks may differ.
const MARGIN: SignedDuration = SignedDuration::from_mins(2);
/// RDS files some failures under other categories.
const WORDS_OF_FAILURE: [&str; 7] = ["failed", "cannot", "can't", "could not", "couldn't", "unable", "insufficient"];

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Attempt {
    /// The field of `forProvider`.
    field: String,
    /// Its value. The attempt is forgotten once that is in force, or the spec has another.
    value: Option<String>,
    /// When the change was first seen to be accepted.
    #[schemars(with = "String")]
    since: Timestamp,
    /// Whether RDS was last seen at work on it.
    started: bool,
    /// Why RDS has undone it.
    failure: Option<String>,
}

/// An instance or cluster, as one pass has found it.
pub(super) struct Subject<'a> {
    pub(super) region: &'a Region,
    pub(super) source_type: types::SourceType,
    pub(super) status: &'a str,
}

/// The attempts that are open or have failed now.
pub(super) async fn follow<K: Kind>(
    cx: &Context<'_, K>,
    subject: &Subject<'_>,
    previous: &[Attempt],
    found: &Comparison,
) -> Result<Vec<Attempt>> {
    let differs = |field: &str| found.differences.0.iter().any(|difference| difference.field == field);
    let value_of = |field: &str| cx.object["spec"]["forProvider"].get(field).map(text);
    let (started, is_idle) = (["modifying", "upgrading"].contains(&subject.status), status::is_idle(subject.status));
    let mut accepted = found.accepted.clone();
    accepted.extend((subject.status == "upgrading" && differs("engineVersion")).then(|| "engineVersion".to_owned()));

    let mut attempts = Vec::new();
    for mut attempt in previous.iter().filter(|attempt| attempt.value == value_of(&attempt.field)).cloned() {
        if accepted.remove(&attempt.field) {
            (attempt.started, attempt.failure) = (started || attempt.started && !is_idle, None);
        } else if subject.status == "storage-full" {
            // Only the storage is compared meanwhile, so nothing can be told.
        } else if !differs(&attempt.field) {
            continue;
        } else if attempt.failure.is_none() && is_idle {
            // Without a sign of failure, someone has called the change off, which is drift like any other.
            let Some(failure) = failure_of(&attempt, cx.name, subject).await? else { continue };
            attempt.failure = Some(failure);
        }
        attempts.push(attempt);
    }
    let since = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
    let begin = |field: String| Attempt { value: value_of(&field), field, since, started, failure: None };
    attempts.extend(accepted.into_iter().map(begin));
    Ok(attempts)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

async fn failure_of(attempt: &Attempt, name: &str, subject: &Subject<'_>) -> Result<Option<String>> {
    let Subject { region, source_type, .. } = subject;
    let start = DateTime::from_secs(attempt.since.as_second() - MARGIN.as_secs());
    let events = all_pages(|marker| async move {
        let request = rds(region).describe_events().source_type(source_type.clone()).source_identifier(name);
        let page = region.call(request.start_time(start).set_marker(marker).send()).await?;
        Ok((page.events.unwrap_or_default(), page.marker))
    });
    let events = match events.await {
        Err(error @ Error::Stop { .. }) => return Ok(Some(format!("its events cannot be read: {error}"))),
        events => events?,
    };
    let is_failure = |event: &&types::Event| {
        let message = event.message().unwrap_or_default().to_lowercase();
        event.event_categories().iter().any(|category| category == "failure")
            || WORDS_OF_FAILURE.iter().any(|word| message.contains(word))
    };
    let said = events.iter().filter(is_failure).max_by_key(|event| event.date).and_then(types::Event::message);
    Ok(said.map(|message| format!("{message:?}")).or(attempt.started.then(|| "no event says why".to_owned())))
}

/// A comparison that asks for nothing which has failed, and that ends in saying so. `found` has left nothing out.
pub(super) fn without_failures(attempts: &[Attempt], found: &Comparison) -> Option<Comparison> {
    let failed = || attempts.iter().filter_map(|attempt| Some((attempt, attempt.failure.as_ref()?)));
    let (Attempt { field, value, .. }, failure) = failed().next()?;
    let message = format!(
        "RDS accepted {field} {} and then undid it: {failure}. It is not asked again, since that takes the database \
         down; once the cause is mended, undo the edit and make it anew",
        value.as_deref().unwrap_or_default(),
    );
    let mut held = Comparison { refusal: Some(Error::stop(Reason::ChangeUndone, message)), ..Comparison::default() };
    held.failed = failed().map(|(attempt, _)| attempt.field.clone()).collect();
    held.differences.0 = found.differences.0.iter().filter(|it| held.failed.contains(&it.field)).cloned().collect();
    Some(held)
}
