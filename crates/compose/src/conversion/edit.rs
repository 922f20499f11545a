//! What an edit of a definition's versions would do to stored claims.

use corbel_api::{DefinitionVersion, Object, defaults};
use serde_json::Value;

use super::Converter;
use crate::{
    Diagnostic,
    schema::{admit, with_spec_defaults},
};

/// An edit of a definition's versions.
pub struct SchemaEdit {
    old: Converter,
    new: Converter,
    /// The referenceable version before the edit and after it.
    stored: [String; 2],
    /// The new schema of the version that was stored, with the defaults that the API server would write into claims.
    stamping: Value,
}

impl SchemaEdit {
    /// Nothing, if the edit changes no schema or conversion, nor which version is stored.
    pub fn new(old: &[DefinitionVersion], new: &[DefinitionVersion]) -> Option<Self> {
        let stored = [old, new].map(|versions| versions.iter().find(|version| version.referenceable));
        let stored = stored.map(|version| version.map(|version| version.name.clone()).unwrap_or_default());
        let stamping = new.iter().find(|version| version.name == stored[0]).map_or(Value::Null, |version| {
            let mut schema = version.claim_schema();
            defaults::withheld(version, new).iter().for_each(|withheld| defaults::remove(&mut schema, withheld));
            schema
        });
        let [mut old, mut new] = [old, new].map(Converter::new);
        // The first version has none before it, so what it says of moves means nothing.
        for first in [old.versions.first_mut(), new.versions.first_mut()].into_iter().flatten() {
            first.moves.clear();
        }
        (old.versions != new.versions || stored[0] != stored[1]).then_some(Self { old, new, stored, stamping })
    }

    /// The versions that the edit removes.
    pub fn dropped(&self) -> Vec<&str> {
        let names = self.old.versions.iter().map(|version| version.name.as_str());
        names.filter(|name| self.new.position(name).is_err()).collect()
    }

    /// Why a stored claim would be invalid after the edit, or lose fields. What is wrong with it already does not count.
    pub fn misfits(&self, claim: &Object) -> Vec<String> {
        let [before, after] = &self.stored;
        if self.new.position(before).is_err() {
            return vec![format!("it is stored as `{before}`, which must stay until another version is referenceable")];
        }
        let mut found = errors(&self.new, claim, before);
        if found.is_empty() && before != after {
            found = errors(&self.new, claim, after);
        }
        if !found.is_empty() {
            let known = errors(&self.old, claim, before);
            found.retain(|error| !known.contains(error));
        }
        found.extend(self.loss(claim, before).into_iter().chain(self.stamp(claim, before)));
        found
    }

    /// No revert takes a default back that the API server has stored.
    fn stamp(&self, claim: &Object, stored: &str) -> Option<String> {
        let stamped = with_spec_defaults(&self.stamping["properties"]["spec"], claim);
        let field = lost_field("spec".to_owned(), &stamped["spec"], &self.old.view(claim, stored).ok()?["spec"])?;
        Some(format!("the new default of `{field}` would be stored into it for good"))
    }

    /// A composition or a client at another version must go on seeing what it sees.
    fn loss(&self, claim: &Object, stored: &str) -> Option<String> {
        self.old.versions.iter().filter(|version| version.name != stored).find_map(|version| {
            let [old, new] = [&self.old, &self.new].map(|converter| converter.convert(claim, &version.name).ok());
            let field = lost_field("spec".to_owned(), &old?["spec"], &new?["spec"])?;
            Some(format!("as {} it would lose `{field}`", version.name))
        })
    }
}

fn lost_field(path: String, old: &Value, new: &Value) -> Option<String> {
    match old {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, old)| lost_field(format!("{path}.{name}"), old, &new[name]))
        }
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, old)| lost_field(format!("{path}[{at}]"), old, &new[at]))
        }
        _ => (old != new).then_some(path),
    }
}

fn errors(converter: &Converter, claim: &Value, version: &str) -> Vec<String> {
    let (mut claim, at) = match (converter.convert(claim, version), converter.position(version)) {
        (Ok(claim), Ok(at)) => (claim, at),
        (Err(cause), _) | (_, Err(cause)) => return vec![cause.to_string()],
    };
    // The status is written anew on each pass.
    super::take(&mut claim, "status");
    let found = admit(&converter.versions[at].schema, &claim).1;
    found.into_iter().filter(Diagnostic::is_error).map(|error| error.message).collect()
}
