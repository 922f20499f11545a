//! `KindProfile`: what is known about a kind.

mod sources;

use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

pub use sources::Profiles;

use crate::{Field, schema::any_object};

/// What is known about a kind, or about all kinds that fit a pattern.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "corbel.dev",
    version = "v1alpha1",
    kind = "KindProfile",
    category = "corbel",
    doc = "What is known about a kind, or about all kinds that fit a pattern.",
    printcolumn = r#"{"name":"Group","type":"string","jsonPath":".spec.group"}"#,
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.kind"}"#,
    printcolumn = r#"{"name":"Stateful","type":"boolean","jsonPath":".spec.stateful"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KindProfileSpec {
    /// The API group, which is empty for Kubernetes' core. `*` stands for any text, and `|` separates alternatives.
    #[schemars(length(max = 1024))]
    pub group: String,
    /// The kind, as a pattern like that of `group`; every kind, if omitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub kind: Option<String>,
    /// What is known.
    #[serde(flatten)]
    pub traits: Traits,
}

/// What a profile can say. A field that it leaves out comes from the next source.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Traits {
    /// Whether objects of the kind hold data.
    pub stateful: Option<bool>,
    /// Narrows `stateful` to the objects that have this field.
    pub stateful_with: Option<Field>,
    /// Whether a new object serves data as well as the old one did, as a subnet group does and a key does not.
    pub replaceable: Option<bool>,
    /// Whether a stateful object that someone has deleted is simply made again.
    pub recreate: Option<bool>,
    /// Finalizers that only keep an object for its users. A deleted child loses them, so that it can be made again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_use_finalizers: Vec<String>,
    /// Whether a claim's `adopt` may name one. Allow it only where the provider checks whose a resource is.
    pub adoptable: Option<bool>,
    /// A field that, while it is true, holds up the claim's deletion.
    pub protected_by: Option<Field>,
    /// A field that names the data with which a new object starts.
    pub filled_by: Option<Field>,
    /// The field with the name of what an object stands for. Outside `status`, a successor gets it too.
    pub external_name: Option<Field>,
    /// A merge patch after which deleting the object leaves what it stands for.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub orphan_patch: Map<String, Value>,
    /// A merge patch with which a new object takes over what its predecessor left.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub reclaim_patch: Map<String, Value>,
    /// How to find the PersistentVolumeClaims that the kind's controller makes for an object.
    pub volume_claims: Option<VolumeClaims>,
    /// An object is Ready when all of these hold. Without them, its `Ready` condition decides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ready_when: Vec<Test>,
    /// An object has failed, and needs a person, when any of these holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_when: Vec<Test>,
    /// What a change does, by the path of a field or of one above it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub changes: BTreeMap<String, Effect>,
    /// The fields whose change in one direction erases data or the way back to it. A path may lead through lists.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub erases_when: BTreeMap<String, Shift>,
    /// The fields that can be raised and not lowered again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub grows_only: BTreeMap<String, Measure>,
    /// What a managed resource's field is set to when it leaves the template.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub defaults: Map<String, Value>,
    /// The fields of a managed resource that need no default, because leaving one out undoes it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resets_itself: Vec<String>,
}

/// A direction in which a number, a quantity or a boolean changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Shift {
    /// To less, or to false. A number that is not set and has no default counts as unlimited.
    Lowered,
    /// To more, or to true.
    Raised,
}

/// How two values of a field are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Measure {
    /// As numbers, or quantities such as `10Gi`.
    Size,
    /// By the numbers in a version, or in an image's tag.
    Version,
}

/// The labels of an object's PersistentVolumeClaims.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeClaims {
    /// A label whose value is the object's name.
    pub name_label: Option<String>,
    /// A field of the object that holds labels.
    pub labels_from: Option<Field>,
}

/// A question about an object's status.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.condition) != has(self.field)",
    "message": "give either condition or field"
}]))]
pub struct Test {
    /// The type of a condition, whose `status` is compared.
    pub condition: Option<String>,
    /// A field, whose value is compared.
    pub field: Option<Field>,
    /// The values that pass; `True` and `true`, if omitted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// Turns the answer round.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not: bool,
}

/// How a change to a field takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Effect {
    /// At once, with no downtime.
    InPlace,
    /// Later, such as in a maintenance window, with no downtime of its own.
    Deferred,
    /// With downtime.
    Disruptive,
    /// Never: the resource would have to be replaced.
    Refused,
}

/// What a provider on Corbel's kit does with a stateful resource when its claim is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnClaimDeletion {
    /// It closes the resource if it can, and keeps it until the retention ends.
    Keep,
    /// It deletes the resource, and leaves a snapshot.
    Snapshot,
    /// It deletes the resource once that is empty.
    WhenEmpty,
}

/// All that is known about one kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// What the profiles and the CRD say.
    pub traits: Traits,
    /// Whether its objects stand for something outside the cluster.
    pub is_managed: bool,
    /// Present for the kinds of a provider on Corbel's kit, which wait for their claim's word and check ownership.
    pub kit: Option<OnClaimDeletion>,
}

impl Profile {
    /// Whether `object`, or its template, is described as holding data.
    pub fn described_state(&self, object: &Value) -> Option<bool> {
        let has_field = self.traits.stateful_with.as_ref().is_none_or(|field| !field.of(object).is_null());
        self.traits.stateful.map(|stateful| stateful && has_field)
    }

    /// Whether `object`, or its template, counts as holding data. A managed kind does unless it is known not to.
    pub fn holds_data(&self, object: &Value) -> bool {
        self.described_state(object).unwrap_or_else(|| self.manages(object))
    }

    /// Whether `object` stands for something outside the cluster. Its CRD may be unknown, or have a free `spec`.
    pub fn manages(&self, object: &Value) -> bool {
        self.is_managed || object["spec"].get("forProvider").is_some()
    }

    /// Whether `finalizer` only says that an object is in use. `*` in the profile stands for any text.
    pub fn marks_use(&self, finalizer: &str) -> bool {
        self.traits.in_use_finalizers.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(finalizer))
    }

    /// What changing the field at `path` does. The longest entry that it is, or lies under, counts.
    pub fn effect(&self, path: &str) -> Option<Effect> {
        let covers =
            |above: &str| path.strip_prefix(above).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        self.traits.changes.iter().rev().find(|(above, _)| covers(above)).map(|(_, effect)| *effect)
    }
}
