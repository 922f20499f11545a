//! Fetching a provider's archive from a registry, a network mirror or an OCI repository.

use std::{fmt::Display, path::Path};

use corbel_registry::{
    Reference, Repository,
    http::{Url, copy, document, get, url, url_on},
};
use serde_json::Value;
use tokio::fs::File;

use super::{Address, InstallError, PLATFORM, Result, archive::LARGEST_PACKAGE, at};
use crate::api::{Origin, Release};

/// Writes the archive to `file`. Returns the hashes that its source states, of which it must have one.
pub(super) async fn archive(release: &Release, address: &Address, file: &Path) -> Result<Vec<String>> {
    let mut out = File::create(file).await.map_err(at(file))?;
    let (url, hashes) = match &release.from {
        Some(Origin::Oci(repository)) => {
            return from_oci(repository, &release.version, &mut out).await.map(|()| Vec::new());
        }
        Some(Origin::Mirror(base)) => in_mirror(base, address, &release.version).await?,
        _ => in_registry(address, &release.version).await?,
    };
    copy(get(&url).await?, &mut out, LARGEST_PACKAGE).await?;
    Ok(hashes)
}

async fn json_at(url: &Url) -> Result<(Value, Url)> {
    Ok(document(get(url).await?).await?)
}

async fn in_registry(address: &Address, version: &str) -> Result<(Url, Vec<String>)> {
    let Address { namespace, type_name, .. } = address;
    let (services, base) = json_at(&url_on(address.host(), ".well-known/terraform.json")?).await?;
    let providers = text(&services["providers.v1"], &base, "providers")?.trim_end_matches('/');
    let path = format!("{providers}/{namespace}/{type_name}/{version}/download/{}", PLATFORM.replace('_', "/"));
    let (found, base) = json_at(&url(Some(&base), &path)?).await?;
    let hashes = vec![format!("zh:{}", text(&found["shasum"], &base, "checksum")?)];
    Ok((url(Some(&base), text(&found["download_url"], &base, "archive")?)?, hashes))
}

async fn in_mirror(base: &str, address: &Address, version: &str) -> Result<(Url, Vec<String>)> {
    let (base, host, Address { namespace, type_name, .. }) = (base.trim_end_matches('/'), address.host(), address);
    let (listed, base) = json_at(&url(None, &format!("{base}/{host}/{namespace}/{type_name}/{version}.json"))?).await?;
    let archive = &listed["archives"][&*PLATFORM];
    let hashes = items(&archive["hashes"]).filter_map(Value::as_str).map(str::to_owned).collect();
    Ok((url(Some(&base), text(&archive["url"], &base, "archive")?)?, hashes))
}

/// The version's tag leads to an index of platforms, and each of those has the archive as a layer.
async fn from_oci(name: &str, version: &str, out: &mut File) -> Result<()> {
    let mut repository = Repository::new(&Reference::parse(name, None)?, None)?;
    let index = repository.manifest(&version.replace('+', "_")).await?.body;
    let platform = |entry: &Value| Some(format!("{}_{}", entry["os"].as_str()?, entry["architecture"].as_str()?));
    let own = items(&index["manifests"]).find(|entry| platform(&entry["platform"]).as_ref() == Some(&PLATFORM));
    let manifest = repository.manifest(text(&own.unwrap_or(&Value::Null)["digest"], &name, "archive")?).await?.body;
    let layer = items(&manifest["layers"]).find(|layer| layer["mediaType"] == "archive/zip").unwrap_or(&Value::Null);
    text(&layer["digest"], &name, "archive")?;
    Ok(repository.blob(layer, out, LARGEST_PACKAGE).await?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text<'a>(value: &'a Value, source: &impl Display, what: &str) -> Result<&'a str> {
    value.as_str().ok_or_else(|| InstallError::Invalid(format!("{source} names no {what} for {}", *PLATFORM)))
}
