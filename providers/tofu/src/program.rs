//! A provider that is on the disk, with its schemas and what else is known about it.

use std::path::PathBuf;

use corbel_api::naming;
use prost::Message;
use serde_json::json;

use crate::{
    api::{Pinned, Release},
    model::Block,
    package::{Cache, Hashes, InstallError, PLATFORM},
    plugin::{Failure, Plugin, Schemas, Surroundings},
    quirks::Quirks,
};

pub(crate) struct Program {
    path: PathBuf,
    /// The provider's own name, such as `aws`.
    pub(crate) type_name: String,
    pub(crate) pinned: Pinned,
    hashes: Hashes,
    pub(crate) schemas: Schemas,
    /// The fields of its config.
    pub(crate) config: Block,
    pub(crate) quirks: &'static Quirks,
}

impl Program {
    /// Nothing is run before it has shown one of `checksums`, if there are any.
    pub(crate) async fn install(release: &Release, checksums: &[String]) -> Result<Self, InstallError> {
        let cache = Cache::of_user()?;
        let package = cache.package(release, checksums).await?;
        let checksum = package.hashes.of_files.clone();
        let name = format!("schemas-{}", naming::digest(&json!([checksum, env!("CARGO_PKG_VERSION")])));
        let schemas = match cache.read(&name).and_then(|bytes| Schemas::decode(&bytes[..]).ok()) {
            Some(schemas) => schemas,
            None => {
                let failed = |failure: Failure| InstallError::Unavailable(failure.to_string());
                let plugin = Plugin::start(&package.program, &package.type_name, &Surroundings::default()).await;
                let schemas = Schemas::ask(&plugin.map_err(failed)?).await.map_err(failed)?;
                cache.keep(&name, &schemas.encode_to_vec())?;
                schemas
            }
        };
        let unreadable = || InstallError::Invalid("the schema of the provider's config cannot be read".to_owned());
        Ok(Self {
            path: package.program,
            pinned: Pinned { release: release.clone(), platform: PLATFORM.clone(), checksum },
            config: schemas.config().ok_or_else(unreadable)?,
            quirks: Quirks::of(&package.type_name),
            type_name: package.type_name,
            hashes: package.hashes,
            schemas,
        })
    }

    /// True too if there are no `checksums`.
    pub(crate) fn has_one_of(&self, checksums: &[String]) -> bool {
        self.hashes.require(checksums, "pinned").is_ok()
    }

    /// A process that is not configured yet.
    pub(crate) async fn start(&self, surroundings: &Surroundings) -> Result<Plugin, Failure> {
        let plugin = Plugin::start(&self.path, &self.type_name, surroundings).await?;
        if self.schemas.must_be_asked() {
            Schemas::ask(&plugin).await?;
        }
        Ok(plugin)
    }
}
