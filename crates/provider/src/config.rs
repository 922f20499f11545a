//! Provider configs, and the Secrets that they name.

use corbel_api::{Object, ObjectKey, Query, Reason, TypeRef};
use corbel_runtime::{Runtime, Waker};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    credentials::Credentials,
    error::{Error, Result},
    managed::{ConfigKind, ConfigRef},
    provider::{Provider, type_ref},
};

/// How to reach the external system, and who may.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ConfigSpec<C> {
    /// The namespaces whose resources may use this config; all, if omitted.
    allowed_namespaces: Option<Vec<String>>,
    /// Lets an object take over an existing resource that no other object owns.
    #[serde(default)]
    pub(crate) allow_adoption: bool,
    #[serde(flatten)]
    pub(crate) provider: C,
}

/// The config that a managed resource refers to.
pub(crate) fn reference_of(object: &Object) -> (ConfigKind, ObjectKey) {
    match ConfigRef::deserialize(&object["spec"]["providerConfigRef"]) {
        Ok(ConfigRef { kind: kind @ ConfigKind::ProviderConfig, name }) => {
            (kind, ObjectKey::new(object.namespace(), &name))
        }
        Ok(ConfigRef { kind, name }) => (kind, ObjectKey::new(None, &name)),
        Err(_) => (ConfigKind::ClusterProviderConfig, ObjectKey::new(None, "default")),
    }
}

/// The kind and the key of the provider config that a managed resource uses.
pub fn config_of(object: &Object) -> (TypeRef, ObjectKey) {
    let (kind, key) = reference_of(object);
    (type_ref(object.type_ref().group(), kind.name()), key)
}

pub(crate) fn parse<P: Provider>(config: &Object) -> Result<ConfigSpec<P::Config>> {
    ConfigSpec::deserialize(&config["spec"])
        .map_err(|error| Error::stop(Reason::InvalidProviderConfig, format!("{config:?}: {error}")))
}

/// Reads the config of `object` and its Secrets. `waker` is woken when any of them changes.
pub(crate) async fn resolve<P: Provider>(
    runtime: &Runtime,
    waker: &Waker,
    object: &Object,
) -> Result<(ConfigSpec<P::Config>, Credentials)> {
    let (kind, key) = reference_of(object);
    if kind == ConfigKind::ProviderConfig && !P::HAS_NAMESPACED_CONFIGS {
        return Err(Error::stop(Reason::InvalidSpec, "this provider has only ClusterProviderConfigs"));
    }
    // GitOps tools apply everything at once, so a missing object may be a moment away.
    let config = read(runtime, waker, type_ref(object.type_ref().group(), kind.name()), &key).await?;
    let config = config
        .ok_or_else(|| Error::retry(Reason::NoProviderConfig, format!("{} {key} does not exist", kind.name())))?;
    let spec = parse::<P>(&config)?;
    let namespace = object.namespace().unwrap_or_default();
    if spec.allowed_namespaces.as_ref().is_some_and(|allowed| !allowed.iter().any(|one| one == namespace)) {
        let message = format!("{config:?} does not list the namespace {namespace} in allowedNamespaces");
        return Err(Error::stop(Reason::NamespaceNotAllowed, message));
    }
    let mut secrets = Vec::new();
    for reference in P::secrets(&spec.provider) {
        let key = reference.key(&config)?;
        let missing = || no_credentials(&key, &config);
        secrets.push((reference.clone(), read(runtime, waker, TypeRef::secret(), &key).await?.ok_or_else(missing)?));
    }
    Ok((spec, Credentials { config, secrets }))
}

/// Connects through a provider config outside any controller, reading its Secrets once.
pub async fn connect<P: Provider>(provider: &P, runtime: &Runtime, config: Object) -> Result<P::Connection> {
    let spec = parse::<P>(&config)?;
    let mut secrets = Vec::new();
    for reference in P::secrets(&spec.provider) {
        let key = reference.key(&config)?;
        let secret = runtime.api(&TypeRef::secret()).await?.get(&key).await?;
        secrets.push((reference.clone(), secret.ok_or_else(|| no_credentials(&key, &config))?));
    }
    provider.connect(&spec.provider, &Credentials { config, secrets }).await
}

fn no_credentials(secret: &ObjectKey, config: &Object) -> Error {
    Error::retry(Reason::NoCredentials, format!("Secret {secret}, which {config:?} names, does not exist"))
}

pub(crate) async fn read(runtime: &Runtime, waker: &Waker, kind: TypeRef, key: &ObjectKey) -> Result<Option<Object>> {
    Ok(runtime.read(&Query::named(kind, key.clone()), waker).await?.pop())
}
