//! The `spec` of a ClusterProviderConfig: the provider's own settings, and what its process gets.

use std::{collections::BTreeMap, num::NonZeroU32};

use corbel_api::Reason;
use corbel_provider::{Credentials, Error, Result, SecretRef};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    model::{Datum, Reader},
    plugin::Surroundings,
    program::Program,
};

const DEFAULT_POLL_RATE: u32 = 10;

#[derive(Deserialize)]
#[serde(from = "Fields")]
pub(crate) struct Config {
    fields: Fields,
    /// The Secrets that the settings refer to.
    references: Vec<SecretRef>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Fields {
    /// What the provider's process gets. It sees nothing else of the controller's.
    process: Option<Process>,
    /// The most settled resources of one account that are read in a second; 10, if omitted.
    #[schemars(range(min = 1, max = 10_000))]
    polls_per_second: Option<NonZeroU32>,
    #[serde(flatten)]
    #[schemars(skip)]
    settings: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Process {
    /// Environment variables.
    env: Option<BTreeMap<String, String>>,
    /// Secrets whose keys become environment variables.
    env_from: Option<Vec<SecretRef>>,
    /// Variables to copy from the controller's environment, such as those of a workload identity.
    inherit_env: Option<Vec<String>>,
    /// Files and folders of the controller's that it may read. So can any field that reads a file.
    readable_paths: Option<Vec<String>>,
}

impl JsonSchema for Config {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Config".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Fields::json_schema(generator)
    }
}

impl From<Fields> for Config {
    fn from(fields: Fields) -> Self {
        let mut references = Vec::new();
        let mut unseen: Vec<(&str, &Value)> =
            fields.settings.iter().map(|(key, value)| (key.as_str(), value)).collect();
        while let Some((key, value)) = unseen.pop() {
            match value {
                _ if key.ends_with("SecretRef") => references.extend(SecretRef::deserialize(value).ok()),
                Value::Object(inner) => unseen.extend(inner.iter().map(|(key, value)| (key.as_str(), value))),
                Value::Array(items) => unseen.extend(items.iter().map(|item| ("", item))),
                _ => {}
            }
        }
        Self { fields, references }
    }
}

/// A config, with its Secrets read.
pub(crate) struct Resolved {
    pub(crate) settings: Datum,
    pub(crate) surroundings: Surroundings,
    /// Every value that came from a Secret.
    pub(crate) secrets: Vec<String>,
}

impl Config {
    pub(crate) fn secrets(&self) -> Vec<&SecretRef> {
        self.references.iter().chain(self.fields.process.iter().flat_map(|it| it.env_from.iter().flatten())).collect()
    }

    pub(crate) fn polls_per_second(&self) -> u32 {
        self.fields.polls_per_second.map_or(DEFAULT_POLL_RATE, NonZeroU32::get)
    }

    pub(crate) fn resolve(&self, program: &Program, credentials: &Credentials) -> Result<Resolved> {
        let invalid =
            |why: String| Error::stop(Reason::InvalidProviderConfig, format!("{:?}: {why}", credentials.config()));
        let secret = |reference: &Value| {
            credentials.secret(&SecretRef::deserialize(reference).ok()?).remove(reference["key"].as_str()?)
        };
        let mut settings = program.quirks.settings.clone();
        settings.extend(self.fields.settings.clone());
        let given =
            Reader::new(&secret).read(&program.config, &settings.into()).map_err(|it| invalid(it.to_string()))?;
        if let Some(missing) = given.missing.first() {
            return Err(invalid(format!("Secret {} has no key {}", missing["name"], missing["key"])));
        }

        let Process { env, env_from, inherit_env, readable_paths } = self.fields.process.clone().unwrap_or_default();
        let inherited = inherit_env.iter().flatten().filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
        let from_secrets = env_from.iter().flatten().flat_map(|reference| credentials.secret(reference));
        let env = inherited.chain(from_secrets).chain(env.unwrap_or_default()).collect();
        Ok(Resolved {
            settings: given.config,
            surroundings: Surroundings { env, readable: readable_paths.unwrap_or_default() },
            secrets: self
                .secrets()
                .into_iter()
                .flat_map(|reference| credentials.secret(reference).into_values())
                .collect(),
        })
    }
}
