//! The place of a field in an object.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Object, keys};

/// A path as in templates, such as `spec.size` or `metadata.annotations.[example.org/name]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Field(
    #[schemars(length(max = 256), regex(pattern = r"^([^.\[\]]+|\[[^\[\]]+\])(\.([^.\[\]]+|\[[^\[\]]+\]))*$"))] String,
);

impl Field {
    /// The keys from the object's root down.
    pub fn keys(&self) -> Vec<&str> {
        let (mut keys, mut rest) = (Vec::new(), self.0.as_str());
        while !rest.is_empty() {
            let bracketed = rest.strip_prefix('[').and_then(|inner| inner.split_once(']'));
            let (key, after) = bracketed.or_else(|| rest.split_once('.')).unwrap_or((rest, ""));
            keys.push(key);
            rest = after.strip_prefix('.').unwrap_or(after);
        }
        keys
    }

    /// The field's value in `object`; null if it has none.
    pub fn of<'a>(&self, object: &'a Value) -> &'a Value {
        self.keys().into_iter().fold(object, |value, key| &value[key])
    }

    /// The node for the field among those that Corbel has applied to `object`; null if it is not one of them.
    pub fn applied_in<'a>(&self, object: &'a Object) -> &'a Value {
        self.keys().iter().fold(object.applied_fields(keys::FIELD_MANAGER), |owned, key| &owned[format!("f:{key}")])
    }

    /// The merge patch that sets the field.
    pub fn patch(&self, value: Value) -> Value {
        self.keys().into_iter().rev().fold(value, |value, key| json!({key: value}))
    }
}

impl From<&str> for Field {
    fn from(path: &str) -> Self {
        Self(path.to_owned())
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_brackets_may_have_dots() {
        let field = Field("metadata.annotations.[crossplane.io/external-name]".to_owned());
        let object = json!({"metadata": {"annotations": {"crossplane.io/external-name": "db"}}});
        assert_eq!(field.of(&object), "db");
        assert_eq!(field.patch("db".into()), object);
        assert_eq!(Field("[a.b].c".to_owned()).keys(), ["a.b", "c"]);
    }
}
