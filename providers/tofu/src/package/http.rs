//! Downloads, with bounds on their time and size.

use std::{error::Error, net::IpAddr, time::Duration};

use corbel_runtime::with_causes;
use reqwest::{Client, Response, StatusCode, Url, header::HeaderMap, redirect};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::{InstallError, Result};

/// For a connection, and between two reads.
const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_DOCUMENT: u64 = 4 << 20;
const MOST_REDIRECTS: usize = 10;

/// `text` may be relative to `base`.
pub(super) fn url(base: Option<&Url>, text: &str) -> Result<Url> {
    Url::options().base_url(base).parse(text).map_err(|error| InstallError::Invalid(format!("{text}: {error}")))
}

/// A server on loopback speaks plain HTTP.
pub(super) fn url_on(host: &str, path: &str) -> Result<Url> {
    url(None, &format!("{}://{host}/{path}", if is_loopback(host) { "http" } else { "https" }))
}

/// The reply, whatever its status.
pub(super) async fn get(url: &Url, headers: HeaderMap) -> Result<Response> {
    if !is_safe(url) {
        return Err(InstallError::Invalid(format!("{url} is neither HTTPS nor on loopback")));
    }
    let redirects = redirect::Policy::custom(|to| match is_safe(to.url()) && to.previous().len() < MOST_REDIRECTS {
        true => to.follow(),
        false => to.error("it redirects to plain HTTP, or without end"),
    });
    let client = Client::builder().redirect(redirects).connect_timeout(PATIENCE).read_timeout(PATIENCE).build();
    client.map_err(unavailable(url))?.get(url.clone()).headers(headers).send().await.map_err(unavailable(url))
}

/// With the URL that it came from in the end, to which its own are relative.
pub(super) async fn document<T: DeserializeOwned>(url: &Url, headers: HeaderMap) -> Result<(T, Url)> {
    let (reply, mut body) = (get(url, headers).await?, Vec::new());
    let url = reply.url().clone();
    copy(reply, &mut body, LARGEST_DOCUMENT).await?;
    let found = serde_json::from_slice(&body).map_err(unavailable(&url))?;
    Ok((found, url))
}

/// Fails unless the reply is a success.
pub(super) async fn copy(reply: Response, out: &mut (impl AsyncWrite + Unpin), limit: u64) -> Result<()> {
    let (url, mut length) = (reply.url().clone(), 0);
    if reply.status() == StatusCode::NOT_FOUND {
        return Err(InstallError::Invalid(format!("there is no {url}; are the source and the version right?")));
    }
    let mut reply = reply.error_for_status().map_err(unavailable(&url))?;
    while let Some(chunk) = reply.chunk().await.map_err(unavailable(&url))? {
        length += chunk.len() as u64;
        if length > limit {
            return Err(InstallError::Invalid(format!("{url} is larger than {} MiB", limit >> 20)));
        }
        out.write_all(&chunk).await.map_err(unavailable(&url))?;
    }
    out.flush().await.map_err(unavailable(&url))
}

fn is_safe(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}

/// `host` may end in a port.
fn is_loopback(host: &str) -> bool {
    let bracketed = host.strip_prefix('[').and_then(|rest| rest.split(']').next());
    let host = bracketed.or(host.split(':').next()).unwrap_or_default();
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn unavailable<E: Error>(url: &Url) -> impl Fn(E) -> InstallError {
    move |error| InstallError::Unavailable(format!("cannot fetch {url}: {}", with_causes(&error)))
}
