//! What a claim tells one of Corbel's managed resources, in annotations, about the data that it stands for.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::{Object, keys};

/// How a resource that is not found may come about. Without this, its provider looks for earlier copies first.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Start {
    /// Earlier copies are not wanted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub empty: bool,
    /// It has existed, so it must not be created empty.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub must_exist: bool,
    /// The name that it had.
    pub name: Option<String>,
    /// The copy to restore.
    pub copy: Option<String>,
    /// Fields of `forProvider` that the restored resource is to have as its original had them.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
    /// The RetainedClaim that allows it to be taken over from another namespace.
    pub record: Option<String>,
}

impl Start {
    /// What `object` has been told. Orders that cannot be read allow nothing.
    pub fn of(object: &Object) -> Self {
        let unreadable = || Self { must_exist: true, ..Self::default() };
        let read = |json| serde_json::from_str(json).unwrap_or_else(|_| unreadable());
        object.annotation(keys::START).map_or_else(Self::default, read)
    }
}

/// What deleting a managed resource's object does, where that is not the kind's usual deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disposal {
    /// Close the resource, and keep it.
    Close,
    /// Delete it with all that it holds, and leave no copy.
    Discard,
    /// Leave it to the object that has taken it over, and delete only this one's Secrets.
    Forget,
}

impl Disposal {
    /// What `object` has been told.
    pub fn of(object: &Object) -> Option<Self> {
        serde_json::from_value(object.annotation(keys::DISPOSAL)?.into()).ok()
    }
}
