//! Requests that go only over HTTPS or to loopback, and replies that are read only up to a limit.

use std::{net::IpAddr, time::Duration};

use corbel_runtime::with_causes;
pub use reqwest::Url;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::{Error, Result};

/// For a connection, and between two reads.
const PATIENCE: Duration = Duration::from_secs(60);
const LARGEST_DOCUMENT: u64 = 4 << 20;
const MOST_REDIRECTS: usize = 10;

/// `text` may be relative to `base`. No server elsewhere may lead to one on this machine.
pub fn url(base: Option<&Url>, text: &str) -> Result<Url> {
    let url = Url::options().base_url(base).parse(text).map_err(|error| Error::Invalid(format!("{text}: {error}")))?;
    match base.filter(|base| !may_lead(base, &url)) {
        Some(base) => Err(Error::Invalid(format!("{base} leads to {url}, which is on loopback or not HTTPS"))),
        None => Ok(url),
    }
}

/// A server on loopback speaks plain HTTP.
pub fn url_on(host: &str, path: &str) -> Result<Url> {
    let secure = url(None, &format!("https://{host}/{path}"))?;
    if is_loopback(&secure) { url(None, &format!("http://{host}/{path}")) } else { Ok(secure) }
}

/// The reply, whatever its status.
pub async fn get(url: &Url) -> Result<Response> {
    request(&client()?, Method::GET, url)?.send().await.map_err(unavailable(url))
}

/// A JSON document, with the URL that it came from in the end, to which its own are relative.
pub async fn document<T: DeserializeOwned>(reply: Response) -> Result<(T, Url)> {
    let url = reply.url().clone();
    let found = serde_json::from_slice(&small_body(reply).await?).map_err(unavailable(&url))?;
    Ok((found, url))
}

/// Fails unless the reply is a success.
pub async fn copy(reply: Response, out: &mut (impl AsyncWrite + Unpin), limit: u64) -> Result<()> {
    copy_seen(reply, out, limit, |_| {}).await
}

pub(crate) async fn small_body(reply: Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    copy(reply, &mut body, LARGEST_DOCUMENT).await.map(|()| body)
}

pub(crate) async fn copy_seen(
    reply: Response,
    out: &mut (impl AsyncWrite + Unpin),
    limit: u64,
    mut see: impl FnMut(&[u8]),
) -> Result<()> {
    let (url, mut length) = (without_query(reply.url()), 0);
    let mut reply = successful(reply)?;
    while let Some(chunk) = reply.chunk().await.map_err(|error| unavailable(&url)(error.without_url()))? {
        length += chunk.len() as u64;
        if length > limit {
            return Err(Error::Invalid(format!("{url} is larger than {limit} bytes")));
        }
        see(&chunk);
        out.write_all(&chunk).await.map_err(unavailable(&url))?;
    }
    out.flush().await.map_err(unavailable(&url))
}

pub(crate) fn successful(reply: Response) -> Result<Response> {
    let (url, status) = (without_query(reply.url()), reply.status());
    match status {
        _ if status.is_success() => Ok(reply),
        StatusCode::NOT_FOUND => {
            Err(Error::Invalid(format!("there is no {url}; are the source and the version right?")))
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            Err(Error::Invalid(format!("{url} answers {status}; it needs other credentials, or does not exist")))
        }
        _ => Err(Error::Unavailable(format!("{url} answers {status}"))),
    }
}

pub(crate) fn client() -> Result<Client> {
    let redirects = redirect::Policy::custom(|to| match to.previous() {
        earlier @ [.., from] if earlier.len() < MOST_REDIRECTS && may_lead(from, to.url()) => to.follow(),
        _ => to.error("it redirects to plain HTTP, to loopback, or without end"),
    });
    let client = Client::builder().redirect(redirects).connect_timeout(PATIENCE).read_timeout(PATIENCE).build();
    client.map_err(|error| Error::Unavailable(with_causes(&error)))
}

pub(crate) fn request(client: &Client, method: Method, url: &Url) -> Result<RequestBuilder> {
    if !may_lead(url, url) {
        return Err(Error::Invalid(format!("{url} is neither HTTPS nor on loopback")));
    }
    Ok(client.request(method, url.clone()))
}

pub(crate) fn unavailable<E: std::error::Error>(url: &Url) -> impl Fn(E) -> Error {
    move |error| Error::Unavailable(format!("cannot reach {url}: {}", with_causes(&error)))
}

fn may_lead(from: &Url, to: &Url) -> bool {
    if is_loopback(to) { is_loopback(from) && to.scheme().starts_with("http") } else { to.scheme() == "https" }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A redirect's query may hold a signature.
fn without_query(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_speaks_plain_http_and_only_loopback_leads_there() {
        for (host, scheme) in [("[::1]:5000", "http"), ("127.0.0.1:1", "http"), ("localhost.example", "https")] {
            assert_eq!(url_on(host, "v2/").unwrap().scheme(), scheme);
        }
        let remote = url_on("registry.example", "v2/").unwrap();
        assert!(url(Some(&remote), "https://tokens.example/").is_ok());
        for elsewhere in ["http://tokens.example/", "http://127.0.0.1:1/", "https://localhost/", "file:///etc/passwd"] {
            assert!(url(Some(&remote), elsewhere).is_err(), "{elsewhere}");
        }
    }
}
