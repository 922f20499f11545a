//! The fields that Corbel adds to every claim.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    AcceptedSpec, CommonStatus, Erasure, History, LabelSelector, NameRef, Object, ObjectKey, PendingChange, Retention,
    TypeRef, cause::Cause, naming::ClaimRef,
};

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
    /// How long its data can be had back after it is deleted; `168h`, unless the definition says otherwise. `0s` keeps
    /// nothing, not even a snapshot.
    pub retain_for: Option<Retention>,
    /// The claim whose resources this one takes over. Their names derive from it, so the field must stay.
    pub moved_from: Option<MovedFrom>,
    /// Resources of the composition that exist already, each with its name outside the cluster.
    #[schemars(with = "Option<BTreeMap<String, ExternalName>>", extend("maxProperties" = ADOPTION_LIMIT))]
    pub adopt: Option<BTreeMap<String, String>>,
}

const ADOPTION_LIMIT: usize = 32;

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct ExternalName(#[schemars(length(min = 1, max = 255))] String);

/// Another claim of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MovedFrom {
    /// Its name.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Its namespace, if that is another. It must agree, by the annotation `corbel.dev/move-to: NAMESPACE/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
}

impl ClaimSpec {
    /// Reads Corbel's fields of `claim`.
    pub fn of(claim: &Object) -> Result<Self, serde_json::Error> {
        Option::deserialize(&claim["spec"]).map(Option::unwrap_or_default)
    }

    /// The claim that `movedFrom` names, unless that is `own`, whose spec this is.
    pub fn source(&self, own: &ClaimRef) -> Option<ClaimRef> {
        let from = self.moved_from.as_ref()?;
        let namespace = own.key.namespace.as_deref().map(|own| from.namespace.as_deref().unwrap_or(own));
        Some(ClaimRef { kind: own.kind.clone(), key: ObjectKey::new(namespace, &from.name) }).filter(|it| it != own)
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ResourceState {
    /// It has accepted its spec and is usable.
    Ready,
    /// It is being created or changed.
    Progressing,
    /// It needs something that is not there yet, and is not written meanwhile.
    #[default]
    Waiting,
    /// It could not be rendered or written, or reports a failure itself.
    Failed,
    /// It holds data and has left the composition's output; deleting it needs approval.
    Held,
    /// It is being deleted.
    Deleting,
}

/// One resource of a claim. An entry with a name is stored before its child is created.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    /// The resource's name in the composition.
    pub resource: String,
    /// The item's key, under `forEach`.
    pub key: Option<String>,
    /// The child's API version and kind.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// The child's namespace.
    pub namespace: Option<String>,
    /// The child's name; absent while it is unknown.
    pub name: Option<String>,
    /// The child's UID, once it has existed.
    pub uid: Option<String>,
    /// Whether the child holds data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stateful: bool,
    /// Whether a child that holds data depends on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    /// Whether it is a Job that has completed, and is not run again when its TTL removes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finished: bool,
    /// Of one that holds data or is protected, its name outside the cluster, or that of its volume.
    pub external_name: Option<String>,
    /// How it is doing.
    pub state: ResourceState,
    /// What it waits for, or why it failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What it waits for, as the planner knows it. Only the message is stored.
    #[serde(skip)]
    pub cause: Option<Cause>,
}

impl InventoryEntry {
    /// The longest `message`. A thousand failing children must still fit into one status.
    pub const MESSAGE_LIMIT: usize = 512;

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
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimStatus {
    /// The generation and conditions.
    #[serde(flatten)]
    pub common: CommonStatus,
    /// The composition that the claim is bound to.
    pub composition: Option<String>,
    /// The CompositionRevision in force.
    pub revision: Option<String>,
    /// The claim's resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<InventoryEntry>,
    /// Changes that were accepted but are not in force yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<PendingChange>,
    /// Changes that would erase data or the way back to it, and wait for approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_erasures: Vec<Erasure>,
    /// What the resources were last made from, if any could lose data. It tells the claim's own edits from others.
    pub accepted_spec: Option<AcceptedSpec>,
    /// The latest things that have happened to it, for `corbel history`.
    #[serde(default, skip_serializing_if = "History::is_empty")]
    pub claim_history: History,
    /// Where its resources have come from.
    #[serde(flatten)]
    pub provenance: Provenance,
}

/// The fields of a claim's status that say where its resources have come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    /// The claim, as `NAMESPACE/NAME`, from which the resources have their names, if they were moved here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_after: Option<String>,
    /// The entries of `spec.adopt` whose resources have been found.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, ExternalName>", extend("maxProperties" = ADOPTION_LIMIT))]
    pub adopted_resources: BTreeMap<String, String>,
    /// The snapshots that earlier claims of this name have left, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_snapshots: Vec<String>,
}

impl ClaimStatus {
    /// The fields that a composition's `status` may not write.
    pub const FIELDS: [&str; 12] = [
        "observedGeneration",
        "conditions",
        "composition",
        "revision",
        "resources",
        "pending",
        "heldErasures",
        "acceptedSpec",
        "claimHistory",
        "namedAfter",
        "adoptedResources",
        "earlierSnapshots",
    ];

    /// Reads Corbel's fields of `claim`. A status that cannot be read counts as none; labels recover it.
    pub fn of(claim: &Object) -> Self {
        Self::deserialize(&claim["status"]).unwrap_or_default()
    }
}
