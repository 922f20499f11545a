//! Fetching a provider's archive from a registry, a network mirror or an OCI repository.

use std::path::Path;

use reqwest::{
    Url,
    header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE},
};
use serde_json::Value;
use tokio::fs::File;

use super::{
    Address, InstallError, PLATFORM, Result,
    archive::LARGEST_PACKAGE,
    at,
    http::{copy, document, get, url, url_on},
};
use crate::api::{Origin, Release};

const OCI_MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json";

/// An archive, as its source describes it.
struct Offer {
    url: Url,
    headers: HeaderMap,
    hashes: Vec<String>,
}

/// Writes the archive to `file`. Returns the hashes that its source states, of which it must have one.
pub(super) async fn archive(release: &Release, address: &Address, file: &Path) -> Result<Vec<String>> {
    let Offer { url, headers, hashes } = match &release.from {
        Some(Origin::Oci(repository)) => in_oci(repository, &release.version).await?,
        Some(Origin::Mirror(base)) => in_mirror(base, address, &release.version).await?,
        _ => in_registry(address, &release.version).await?,
    };
    copy(get(&url, headers).await?, &mut File::create(file).await.map_err(at(file))?, LARGEST_PACKAGE).await?;
    Ok(hashes)
}

async fn in_registry(address: &Address, version: &str) -> Result<Offer> {
    let (Address { namespace, type_name, .. }, headers) = (address, HeaderMap::new());
    let (services, base) =
        document::<Value>(&url_on(address.host(), ".well-known/terraform.json")?, headers.clone()).await?;
    let providers = text(&services["providers.v1"], &base, "providers")?.trim_end_matches('/');
    let path = format!("{providers}/{namespace}/{type_name}/{version}/download/{}", PLATFORM.replace('_', "/"));
    let (found, base) = document::<Value>(&url(Some(&base), &path)?, headers.clone()).await?;
    let hashes = vec![format!("zh:{}", text(&found["shasum"], &base, "checksum")?)];
    Ok(Offer { url: url(Some(&base), text(&found["download_url"], &base, "archive")?)?, headers, hashes })
}

async fn in_mirror(base: &str, address: &Address, version: &str) -> Result<Offer> {
    let (base, host, Address { namespace, type_name, .. }) = (base.trim_end_matches('/'), address.host(), address);
    let listing = url(None, &format!("{base}/{host}/{namespace}/{type_name}/{version}.json"))?;
    let (listed, base) = document::<Value>(&listing, HeaderMap::new()).await?;
    let archive = &listed["archives"][&*PLATFORM];
    let hashes = items(&archive["hashes"]).filter_map(Value::as_str).map(str::to_owned).collect();
    Ok(Offer { url: url(Some(&base), text(&archive["url"], &base, "archive")?)?, headers: HeaderMap::new(), hashes })
}

/// The version's tag leads to an index of platforms, and each of those has the archive as a layer.
async fn in_oci(repository: &str, version: &str) -> Result<Offer> {
    let misspelt = || InstallError::Invalid(format!("the OCI repository {repository:?} is not HOST/PATH"));
    let (host, path) = repository.split_once('/').ok_or_else(misspelt)?;
    let at = |rest: &str| url_on(host, &format!("v2/{path}/{rest}"));
    let tag = at(&format!("manifests/{}", version.replace('+', "_")))?;
    let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(OCI_MANIFESTS))]);
    headers.extend(anonymous_token(&tag, headers.clone()).await?.map(|token| (AUTHORIZATION, token)));

    let (index, _) = document::<Value>(&tag, headers.clone()).await?;
    let platform = |entry: &Value| Some(format!("{}_{}", entry["os"].as_str()?, entry["architecture"].as_str()?));
    let own = items(&index["manifests"]).find(|entry| platform(&entry["platform"]).as_ref() == Some(&PLATFORM));
    let own = at(&format!("manifests/{}", text(&own.unwrap_or(&Value::Null)["digest"], &tag, "archive")?))?;
    let (manifest, _) = document::<Value>(&own, headers.clone()).await?;
    let layer = items(&manifest["layers"]).find(|layer| layer["mediaType"] == "archive/zip");
    let digest = text(&layer.unwrap_or(&Value::Null)["digest"], &own, "archive")?;
    Ok(Offer { url: at(&format!("blobs/{digest}"))?, headers, hashes: vec![digest.replacen("sha256:", "zh:", 1)] })
}

/// Public repositories want a token too, which anyone gets where their refusal says.
async fn anonymous_token(wanted: &Url, headers: HeaderMap) -> Result<Option<HeaderValue>> {
    let reply = get(wanted, headers).await?;
    let challenge = reply.headers().get(WWW_AUTHENTICATE).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let parameter = |name: &str| challenge?.split_once(&format!("{name}=\""))?.1.split('"').next();
    let Some(realm) = parameter("realm") else { return Ok(None) };
    let mut issuer = url(Some(wanted), realm)?;
    issuer
        .query_pairs_mut()
        .extend_pairs(["service", "scope"].iter().filter_map(|name| Some((name, parameter(name)?))));
    let (issued, _) = document::<Value>(&issuer, HeaderMap::new()).await?;
    let token = issued["token"].as_str().or(issued["access_token"].as_str());
    Ok(token.and_then(|token| format!("Bearer {token}").parse().ok()))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text<'a>(value: &'a Value, source: &Url, what: &str) -> Result<&'a str> {
    value.as_str().ok_or_else(|| InstallError::Invalid(format!("{source} names no {what} for {}", *PLATFORM)))
}
