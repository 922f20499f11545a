//! What the command line asks of providers: schemas, validation, plans and imports.

mod import;
mod outlook;

use std::sync::Arc;

use corbel_api::{Object, TypeRef};
use corbel_provider::DynamicKind;
use serde::Deserialize;
use serde_json::Value;

pub use self::{
    import::{Imported, StateFile},
    outlook::Outlook,
};
use crate::{
    api::{ProviderSpec, ProviderStatus, provider_of},
    manager::crds_of,
    model::{Misfit, Reader},
    package::InstallError,
    plugin::{Failure, Plugin, Surroundings},
    program::Program,
    resource::{ResourceKind, Seal},
};

/// A `Provider` whose program is on this machine. It gets no credentials.
pub struct Installed {
    name: String,
    spec: ProviderSpec,
    program: Arc<Program>,
    /// Those of `spec.kinds` that the provider has.
    kinds: Vec<Arc<ResourceKind>>,
    plugin: Option<Plugin>,
}

impl Installed {
    /// Fetches the program unless the cache has it. Of a cluster's `Provider`, it is the one that runs there.
    pub async fn of(provider: &Object) -> Result<Self, InstallError> {
        Self::sealed_with(provider, "").await
    }

    async fn sealed_with(provider: &Object, key: &str) -> Result<Self, InstallError> {
        let spec = ProviderSpec::deserialize(&provider["spec"]).map_err(|it| InstallError::Invalid(it.to_string()))?;
        let running = ProviderStatus::deserialize(&provider["status"]).unwrap_or_default().installed;
        let program = match &running {
            Some(running) if running.release != spec.release || spec.checksums.is_empty() => {
                Program::install(&running.release, &running.pin_for(&running.release)).await?
            }
            _ => Program::install(&spec.release, &spec.checksums).await?,
        };
        let kind = |name: &String| ResourceKind::new(&program, name, spec.marks_in.as_deref(), Seal::new(key));
        let kinds = spec.kinds.iter().filter_map(kind).map(Arc::new).collect();
        Ok(Self { name: provider.name().to_owned(), spec, program: program.into(), kinds, plugin: None })
    }

    /// The CRDs of its kinds and of its config.
    pub fn crds(&self) -> Vec<Object> {
        crds_of(&self.name, &self.program, self.kinds.iter()).into_iter().map(Object::from).collect()
    }

    /// The entries of `spec.kinds` that the provider lacks, with their positions.
    pub fn unknown_types(&self) -> impl Iterator<Item = (usize, &str)> {
        let listed = self.spec.kinds.iter().map(String::as_str).enumerate();
        listed.filter(|(_, name)| !self.program.schemas.types().any(|known| known == *name))
    }

    /// All that the provider has.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.program.schemas.types()
    }

    /// What the provider's own validation finds in `forProvider`. Nothing if the kind is not one of these, or if the
    /// value does not fit its schema.
    pub async fn misfits(
        &mut self,
        kind: &TypeRef,
        parameters: &Value,
        is_unknown: fn(&Value) -> bool,
    ) -> Result<Vec<Misfit>, String> {
        let Some(kind) = self.kind(kind).cloned() else { return Ok(Vec::new()) };
        let given = Reader::without_secrets().with_unknowns(is_unknown).read(&kind.schema.block, parameters);
        let Some(given) = given.ok().filter(|given| given.config.entries().is_some()) else { return Ok(Vec::new()) };
        let misfits = async { kind.misfits(self.plugin().await?, &kind.versioned(given.config)).await };
        misfits.await.map_err(|failure| failure.to_string())
    }

    fn kind(&self, kind: &TypeRef) -> Option<&Arc<ResourceKind>> {
        self.kinds.iter().find(|it| provider_of(kind) == Some(&self.name) && it.description().kind == kind.kind)
    }

    async fn plugin(&mut self) -> Result<&Plugin, Failure> {
        let plugin = match self.plugin.take().filter(|plugin| !plugin.has_ended()) {
            Some(plugin) => plugin,
            None => self.program.start(&Surroundings::default()).await?,
        };
        Ok(self.plugin.insert(plugin))
    }
}
