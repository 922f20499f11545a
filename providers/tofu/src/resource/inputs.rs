//! What a provider is told to make: the spec, with its Secrets' values, the marks and a name.

use corbel_api::{Reason, keys, naming};
use corbel_provider::{Error, Marks, Result, SecretKeyRef};
use serde::Deserialize;
use serde_json::Value;

use super::{Call, Concealer, ResourceKind};
use crate::{
    model::{Datum, Given, Misfit, Reader, Type, path_in_spec, secrets_in},
    plugin::{Failure, Plugin},
};

/// The shortest limit among the types that take a generated name: that of AWS's load balancers.
const NAME_LIMIT: usize = 32;

impl ResourceKind {
    /// A value whose Secret is missing is unknown.
    pub(super) fn config(&self, cx: &Call<'_>, marks: Option<&Marks>) -> Result<Given> {
        let mut given = self.unmarked_config(cx, |_| false)?;
        if let Some((tagging, marks)) = self.tagging.as_ref().zip(marks) {
            tagging.put(&mut given.config, marks);
            if !cx.only_observes() {
                tagging.attribute(&mut given.config, cx.object);
            }
        }
        Ok(given)
    }

    pub(super) fn unmarked_config(&self, cx: &Call<'_>, is_unknown: fn(&Value) -> bool) -> Result<Given> {
        let secret = |reference: &Value| cx.inputs.get(&SecretKeyRef::deserialize(reference).ok()?).cloned();
        let given = Reader::new(&secret).with_unknowns(is_unknown).read(&self.schema.block, cx.parameters);
        let given = given.map_err(|misfit| Error::stop(Reason::InvalidSpec, format!("spec.forProvider.{misfit}")))?;
        Ok(Given { config: self.versioned(given.config), ..given })
    }

    /// Afterwards the state has the name, so an adopted or moved resource keeps its own.
    pub(super) fn config_of_create(&self, cx: &Call<'_>) -> Result<Given> {
        let mut given = self.config(cx, Some(cx.marks))?;
        let name = if self.takes_external_name(cx) { cx.name.to_owned() } else { derived_name(cx) };
        self.name_unless_named(&mut given.config, &name);
        Ok(given)
    }

    /// Whether a new resource gets the name in the annotation.
    pub(super) fn takes_external_name(&self, cx: &Call<'_>) -> bool {
        self.finders.is_named_by_id() && cx.object.annotation(keys::EXTERNAL_NAME) == Some(cx.name)
    }

    pub(super) fn name_unless_named(&self, config: &mut Datum, name: &str) {
        if let Some(field) = &self.finders.generated_name
            && config[field].is_null()
            && config[&format!("{field}_prefix")].is_null()
        {
            config.set(field, Datum::Text(name.to_owned()));
        }
    }

    /// A provider sends a write-only value again only when its version changes, so one that is left out follows it.
    pub(crate) fn versioned(&self, mut config: Datum) -> Datum {
        for field in self.schema.block.fields().iter().filter(|field| field.is_write_only) {
            let version = self.schema.block.field(&format!("{}_version", field.name));
            let Some(version) = version.filter(|it| it.takes_value() && config[&it.name].is_null()) else { continue };
            let value = match &config[&field.name] {
                Datum::Null => continue,
                Datum::Unknown => Datum::Unknown,
                secret => {
                    let digits = self.seal.of("version", &secret.to_plain().to_string());
                    let number = 1 + u32::from_str_radix(&digits[..7], 16).unwrap_or_default();
                    if version.of_type == Type::String {
                        Datum::Text(number.to_string())
                    } else {
                        Datum::Number(number.into())
                    }
                }
            };
            config.set(&version.name, value);
        }
        config
    }

    /// The config, once all its Secrets exist and the provider finds no fault with it.
    pub(super) async fn validated(&self, cx: &Call<'_>, given: Given) -> Result<Datum> {
        if let Some(missing) = given.missing.first() {
            let message = format!("no Secret {} has a key {}", missing["name"], missing["key"]);
            return Err(Error::retry(Reason::NoSecretValue, message));
        }
        let concealer = || self.concealer(cx, &Datum::Null);
        let misfits = self.misfits(&cx.connection.plugin, &given.config).await.map_err(|it| concealer().error(&it))?;
        if misfits.is_empty() {
            return Ok(given.config);
        }
        Err(Error::stop(Reason::InvalidSpec, concealer().text(&Failure::Reported(misfits))))
    }

    /// What the provider finds wrong with a config, at the spec's paths.
    pub(crate) async fn misfits(&self, plugin: &Plugin, config: &Datum) -> Result<Vec<Misfit>, Failure> {
        match plugin.validate(&self.schema, config).await {
            Err(Failure::Reported(misfits)) => Ok(misfits
                .into_iter()
                .map(|it| Misfit { path: path_in_spec(&self.schema.block, &it.path), ..it })
                .collect()),
            other => other.map(|()| Vec::new()),
        }
    }

    /// Hides the credentials, the spec's secret values and those of `resource`.
    pub(super) fn concealer(&self, cx: &Call<'_>, resource: &Datum) -> Concealer {
        let own = secrets_in(&self.schema.block, resource).into_iter().map(|(_, value)| value);
        cx.connection.concealer.clone().with(cx.inputs.values().cloned().chain(own))
    }
}

/// A claim that has moved keeps the names of its first namespace.
pub(super) fn derived_name(cx: &Call<'_>) -> String {
    let (object, installation) = (cx.object, cx.marks.owner.as_deref().and_then(|owner| owner.split('/').next()));
    let (name, kind, namespace) =
        (object.name(), object.type_ref(), object.annotation(keys::NAMED_IN).or(object.namespace()));
    let parts = [installation.unwrap_or_default(), namespace.unwrap_or_default(), kind.group(), &kind.kind, name];
    naming::derive(naming::readable_part(name).unwrap_or(name), &parts, NAME_LIMIT)
}
