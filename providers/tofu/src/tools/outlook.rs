//! Asking the providers of a cluster about specs that are not applied yet, with the cluster's states and credentials.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use corbel_api::{Object, ObjectKey, TypeRef, keys};
use corbel_provider::{Context, Marks, config_of, connect, state_secret};
use corbel_runtime::Runtime;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Installed;
use crate::{
    api::{Provider, provider_of},
    manager::key_secret,
    pool::Pool,
    resource::Forecast,
};

/// It runs only the programs that the cluster runs, whatever the files of a change name.
pub struct Outlook {
    runtime: Runtime,
    namespace: String,
    /// By the Provider's name.
    providers: HashMap<String, Result<(Installed, Pool), String>>,
}

impl Outlook {
    /// `namespace` is Corbel's own.
    pub fn new(runtime: Runtime, namespace: &str) -> Self {
        Self { runtime, namespace: namespace.to_owned(), providers: HashMap::new() }
    }

    /// What would become of the resource of an object that exists, if its spec were that of `proposed`. An error says
    /// why that cannot be told.
    pub async fn forecast(&mut self, proposed: &Object, is_unknown: fn(&Value) -> bool) -> Result<Forecast, String> {
        let (kind, runtime) = (proposed.type_ref(), self.runtime.clone());
        let name = provider_of(&kind).unwrap_or_default();
        if !self.providers.contains_key(name) {
            self.providers.insert(name.to_owned(), self.install(name).await);
        }
        let (installed, pool) = self.providers[name].as_ref().map_err(String::clone)?;
        let served =
            installed.kind(&kind).ok_or_else(|| format!("the Provider {name} does not serve {}", kind.kind))?;
        let object = required(&runtime, &kind, &proposed.key()).await?;
        let Some(external_name) = object.annotation(keys::EXTERNAL_NAME) else { return Ok(Forecast::Gone) };

        // A change must not be able to point one tenant's state at another's credentials.
        let (config_kind, config_key) = config_of(&object);
        let config = required(&runtime, &config_kind, &config_key).await?;
        let connection = connect(pool, &runtime, config).await.map_err(|error| error.to_string())?;
        let parameters = &proposed["spec"]["forProvider"];
        let mut inputs = BTreeMap::new();
        for wanted in served.read_parameters(parameters, is_unknown).map_err(|error| error.to_string())?.1 {
            let value = secret_value(&runtime, &ObjectKey::new(object.namespace(), &wanted.name), &wanted.key).await?;
            inputs.extend(value.map(|value| (wanted, value)));
        }
        let state = secret_value(&runtime, &state_secret(&object), "state").await?;
        let cx = Context {
            connection: &connection,
            object: &object,
            name: external_name,
            parameters,
            previous: None,
            marks: &Marks::default(),
            may_adopt: false,
            predecessor: None,
            restore_from: None,
            discards: false,
            max_age: Duration::ZERO,
            state: state.as_deref(),
            is_state_read: false,
            inputs: &inputs,
        };
        served.forecast(&cx, is_unknown).await.map_err(|error| error.to_string())
    }

    async fn install(&self, name: &str) -> Result<(Installed, Pool), String> {
        let provider = required(&self.runtime, &TypeRef::of::<Provider>(), &ObjectKey::new(None, name)).await?;
        let key = required(&self.runtime, &TypeRef::secret(), &key_secret(&self.namespace)).await?;
        let key = key.secret_data().remove("key").unwrap_or_default();
        let installed = Installed::sealed_with(&provider, &key).await.map_err(|error| error.to_string())?;
        let pool = Pool::new(installed.program.clone(), CancellationToken::new());
        Ok((installed, pool))
    }
}

async fn read(runtime: &Runtime, kind: &TypeRef, key: &ObjectKey) -> Result<Option<Object>, String> {
    async { runtime.api(kind).await?.get(key).await }.await.map_err(|error| error.to_string())
}

async fn required(runtime: &Runtime, kind: &TypeRef, key: &ObjectKey) -> Result<Object, String> {
    read(runtime, kind, key).await?.ok_or_else(|| format!("there is no {} {key}", kind.kind))
}

async fn secret_value(runtime: &Runtime, secret: &ObjectKey, key: &str) -> Result<Option<String>, String> {
    Ok(read(runtime, &TypeRef::secret(), secret).await?.and_then(|secret| secret.secret_data().remove(key)))
}
