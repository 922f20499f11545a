//! Writing a pass's verdict: the status if it differs, and an event if the verdict is news.

use corbel_api::{CommonStatus, Condition, Health, Object, naming::truncate};
use corbel_compose::{Diagnostic, Severity as Level};
use corbel_runtime::{Cache, Error, Next, Runtime, Severity};
use jiff::Timestamp;
use serde_json::Value;

pub(crate) fn common(object: &Object, health: &Health) -> CommonStatus {
    CommonStatus::derive(object, health, Timestamp::now())
}

/// Stores `status`, which reports `health`. Being Ready gets an event only where that ends a warning.
pub(crate) async fn write(
    runtime: &Runtime,
    cache: &Cache,
    object: &Object,
    health: &Health,
    status: Value,
) -> Result<Object, Error> {
    let written = cache.set_status(object, status).await?;
    let cause =
        |object: &Object| object.condition("Ready").map(|ready| (ready["reason"].clone(), ready["message"].clone()));
    let (reason, message) = (health.reason().as_str(), health.message());
    let news = match health {
        _ if cause(object) == cause(&written) => None,
        Health::Progressing { .. } => None,
        Health::Ready => Some((Severity::Normal, "is Ready")),
        Health::Paused => Some((Severity::Normal, message)),
        Health::Retrying { .. } | Health::Stalled { .. } => Some((Severity::Warning, message)),
    };
    if let Some((severity, note)) = news {
        tracing::info!(?object, reason, "{note}");
        let had_trouble = object.condition("Stalled").is_some()
            || object.condition("Synced").is_some_and(|synced| synced["status"] == "False");
        if *health != Health::Ready || had_trouble {
            runtime.event(object, severity, reason, note).await;
        }
    }
    Ok(written)
}

/// Stores a status in Crossplane's shape, in which any condition may tell of `health`. Only trouble gets an event.
pub(crate) async fn write_as_crossplane(
    runtime: &Runtime,
    cache: &Cache,
    object: &Object,
    health: &Health,
    status: Value,
) -> Result<Object, Error> {
    let written = cache.set_status(object, status).await?;
    if let Health::Retrying { reason, message } | Health::Stalled { reason, message } = health {
        let mut stored = object["status"]["conditions"].as_array().into_iter().flatten();
        if !stored.any(|condition| condition["message"] == truncate(message, Condition::MESSAGE_LIMIT)) {
            tracing::info!(?object, reason = reason.as_str(), "{message}");
            runtime.event(object, Severity::Warning, reason.as_str(), message).await;
        }
    }
    Ok(written)
}

/// The verdict on a pass that `error` has ended. A stale read or an absent server is nothing to report.
pub(crate) fn of_failure(error: Error) -> Result<(Health, Next), Error> {
    match error {
        Error::Conflict(_) | Error::Unavailable(_) => Err(error),
        _ => Ok((error.health(), Next::Backoff)),
    }
}

/// What follows a pass that could not even report. Stale reads are routine, and the next pass has newer ones.
pub(crate) fn retry(object: &impl std::fmt::Display, error: &Error) -> Next {
    match error {
        Error::Conflict(_) | Error::NotFound(_) => tracing::debug!(%object, %error, "pass saw stale state"),
        _ => tracing::warn!(%object, %error, "pass failed"),
    }
    Next::Backoff
}

/// The diagnostics of one severity, a line each.
pub(crate) fn lines(diagnostics: &[Diagnostic], level: Level) -> Vec<String> {
    diagnostics.iter().filter(|diagnostic| diagnostic.severity == level).map(ToString::to_string).collect()
}
