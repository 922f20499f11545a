//! Asking for objects by name or by labels.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Object, ObjectKey, TypeRef};

/// Selects objects that have all of the given labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels and the values that they must have.
    pub match_labels: BTreeMap<String, String>,
}

impl LabelSelector {
    /// Whether `object` has every label.
    pub fn matches(&self, object: &Object) -> bool {
        self.match_labels.iter().all(|(key, value)| object.label(key) == Some(value))
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        f.write_str(&pairs.join(","))
    }
}

/// Which objects of a kind a [`Query`] wants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Selection {
    /// The one with this name.
    Name(String),
    /// All with these labels.
    Labels(LabelSelector),
}

/// A request for objects that belong to someone else: a lookup, a connection Secret, credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    /// Their kind.
    pub type_ref: TypeRef,
    /// Their namespace. It is ignored for cluster-scoped kinds; without it no namespaced object matches.
    pub namespace: Option<String>,
    /// Which of them.
    pub selection: Selection,
}

impl Query {
    /// Asks for one object.
    pub fn named(type_ref: TypeRef, key: ObjectKey) -> Self {
        Self { type_ref, namespace: key.namespace, selection: Selection::Name(key.name) }
    }

    /// Whether an object of the right kind is among the answers.
    pub fn matches(&self, object: &Object) -> bool {
        let in_scope = object.namespace().is_none() || object.namespace() == self.namespace.as_deref();
        in_scope
            && match &self.selection {
                Selection::Name(name) => object.name() == name,
                Selection::Labels(selector) => selector.matches(object),
            }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selection {
            Selection::Name(name) => write!(f, "{} {name:?}", self.type_ref.kind),
            Selection::Labels(selector) => write!(f, "{} with labels {selector}", self.type_ref.kind),
        }
    }
}
