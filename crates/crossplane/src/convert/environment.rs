//! Turns an environment's configs into lookups, and its fields into expressions.

use corbel_api::API_VERSION;
use corbel_compose::Segment;
use serde_json::{Map, Value, json};

use super::{
    composite::Composite,
    expr::{Expr, Form},
    fresh_name,
    transform::Values,
    tree::{Tree, name},
};
use crate::{
    environment::{Choice, ConfigSource, Environment, Label},
    patch::ValueType,
};

#[derive(Default)]
pub(super) struct Lookups {
    pub(super) lookups: Map<String, Value>,
    defaults: Option<Value>,
    /// The data of each config, or a list of such, in the order of merging.
    layers: Vec<Tree>,
    /// What patches have written over that.
    pub(super) written: Option<Tree>,
}

impl Lookups {
    /// Adds the configs of an environment, and says why for each that cannot be looked up.
    pub(super) fn add(&mut self, environment: &Environment, composite: &Composite<'_>) -> Vec<String> {
        self.defaults = self.defaults.take().or(environment.defaults.clone());
        let added = environment.sources.iter().map(|source| self.add_source(source, environment.optional, composite));
        added.filter_map(Result::err).collect()
    }

    fn add_source(&mut self, source: &ConfigSource, optional: bool, composite: &Composite<'_>) -> Result<(), String> {
        let wanted = if let Choice::Name(name) = &source.choice { name } else { "environment" };
        let lookup = fresh_name(wanted, |name| self.lookups.contains_key(name));
        let found = Expr::reference(["lookups", &lookup]);
        let field =
            |fields: &[&str]| found.at(fields.iter().map(ToString::to_string).collect()).of_kind(ValueType::Object);
        let mut spec = json!({"apiVersion": API_VERSION, "kind": "EnvironmentConfig"});
        let (data, is_optional) = match &source.choice {
            Choice::Name(name) => {
                spec["name"] = name.as_str().into();
                (field(&["data"]), optional)
            }
            Choice::One(_) => (field(&["0", "data"]), false),
            Choice::Many { sort_by, .. } if sort_by.to_string() != "metadata.name" => {
                return Err(format!("a lookup cannot sort EnvironmentConfigs by `{sort_by}`"));
            }
            Choice::Many { min, max: 1, .. } => (field(&["0", "data"]), *min == 0),
            Choice::Many { min, max: usize::MAX, .. } if source.target.is_none() => {
                (Expr::call("pluck", [found.clone(), Expr::literal("data")]).of_kind(ValueType::Array), *min == 0)
            }
            Choice::Many { .. } => {
                return Err("a lookup gives the first EnvironmentConfig or all, in one place".to_owned());
            }
        };
        for (key, label) in source.labels() {
            let value = match label {
                Label::Value(text) => Expr::literal(text.as_str()),
                Label::Field { path, required, .. } => match composite.read(&path.segments)?.map(Tree::into_expr) {
                    Some(Ok((needs, value))) if needs.is_empty() => value,
                    Some(Ok((_, value))) if *required => {
                        let refusal =
                            Expr::call("fail", [Expr::literal(format!("{path} is needed to select the environment"))]);
                        Expr::call("default", [value, refusal])
                    }
                    None if !required => continue,
                    _ => return Err(format!("a lookup cannot leave out the label `{key}` where `{path}` is absent")),
                },
            };
            spec["selector"]["matchLabels"][key] = value.string().into();
        }
        if spec["name"].is_null() && spec["selector"].is_null() {
            return Ok(());
        }
        if is_optional {
            spec["optional"] = true.into();
        }
        let layer = if is_optional { Tree::optional(data) } else { data.into() };
        let target = source.target.as_ref().map_or(&[][..], |path| &path.segments);
        self.layers.push(Tree::patched(None, target, &layer, None)?);
        self.lookups.insert(lookup, spec);
        Ok(())
    }

    /// What is at `path`; nothing if nothing ever is. A field that is `required` may be one to wait for.
    pub(super) fn read(&self, path: &[Segment], required: bool, values: &mut Values) -> Result<Option<Tree>, String> {
        let loaded = self.loaded(path, required, values)?;
        Ok(match (self.written.as_ref().map(|tree| tree.read(path)).transpose()?.flatten(), loaded) {
            (Some(map @ Tree::Map { .. }), Some(loaded)) => Some(Tree::Merge(vec![loaded, map])),
            (Some(written), loaded) => Some(written.or(loaded)),
            (None, loaded) => loaded,
        })
    }

    fn loaded(&self, path: &[Segment], required: bool, values: &mut Values) -> Result<Option<Tree>, String> {
        let defaults = self.defaults.as_ref().and_then(Tree::of);
        let default = defaults.map(|tree| tree.read(path)).transpose()?.flatten();
        let fields: Vec<String> = path.iter().map(name).collect();
        let only = match &self.layers[..] {
            [] => return Ok(default),
            [only] if default.as_ref().is_none_or(|it| matches!(it, Tree::Value(_))) => Some(only.clone().split()),
            _ => None,
        };
        if let Some((needs, Tree::Value(data @ Expr { form: Form::Reference(_), .. }))) = only {
            // What an object that was found by name lacks is unknown; what one of a list lacks is absent.
            let is_by_name = matches!(&data.form, Form::Reference(fields) if fields.len() == 3);
            return Ok(Some(match is_by_name {
                true if required && needs.is_empty() && default.is_none() => data.at(fields).into(),
                true => Tree::optional(data.looked_up(fields)).or(default),
                false => Tree::optional(data.at(fields)).or(default),
            }));
        }
        let defaults =
            self.defaults.clone().filter(|_| default.is_some()).map(|it| values.add("environment", it).into());
        let merged = Tree::Merge(defaults.into_iter().chain(self.layers.clone()).collect()).into_closed_expr()?;
        let field = merged.looked_up(fields);
        Ok(Some(if default.is_some() { field.into() } else { Tree::optional(field) }))
    }
}
