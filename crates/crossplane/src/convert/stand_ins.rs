//! Makes up what resources would report, so that a conversion can be compared after the first pass too.

use std::collections::BTreeMap;

use corbel_compose::Segment;
use serde_json::{Value, json};

use super::{composite::locate, resource::Resource, tree::name};
use crate::{
    patch::{Budget, Patch, Side, Transform},
    path::Path,
    template::{Detail, Template},
};

/// What one resource has once it exists.
#[derive(Clone, Debug, Default)]
pub struct StandIn {
    /// A value for each field that the composition reads and does not write.
    pub fields: Value,
    /// A value for each key of its connection Secret that the composition reads.
    pub connection: BTreeMap<String, String>,
}

impl StandIn {
    /// Adds what one of the resource's templates reads. `schema` is the composite's.
    pub(super) fn add(&mut self, template: &Template, resource: &Resource, schema: &Value) {
        if self.fields.is_null() {
            self.fields = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        }
        for patch in template.patches.iter().filter(|patch| patch.from == Side::Resource) {
            let is_plain = patch.transforms.is_empty() && patch.sources().len() == 1;
            let wanted = locate(schema, &patch.target.segments).filter(|_| is_plain).map(|(schema, _)| schema);
            let is_accepted = |fields: &Value| patch.apply(fields, &mut json!({}), &Budget::default()).is_ok();
            for path in patch.sources() {
                let text = text_for(resource, path);
                let typed = example(wanted.unwrap_or(&Value::Null), &text);
                self.try_values(path, resource, [typed].into_iter().chain(candidates(patch, &text)), is_accepted);
            }
        }
        for (_, detail) in &template.details {
            match detail {
                Detail::SecretKey(key) => drop(self.connection.insert(key.clone(), format!("{}-{key}", resource.name))),
                Detail::Field(_, path) => self.try_values(path, resource, [text_for(resource, path).into()], |_| true),
                Detail::Value(_) => {}
            }
        }
    }

    fn try_values(
        &mut self,
        path: &Path,
        resource: &Resource,
        values: impl IntoIterator<Item = Value>,
        is_accepted: impl Fn(&Value) -> bool,
    ) {
        let is_free = match (name(&path.segments[0]).as_str(), path.segments.len()) {
            ("status", depth) => depth > 1,
            ("metadata", ..3) => false,
            // These fields are merged over the rendered ones, which would replace a list.
            _ => {
                path.segments.iter().all(|segment| matches!(segment, Segment::Key(_)))
                    && matches!(resource.body.read(&path.segments), Ok(None))
            }
        };
        if !is_free || !matches!(path.get(&self.fields), Ok(None)) {
            return;
        }
        let with = |value| {
            let mut fields = self.fields.clone();
            path.set(&mut fields, value).ok().map(|()| fields)
        };
        if let Some(fields) = values.into_iter().filter_map(with).find(is_accepted) {
            self.fields = fields;
        }
    }
}

/// Patches often take an ARN apart.
fn text_for(resource: &Resource, path: &Path) -> String {
    let field = super::identifier(&path.segments.last().map(name).unwrap_or_default()).to_lowercase();
    let prefix = if field.contains("arn") { "arn:aws:iam::123456789012:role/" } else { "" };
    format!("{prefix}{}-{field}", resource.name)
}

fn example(schema: &Value, text: &str) -> Value {
    match schema["type"].as_str() {
        Some("integer" | "number") => json!(7),
        Some("boolean") => json!(true),
        Some("array") => json!([example(&schema["items"], text)]),
        Some("object") => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(field, schema)| (field, example(schema, text))).collect()
        }
        _ => json!(text),
    }
}

/// Values of which the first transform may accept one.
fn candidates(patch: &Patch, text: &str) -> Vec<Value> {
    let key = if let Some(Transform::Map(pairs)) = patch.transforms.first() { pairs.keys().next() } else { None };
    key.map(|key| json!(key)).into_iter().chain([json!("1"), json!(1), json!([text, text])]).collect()
}
