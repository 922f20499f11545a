//! One watch request, as a stream of raw JSON.
//!
//! kube's `watcher` decodes every object and hides resource versions. The caches keep objects as text, and need the
//! versions to order their own writes among the watch's events.

use std::{io, pin::pin, time::Duration};

use bytes::Bytes;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http::{Request, header};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Api, Error};

const SERVER_TIMEOUT: Duration = Duration::from_secs(290);
/// The server sends a bookmark each minute, so a longer silence is a dead connection.
const SILENCE_LIMIT: Duration = Duration::from_secs(150);
pub(crate) const WHOLE_OBJECTS: &str = "application/json";
pub(crate) const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub(crate) enum Event<'a> {
    Changed(&'a str),
    Deleted(&'a str),
}

#[derive(Deserialize)]
struct Line<'a, T> {
    #[serde(rename = "type")]
    event_type: &'a str,
    object: T,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: crate::api::PageMeta,
}

/// Delivers events after `version` for as long as none is missed. When it returns, the caller must list again.
pub(crate) async fn follow(
    api: &Api,
    namespace: Option<&str>,
    selector: &str,
    accept: &str,
    mut version: String,
    mut deliver: impl FnMut(Event<'_>),
) -> Error {
    loop {
        let started = tokio::time::Instant::now();
        if let Err(error) = follow_once(api, namespace, selector, accept, &mut version, &mut deliver).await {
            return api.for_collection(error);
        }
        // A server that closes each watch at once must not be asked in a tight loop.
        tokio::time::sleep_until(started + Duration::from_millis(100)).await;
    }
}

async fn follow_once(
    api: &Api,
    namespace: Option<&str>,
    selector: &str,
    accept: &str,
    version: &mut String,
    deliver: &mut impl FnMut(Event<'_>),
) -> Result<(), Error> {
    let path = format!(
        "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={version}{selector}",
        api.collection_path(namespace)?,
        SERVER_TIMEOUT.as_secs(),
    );
    let request = Request::get(path).header(header::ACCEPT, accept).body(Bytes::new()).map_err(Error::unavailable)?;
    let body =
        tokio::time::timeout(SILENCE_LIMIT, api.transport.open(&request)).await.map_err(Error::unavailable)??;
    let mut lines = pin!(body.into_data_stream().map_err(io::Error::other).into_async_read().lines());
    let mut last = None;
    while let Ok(Some(line)) = tokio::time::timeout(SILENCE_LIMIT, lines.next()).await {
        // A connection that breaks has lost nothing: the next watch resumes from `version`.
        let Ok(line) = line else { break };
        let Ok(Line::<&RawValue> { event_type, object }) = serde_json::from_str(&line) else { break };
        match event_type {
            "ADDED" | "MODIFIED" => deliver(Event::Changed(object.get())),
            "DELETED" => deliver(Event::Deleted(object.get())),
            "BOOKMARK" => {}
            _ => return Err(Error::Unavailable(format!("the watch ended: {object}"))),
        }
        last = Some(line);
    }
    if let Some(line) = last {
        let Line::<Versioned> { object, .. } = serde_json::from_str(&line).map_err(Error::unavailable)?;
        *version = object.metadata.resource_version;
    }
    Ok(())
}

/// How long to wait before listing again, after this many failures in a row.
pub(crate) fn relist_delay(failures: u32) -> Duration {
    crate::queue::backoff(failures).min(Duration::from_secs(10))
}
