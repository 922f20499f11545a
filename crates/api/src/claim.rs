//! The fields that Corbel adds to every claim.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonStatus, LabelSelector, NameRef, Object, ObjectKey, PendingChange, TypeRef};

/// What deleting an object does to the things that it stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    /// Deprovision them.
    #[default]
    Delete,
    /// Leave them running.
    Orphan,
}

/// Whether a claim follows its composition's new revisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum UpdatePolicy {
    /// Use the newest valid revision.
    #[default]
    Automatic,
    /// Stay on the revision in force, or on the one that `compositionRevisionRef` names.
    Manual,
}

/// Corbel's part of a claim's `spec`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSpec {
    /// The Secret, in the claim's namespace, that receives the connection details.
    pub write_connection_secret_to_ref: Option<NameRef>,
    /// The composition to use.
    pub composition_ref: Option<NameRef>,
    /// Chooses a composition by its labels.
    pub composition_selector: Option<LabelSelector>,
    /// The revision to use, under the `Manual` update policy.
    pub composition_revision_ref: Option<NameRef>,
    /// `Automatic` follows new revisions of the composition; `Manual` does not.
    pub composition_update_policy: Option<UpdatePolicy>,
    /// `Delete` deprovisions when the claim is deleted; `Orphan` leaves stateful resources running.
    pub deletion_policy: Option<DeletionPolicy>,
}

impl ClaimSpec {
    /// Reads Corbel's fields of `claim`.
    pub fn of(claim: &Object) -> Result<Self, serde_json::Error> {
        Option::deserialize(&claim["spec"]).map(Option::unwrap_or_default)
    }

    /// Whether the claim stays on its revision when its composition changes.
    pub fn is_pinned(&self) -> bool {
        let names_revision = self.composition_revision_ref.is_some();
        self.composition_update_policy.map_or(names_revision, |policy| policy == UpdatePolicy::Manual)
    }
}

/// Which of a composition's resources a child is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId {
    /// The resource's name in the composition.
    pub name: String,
    /// The item's key, under `forEach`.
    pub key: Option<String>,
}

impl ResourceId {
    /// The id of a resource without `forEach`.
    pub fn single(name: impl Into<String>) -> Self {
        Self { name: name.into(), key: None }
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{}[{key}]", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// How one of a claim's resources is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ResourceState {
    /// It has accepted its spec and is usable.
    Ready,
    /// It is being created or changed.
    Progressing,
    /// It needs something that is not there yet, and is not written meanwhile.
    Waiting,
    /// It could not be rendered or written, or reports a failure itself.
    Failed,
    /// It holds data and has left the composition's output; deleting it needs approval.
    Held,
    /// It is being deleted.
    Deleting,
}

/// One resource of a claim. An entry with a name is stored before its child is created.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    /// The resource's name in the composition.
    pub resource: String,
    /// The item's key, under `forEach`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The child's API version and kind.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// The child's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The child's name; absent while it is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The child's UID, once it has existed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Whether the child holds data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stateful: bool,
    /// How it is doing.
    pub state: ResourceState,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl InventoryEntry {
    /// Which resource this is.
    pub fn id(&self) -> ResourceId {
        ResourceId { name: self.resource.clone(), key: self.key.clone() }
    }

    /// Where the child is, if it may exist.
    pub fn object_key(&self) -> Option<ObjectKey> {
        Some(ObjectKey::new(self.namespace.as_deref(), self.name.as_deref()?))
    }
}

/// Corbel's part of a claim's `status`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimStatus {
    /// The generation and conditions.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The composition that the claim is bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub composition: Option<String>,
    /// The CompositionRevision in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The claim's resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<InventoryEntry>,
    /// Changes that were accepted but are not in force yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<PendingChange>,
}

impl ClaimStatus {
    /// The fields that a composition's `status` may not write.
    pub const FIELDS: [&str; 6] =
        ["observedGeneration", "conditions", "composition", "revision", "resources", "pending"];

    /// Reads Corbel's fields of `claim`. A status that cannot be read counts as none; labels recover it.
    pub fn of(claim: &Object) -> Self {
        Self::deserialize(&claim["status"]).unwrap_or_default()
    }
}
