//! One repository of an OCI registry. Everything that is named by a digest is checked against it.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use reqwest::{
    Client, Method, Response, StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LINK, LOCATION, WWW_AUTHENTICATE},
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWrite;

use crate::{
    Error, Login, Reference, Result,
    http::{self, document, successful, unavailable},
};

const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const MOST_PAGES: usize = 100;

/// `sha256:` and the digits.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// An image's manifest, or an index of them.
pub struct Manifest {
    /// That of its bytes.
    pub digest: String,
    /// Its JSON.
    pub body: Value,
}

/// A repository, and the token that it has given.
pub struct Repository {
    base: Url,
    client: Client,
    login: Option<Login>,
    authorization: Option<String>,
}

impl Repository {
    /// Nothing is sent yet.
    pub fn new(reference: &Reference, login: Option<Login>) -> Result<Self> {
        let host = if reference.host == "docker.io" { "index.docker.io" } else { &reference.host };
        let base = http::url_on(host, &format!("v2/{}/", reference.path))?;
        Ok(Self { base, client: http::client()?, login, authorization: None })
    }

    /// The manifest at a tag or a digest.
    pub async fn manifest(&mut self, version: &str) -> Result<Manifest> {
        let url = self.url_of("manifests", version)?;
        let reply = self.send(Method::GET, &url, None).await?;
        read_manifest(reply, version).await
    }

    /// As [`Repository::manifest`], for one that may be missing.
    pub async fn manifest_if_any(&mut self, version: &str) -> Result<Option<Manifest>> {
        let url = self.url_of("manifests", version)?;
        match self.send(Method::GET, &url, None).await? {
            reply if reply.status() == StatusCode::NOT_FOUND => Ok(None),
            reply => read_manifest(reply, version).await.map(Some),
        }
    }

    /// The index of the manifests, such as signatures, that are about the one with this digest.
    pub async fn referrers(&mut self, digest: &str) -> Result<Value> {
        let url = self.url_of("referrers", digest)?;
        let reply = self.send(Method::GET, &url, None).await?;
        if reply.status().is_success() {
            return Ok(document(reply).await?.0);
        }
        Ok(self.manifest_if_any(&digest.replace(':', "-")).await?.map(|index| index.body).unwrap_or_default())
    }

    /// Writes out the blob that an entry of a manifest describes. After an error, `out` must not be used.
    pub async fn blob(&mut self, descriptor: &Value, out: &mut (impl AsyncWrite + Unpin), limit: u64) -> Result<()> {
        let digest = descriptor["digest"].as_str().filter(|digest| Reference::is_digest(digest));
        let digest = digest.ok_or_else(|| Error::Invalid(format!("{} has a layer without a SHA-256", self.base)))?;
        let url = self.url_of("blobs", digest)?;
        let size = descriptor["size"].as_u64().unwrap_or(limit);
        if size > limit {
            return Err(Error::Invalid(format!("{url} is larger than {} MiB", limit >> 20)));
        }
        let mut hash = Sha256::new();
        http::copy_seen(self.send(Method::GET, &url, None).await?, out, size, |chunk| hash.update(chunk)).await?;
        require_digest(&url, digest, &format!("sha256:{}", hex::encode(hash.finalize())))
    }

    /// Every tag.
    pub async fn tags(&mut self) -> Result<Vec<String>> {
        let (mut url, mut tags) = (http::url(Some(&self.base), "tags/list")?, Vec::new());
        for _ in 0..MOST_PAGES {
            let reply = self.send(Method::GET, &url, None).await?;
            let link = reply.headers().get(LINK).and_then(|link| link.to_str().ok());
            let next = link.and_then(|link| Some(link.split_once('<')?.1.split_once('>')?.0.to_owned()));
            let (page, _) = document::<Value>(reply).await?;
            tags.extend(page["tags"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned));
            match next {
                Some(next) => url = http::url(Some(&url), &next)?,
                None => return Ok(tags),
            }
        }
        Err(Error::Invalid(format!("{} has more than {MOST_PAGES} pages of tags", self.base)))
    }

    /// Uploads a blob, unless the repository has it.
    pub async fn push_blob(&mut self, content: Bytes) -> Result<()> {
        let digest = digest_of(&content);
        if self.send(Method::HEAD, &self.url_of("blobs", &digest)?, None).await?.status().is_success() {
            return Ok(());
        }
        let start = http::url(Some(&self.base), "blobs/uploads/")?;
        let binary = "application/octet-stream";
        let reply = successful(self.send(Method::POST, &start, Some((binary, Bytes::new()))).await?)?;
        let place = reply.headers().get(LOCATION).and_then(|place| place.to_str().ok());
        let mut place =
            http::url(Some(&start), place.ok_or_else(|| Error::Invalid(format!("{start} starts no upload")))?)?;
        place.query_pairs_mut().append_pair("digest", &digest);
        successful(self.send(Method::PUT, &place, Some((binary, content))).await?).map(drop)
    }

    /// Stores a manifest under a tag, and returns its digest.
    pub async fn push_manifest(&mut self, tag: &str, manifest: &Value) -> Result<String> {
        let (url, content) = (self.url_of("manifests", tag)?, Bytes::from(manifest.to_string()));
        let body = (manifest["mediaType"].as_str().unwrap_or_default(), content.clone());
        successful(self.send(Method::PUT, &url, Some(body)).await?).map(|_| digest_of(&content))
    }

    /// A manifest's own text may give `name`, so it is never trusted to be one segment.
    fn url_of(&self, collection: &str, name: &str) -> Result<Url> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c)) && !name.starts_with('.');
        if !is_plain || name.is_empty() {
            return Err(Error::Invalid(format!("{name:?} is neither a tag nor a digest")));
        }
        http::url(Some(&self.base), &format!("{collection}/{name}"))
    }

    /// Answers one challenge. What proves the login goes to no other origin than the registry's.
    async fn send(&mut self, method: Method, url: &Url, body: Option<(&str, Bytes)>) -> Result<Response> {
        let mut may_log_in = true;
        loop {
            let mut request = http::request(&self.client, method.clone(), url)?.header(ACCEPT, MANIFESTS);
            if let Some(authorization) = self.authorization.as_ref().filter(|_| url.origin() == self.base.origin()) {
                request = request.header(AUTHORIZATION, authorization);
            }
            if let Some((content_type, content)) = &body {
                request = request.header(CONTENT_TYPE, *content_type).body(content.clone());
            }
            let reply = request.send().await.map_err(|error| unavailable(url)(error.without_url()))?;
            let is_challenged =
                reply.status() == StatusCode::UNAUTHORIZED && reply.url().origin() == self.base.origin();
            if !is_challenged || !std::mem::take(&mut may_log_in) {
                return Ok(reply);
            }
            let challenge = reply.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok()).unwrap_or_default();
            self.authorization = self.answer(challenge).await?;
        }
    }

    async fn answer(&self, challenge: &str) -> Result<Option<String>> {
        let basic = self.login.as_ref().map(|it| BASE64_STANDARD.encode(format!("{}:{}", it.user, it.password)));
        let basic = basic.map(|pair| format!("Basic {pair}"));
        let challenges = http_auth::parse_challenges(challenge).unwrap_or_default();
        let Some(bearer) = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("Bearer")) else {
            return Ok(basic);
        };
        let parameter =
            |name: &str| bearer.params.iter().find(|(key, _)| *key == name).map(|(_, it)| it.to_unescaped());
        let mut issuer = http::url(Some(&self.base), &parameter("realm").unwrap_or_default())?;
        issuer.query_pairs_mut().extend_pairs(["service", "scope"].iter().filter_map(|it| Some((it, parameter(it)?))));
        let request = http::request(&self.client, Method::GET, &issuer)?;
        let request = basic.into_iter().fold(request, |request, basic| request.header(AUTHORIZATION, basic));
        let (issued, _) = document::<Value>(request.send().await.map_err(unavailable(&issuer))?).await?;
        Ok(issued["token"].as_str().or(issued["access_token"].as_str()).map(|token| format!("Bearer {token}")))
    }
}

async fn read_manifest(reply: Response, version: &str) -> Result<Manifest> {
    let (url, bytes) = (reply.url().clone(), http::small_body(reply).await?);
    let digest = digest_of(&bytes);
    if version.contains(':') {
        require_digest(&url, version, &digest)?;
    }
    let body =
        serde_json::from_slice(&bytes).map_err(|error| Error::Invalid(format!("{url} is no manifest: {error}")))?;
    Ok(Manifest { digest, body })
}

fn require_digest(url: &Url, wanted: &str, found: &str) -> Result<()> {
    if wanted == found {
        Ok(())
    } else {
        Err(Error::Invalid(format!("{url} has other content, whose digest is {found}")))
    }
}
