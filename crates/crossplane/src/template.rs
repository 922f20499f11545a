//! A resource as patch-and-transform describes it: a base, patches, readiness checks and connection details.

use std::collections::BTreeSet;

use corbel_api::TypeRef;
use corbel_compose::FieldPath;
use serde_json::Value;

use crate::{
    go,
    patch::{Patch, PatchSets},
    path::Path,
    pipeline::type_of,
    reader::{Dialect, Node},
    step::{Resource, Secrets},
};

#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub(crate) place: FieldPath,
    /// `resource N` for one without a name.
    pub(crate) name: String,
    pub(crate) is_named: bool,
    /// Without a base, the patches apply to what an earlier step made.
    pub(crate) base: Option<Value>,
    pub(crate) patches: Vec<Patch>,
    /// All must hold. Without any, the `Ready` condition decides.
    pub(crate) checks: Vec<Check>,
    pub(crate) details: Vec<(String, Detail)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Check {
    Always,
    Present(FieldPath, Path),
    Equals(FieldPath, Path, Value),
    /// A condition's type and status.
    Condition(String, String),
}

/// Where one key of the composite's connection details comes from.
#[derive(Clone, Debug)]
pub(crate) enum Detail {
    Value(String),
    SecretKey(String),
    Field(FieldPath, Path),
}

impl Template {
    /// Reads `resources` and `patchSets` of `parent`.
    pub(crate) fn read_all(parent: &Node<'_>) -> Vec<Self> {
        let sets = PatchSets::read(parent.at("patchSets"));
        let (mut position, mut names) = (0, BTreeSet::new());
        parent.at("resources").each(|node| {
            position += 1;
            node.only(&["name", "base", "patches", "readinessChecks", "connectionDetails"]);
            let is_core = node.dialect == Dialect::Core;
            let name = if is_core { node.at("name").text() } else { node.at("name").word() };
            if let Some(name) = name.as_ref().filter(|name| is_core && !names.insert((*name).clone())) {
                node.at("name").error::<()>(format!("two resources are named `{name}`"));
            }
            let base = node.at("base");
            if (base.is_given() || is_core) && base.required().and_then(|base| base.map()).is_some() {
                base.at("kind").word();
                if is_core {
                    base.at("apiVersion").word();
                }
            }
            Some(Self {
                place: node.place(),
                is_named: name.is_some(),
                name: name.unwrap_or_else(|| format!("resource {position}")),
                base: base.is_given().then(|| base.value.clone()),
                patches: sets.read_patches(node.at("patches")),
                checks: node.at("readinessChecks").each(Check::read),
                details: node.at("connectionDetails").each(Detail::read),
            })
        })
    }

    pub(crate) fn type_ref(&self) -> TypeRef {
        self.base.as_ref().map(type_of).unwrap_or_default()
    }

    pub(crate) fn is_ready(&self, observed: &Value) -> Result<bool, String> {
        if self.checks.is_empty() {
            return Ok(condition_status(observed, "Ready") == "True");
        }
        self.checks.iter().try_fold(true, |so_far, check| Ok(so_far && check.holds(observed)?))
    }

    /// Adds the details that are there yet.
    pub(crate) fn add_details(&self, observed: &Resource, details: &mut Secrets) {
        for (name, detail) in &self.details {
            let value = match detail {
                Detail::Value(text) => Some(text.clone().into_bytes()),
                Detail::SecretKey(key) => observed.connection_details.0.get(key).cloned(),
                Detail::Field(_, path) => (path.get(&observed.body).ok().flatten())
                    .map(|value| value.as_str().map_or_else(|| go::to_json(value), str::to_owned).into_bytes()),
            };
            details.0.extend(value.map(|value| (name.clone(), value)));
        }
    }
}

/// The status of an object's condition; `Unknown` if it has none.
pub(crate) fn condition_status<'a>(object: &'a Value, condition_type: &str) -> &'a str {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let condition = conditions.find(|condition| condition["type"] == condition_type);
    condition.and_then(|condition| condition["status"].as_str()).unwrap_or("Unknown")
}

impl Check {
    fn read(node: Node<'_>) -> Option<Self> {
        node.only(&["type", "fieldPath", "matchString", "matchInteger", "matchCondition"]);
        let kinds = ["MatchCondition", "MatchString", "MatchInteger", "MatchTrue", "MatchFalse", "NonEmpty", "None"];
        let field = node.at("fieldPath");
        let wanted = match node.at("type").choice(&kinds, None)? {
            "None" => return Some(Self::Always),
            "NonEmpty" => return Some(Self::Present(field.place(), field.path()?)),
            "MatchCondition" => {
                let condition = node.at("matchCondition").required()?;
                condition.only(&["type", "status"]);
                let part = |field, default: &str| match condition.at(field) {
                    part if !part.is_given() && part.dialect == Dialect::Core => Some(default.to_owned()),
                    part => part.word(),
                };
                return Some(Self::Condition(part("type", "Ready")?, part("status", "True")?));
            }
            "MatchString" => node.at("matchString").required()?.text()?.into(),
            "MatchInteger" => node.at("matchInteger").required()?.integer()?.into(),
            kind => Value::Bool(kind == "MatchTrue"),
        };
        Some(Self::Equals(field.place(), field.path()?, wanted))
    }

    fn holds(&self, observed: &Value) -> Result<bool, String> {
        match self {
            Self::Always => Ok(true),
            Self::Present(_, path) => Ok(path.get(observed)?.is_some()),
            Self::Condition(condition_type, status) => Ok(condition_status(observed, condition_type) == status),
            Self::Equals(_, path, wanted) => match path.get(observed)?.cloned().map(go::as_whole) {
                Some(value) if go::type_name(&value) != go::type_name(wanted) => {
                    Err(format!("`{path}` cannot be compared with {wanted}, because it has another type"))
                }
                value => Ok(value.as_ref() == Some(wanted)),
            },
        }
    }
}

impl Detail {
    fn read(node: Node<'_>) -> Option<(String, Self)> {
        node.only(&["name", "type", "value", "fromConnectionSecretKey", "fromFieldPath"]);
        let (value, key, field) = (node.at("value"), node.at("fromConnectionSecretKey"), node.at("fromFieldPath"));
        let mut kinds = [(value, "FromValue"), (key, "FromConnectionSecretKey"), (field, "FromFieldPath")];
        kinds.sort_by_key(|(source, _)| !source.is_given());
        let detail = match node.at("type").choice_with_core_default(&kinds.map(|(_, kind)| kind))? {
            "FromValue" => Self::Value(value.required()?.text()?),
            "FromFieldPath" => Self::Field(field.place(), field.path()?),
            _ => Self::SecretKey(key.required()?.text()?),
        };
        match (&detail, node.at("name")) {
            (Self::SecretKey(key), name) if !name.is_given() && name.dialect == Dialect::Core => {
                Some((key.clone(), detail))
            }
            (_, name) => Some((name.word()?, detail)),
        }
    }
}
