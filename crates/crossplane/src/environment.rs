//! Selects EnvironmentConfigs and merges their data, for `spec.environment` and function-environment-configs.

use std::{cmp::Ordering, collections::BTreeMap};

use corbel_api::{LabelSelector, Query, Selection, TypeRef};
use corbel_compose::FieldPath;
use serde_json::{Value, json};

use crate::{
    go,
    merge::overlay,
    path::Path,
    reader::{Dialect, Node},
};

/// Which configs make up an environment.
#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    pub(crate) defaults: Option<Value>,
    pub(crate) sources: Vec<ConfigSource>,
    /// Whether a config that is named but does not exist is skipped.
    pub(crate) optional: bool,
    /// Whether configs are selected anew on each pass, rather than once for a composite.
    pub(crate) always_resolve: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ConfigSource {
    dialect: Dialect,
    kind: TypeRef,
    namespace: Option<String>,
    pub(crate) choice: Choice,
    /// Where in the environment the data goes.
    pub(crate) target: Option<Path>,
}

#[derive(Clone, Debug)]
pub(crate) enum Choice {
    Name(String),
    /// Exactly one config with these labels.
    One(Vec<(String, Label)>),
    Many {
        labels: Vec<(String, Label)>,
        sort_by: Path,
        min: usize,
        max: usize,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Label {
    Value(String),
    Field { place: FieldPath, path: Path, required: bool },
}

impl Environment {
    /// Reads the fields that both dialects have. The caller checks for unknown ones.
    pub(crate) fn read(node: &Node<'_>) -> Self {
        let policy = node.at("policy");
        policy.only(if node.dialect == Dialect::Core { &["resolution", "resolve"] } else { &["resolution"] });
        Self {
            defaults: node.at("defaultData").map().cloned().map(Value::Object),
            sources: node.at("environmentConfigs").each(ConfigSource::read),
            optional: policy.at("resolution").choice(&["Required", "Optional"], Some("Required")) == Some("Optional"),
            always_resolve: policy.at("resolve").choice(&["IfNotPresent", "Always"], Some("IfNotPresent"))
                == Some("Always"),
        }
    }

    /// The defaults, under what an earlier step left, under each config in turn.
    pub(crate) fn merge(&self, earlier: Option<&Value>, configs: &[(Option<&Path>, &Value)]) -> Result<Value, String> {
        let mut environment = json!({});
        for (target, config) in configs.iter().filter(|(_, config)| config["data"].is_object()) {
            let mut layer = json!({});
            match target {
                Some(target) => target.set(&mut layer, config["data"].clone())?,
                None => layer = config["data"].clone(),
            }
            overlay(&mut environment, &layer);
        }
        // The upper layers are joined first, so a scalar in between does not wipe out a map below it.
        for lower in earlier.into_iter().chain(&self.defaults) {
            let upper = std::mem::replace(&mut environment, lower.clone());
            overlay(&mut environment, &upper);
        }
        Ok(with_kind(environment))
    }
}

/// An environment is an object of a kind of its own, which templates and patches can see.
pub(crate) fn with_kind(environment: Value) -> Value {
    let Value::Object(mut fields) = environment else { return with_kind(json!({})) };
    if !fields.contains_key("apiVersion") && !fields.contains_key("kind") {
        fields.insert("apiVersion".to_owned(), "internal.crossplane.io/v1alpha1".into());
        fields.insert("kind".to_owned(), "Environment".into());
    }
    fields.into()
}

/// Crossplane's EnvironmentConfig. Its versions do not differ, so a query for it may be answered at any.
pub fn config_type() -> TypeRef {
    TypeRef::new("apiextensions.crossplane.io/v1beta1", "EnvironmentConfig")
}

impl Choice {
    /// Without modes, a selector takes all that it matches.
    fn read(node: &Node<'_>, has_modes: bool) -> Option<Self> {
        if node.at("type").choice(&["Reference", "Selector"], Some("Reference"))? == "Reference" {
            let reference = node.at("ref").required()?;
            reference.only(&["name"]);
            return Some(Self::Name(reference.at("name").word()?));
        }
        let selector = node.at("selector").required()?;
        selector.only(&["mode", "matchLabels", "minMatch", "maxMatch", "sortByFieldPath"][usize::from(!has_modes)..]);
        let (labels, order) = (selector.at("matchLabels").each(Label::read), selector.at("sortByFieldPath"));
        if has_modes && selector.at("mode").choice(&["Single", "Multiple"], Some("Single"))? == "Single" {
            return Some(Self::One(labels));
        }
        Some(Self::Many {
            labels,
            sort_by: if order.is_given() { order.path() } else { Path::parse("metadata.name").ok() }?,
            min: selector.at("minMatch").count().unwrap_or_default(),
            max: selector.at("maxMatch").count().unwrap_or(usize::MAX),
        })
    }
}

impl ConfigSource {
    pub(crate) fn named(name: &str) -> Self {
        let choice = Choice::Name(name.to_owned());
        Self { dialect: Dialect::Core, kind: config_type(), namespace: None, choice, target: None }
    }

    fn read(node: Node<'_>) -> Option<Self> {
        let fields = ["type", "ref", "selector", "toFieldPath"];
        node.only(if node.dialect == Dialect::Core { &fields[..3] } else { &fields });
        let choice = Choice::read(&node, true)?;
        let target = node.at("toFieldPath");
        let has_target = node.dialect == Dialect::Function && target.is_given() && target.value != "";
        let target = has_target.then(|| target.path()).flatten();
        Some(Self { dialect: node.dialect, kind: config_type(), namespace: None, choice, target })
    }

    /// As function-extra-resources selects. The caller checks for unknown fields.
    pub(crate) fn of_any_kind(node: Node<'_>, kind: TypeRef) -> Option<Self> {
        let (namespace, choice) = (node.at("namespace").text(), Choice::read(&node, false)?);
        Some(Self { dialect: node.dialect, kind, namespace, choice, target: None })
    }

    pub(crate) fn labels(&self) -> &[(String, Label)] {
        match &self.choice {
            Choice::Name(_) => &[],
            Choice::One(labels) | Choice::Many { labels, .. } => labels,
        }
    }

    /// What to ask for; nothing if no label has a value, since that would select every config.
    pub(crate) fn query(&self, composite: &Value) -> Result<Option<Query>, String> {
        let mut match_labels = BTreeMap::new();
        for (key, label) in self.labels() {
            let value = match label {
                Label::Value(value) => Some(value.clone()),
                Label::Field { path, required, .. } => {
                    let value = path.get(composite).ok().flatten();
                    let value = value.filter(|value| value.is_string() || self.dialect == Dialect::Core);
                    if value.is_none() && *required {
                        let kind = &self.kind.kind;
                        return Err(format!(
                            "the label `{key}` selects the {kind}, but `{path}` gives no string for it"
                        ));
                    }
                    value.map(go::to_text)
                }
            };
            match_labels.extend(value.map(|value| (key.clone(), value)));
        }
        let selection = match &self.choice {
            Choice::Name(name) => Selection::Name(name.clone()),
            _ if match_labels.is_empty() => return Ok(None),
            _ => Selection::Labels(LabelSelector { match_labels }),
        };
        Ok(Some(Query { type_ref: self.kind.clone(), namespace: self.namespace.clone(), selection }))
    }

    /// The configs to use of those that `query` found, in order.
    pub(crate) fn choose<'a>(
        &self,
        query: Option<&Query>,
        mut found: Vec<&'a Value>,
        optional: bool,
    ) -> Result<Vec<&'a Value>, String> {
        let what = query.map_or_else(|| "EnvironmentConfig, as no label has a value".to_owned(), Query::to_string);
        match &self.choice {
            Choice::Name(_) if found.is_empty() && !optional => return Err(format!("there is no {what}")),
            Choice::One(_) if found.len() != 1 => {
                return Err(format!("found {}, but needs exactly one {what}", found.len()));
            }
            Choice::Many { min, .. } if found.len() < *min => {
                return Err(format!("found {}, but needs at least {min} of {what}", found.len()));
            }
            Choice::Many { sort_by, max, .. } => {
                sort(&mut found, sort_by)?;
                found.truncate(*max);
            }
            _ => {}
        }
        Ok(found)
    }
}

/// A config without the field sorts as the empty string or as zero.
fn sort(configs: &mut [&Value], by: &Path) -> Result<(), String> {
    let key = |config| by.get(config).ok().flatten().unwrap_or(&Value::Null);
    let all = |is: fn(&Value) -> bool| configs.iter().all(|config| is(key(config)) || key(config).is_null());
    if !all(Value::is_string) && !all(Value::is_number) {
        return Err(format!("the objects cannot be sorted by `{by}`: its values must all be strings or all numbers"));
    }
    let rank = |config| (key(config).as_str().unwrap_or_default(), key(config).as_f64().unwrap_or_default());
    configs.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(Ordering::Equal));
    Ok(())
}

impl Label {
    fn read(node: Node<'_>) -> Option<(String, Self)> {
        node.only(&["type", "key", "value", "valueFromFieldPath", "fromFieldPathPolicy"]);
        let label =
            match node.at("type").choice(&["FromCompositeFieldPath", "Value"], Some("FromCompositeFieldPath"))? {
                "Value" => Self::Value(node.at("value").required()?.text()?),
                _ => {
                    let field = node.at("valueFromFieldPath");
                    let policy = node.at("fromFieldPathPolicy").choice(&["Required", "Optional"], Some("Required"));
                    Self::Field { place: field.place(), path: field.path()?, required: policy? == "Required" }
                }
            };
        Some((node.at("key").word()?, label))
    }
}
