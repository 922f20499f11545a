//! Converts claims between the versions of their definition, without loss.
//!
//! A step moves fields and drops what the next version has no place for. It then goes back the same way, and keeps the
//! difference from the original in an annotation, from which the real way back restores it.

mod edit;
mod remainder;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use corbel_api::{DefinitionVersion, FieldMove, keys};
use serde_json::{Map, Value, json};

use crate::schema::{apply_defaults, conform, drop_unknown_fields};
pub use edit::SchemaEdit;
use remainder::Remainder;

/// Converts claims between the versions of one definition.
pub struct Converter {
    versions: Vec<Version>,
}

/// A version that a definition lacks.
#[derive(Debug, thiserror::Error)]
#[error("the definition has no version {0:?}")]
pub struct UnknownVersion(String);

#[derive(PartialEq)]
struct Version {
    name: String,
    schema: Value,
    /// From the version before this one.
    moves: Vec<FieldMove>,
}

impl Converter {
    /// The versions must be in the definition's order.
    pub fn new(versions: &[DefinitionVersion]) -> Self {
        let read = |version: &DefinitionVersion| Version {
            name: version.name.clone(),
            schema: version.claim_schema(),
            moves: version.conversion.clone().unwrap_or_default().moves,
        };
        Self { versions: versions.iter().map(read).collect() }
    }

    /// `claim` at another version, such as `v2`.
    pub fn convert(&self, claim: &Value, version: &str) -> Result<Value, UnknownVersion> {
        let (group, own) = claim["apiVersion"].as_str().and_then(|text| text.split_once('/')).unwrap_or_default();
        let (mut at, goal) = (self.position(own)?, self.position(version)?);
        let mut body = claim.as_object().cloned().unwrap_or_default();
        let mut metadata = body.remove("metadata").filter(Value::is_object).unwrap_or_else(|| json!({}));
        // Anyone may edit the annotation, and a claim that cannot be converted would break every list of its kind.
        let stored = metadata["annotations"][keys::OTHER_VERSIONS].as_str().unwrap_or_default();
        let mut remainders: BTreeMap<String, Remainder> = serde_json::from_str(stored).unwrap_or_default();

        let mut body = Value::Object(body);
        while at != goal {
            let next = if at < goal { at + 1 } else { at - 1 };
            let (from, to) = (&self.versions[at].name, &self.versions[next].name);
            let mut converted = self.lossy_step(&body, at, next);
            if let Some(remainder) = remainders.remove(to) {
                converted = remainder.restore(converted);
            }
            match Remainder::between(&self.lossy_step(&converted, next, at), &body) {
                Some(remainder) => remainders.insert(from.clone(), remainder),
                None => remainders.remove(from),
            };
            (body, at) = (converted, next);
        }

        let mut annotations = metadata["annotations"].as_object().cloned().unwrap_or_default();
        annotations.remove(keys::OTHER_VERSIONS);
        if !remainders.is_empty() {
            annotations.insert(keys::OTHER_VERSIONS.to_owned(), json!(remainders).to_string().into());
        }
        take(&mut metadata, "annotations");
        if !annotations.is_empty() {
            metadata["annotations"] = annotations.into();
        }
        (body["apiVersion"], body["kind"]) = (format!("{group}/{version}").into(), claim["kind"].clone());
        body["metadata"] = metadata;
        Ok(body)
    }

    /// `claim` at another version, with that version's defaults, as a composition written for it expects.
    pub fn view(&self, claim: &Value, version: &str) -> Result<Value, UnknownVersion> {
        let mut converted = self.convert(claim, version)?;
        apply_defaults(&self.versions[self.position(version)?].schema, &mut converted);
        Ok(converted)
    }

    /// Why a claim's `spec` breaks the schema of its version. CEL rules are not run: this is done on every pass.
    pub fn misfit(&self, claim: &Value, version: &str) -> Option<String> {
        let schema = &self.versions[self.position(version).ok()?].schema["properties"]["spec"];
        conform(schema, claim.get("spec")?).into_iter().find(|found| found.is_error()).map(|error| error.message)
    }

    fn position(&self, version: &str) -> Result<usize, UnknownVersion> {
        let found = self.versions.iter().position(|known| known.name == version);
        found.ok_or_else(|| UnknownVersion(version.to_owned()))
    }

    /// One way between two neighbouring versions, given by their positions.
    fn lossy_step(&self, body: &Value, from: usize, to: usize) -> Value {
        let paths: Vec<(&str, &str)> = if from < to {
            self.versions[to].moves.iter().map(|field| (&*field.from, &*field.to)).collect()
        } else {
            self.versions[from].moves.iter().map(|field| (&*field.to, &*field.from)).collect()
        };
        let mut body = body.clone();
        // All are lifted before any is put down, so that two fields can swap places.
        let lifted: Vec<Option<Value>> = paths.iter().map(|(from, _)| take(&mut body, from)).collect();
        for ((_, to), value) in paths.iter().zip(lifted) {
            take(&mut body, to);
            if let Some(value) = value {
                put(&mut body, to, value);
            }
        }
        drop_unknown_fields(&self.versions[to].schema, &mut body);
        body
    }
}

fn take(body: &mut Value, path: &str) -> Option<Value> {
    match path.split_once('.') {
        Some((field, rest)) => take(body.get_mut(field)?, rest),
        None => body.as_object_mut()?.remove(path),
    }
}

fn put(body: &mut Value, path: &str, value: Value) {
    if !body.is_object() {
        *body = Map::new().into();
    }
    match path.split_once('.') {
        Some((field, rest)) => put(&mut body[field], rest, value),
        None => body[path] = value,
    }
}
