//! `RetainedClaim`: what a deleted claim has left, and until when.

use std::{collections::BTreeSet, fmt};

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use crate::{
    History, Object, ObjectKey, ResourceId, TypeRef,
    naming::{self, ClaimRef},
    schema::any_object,
};

/// A length of time, such as `168h`, `7d` or `0s`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Retention(
    #[schemars(length(min = 2), regex(pattern = r"^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,8}s)?$"))] String,
);

impl Retention {
    /// What applies where nothing says otherwise.
    pub const DEFAULT: SignedDuration = SignedDuration::from_hours(168);

    /// The time that `text` stands for, unless it is no such text.
    pub fn parse(text: &str) -> Option<SignedDuration> {
        let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        (!duration.is_negative()).then_some(duration)
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// What a deleted claim has left, and until when. Corbel writes it.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "corbel.dev",
    version = "v1alpha1",
    kind = "RetainedClaim",
    category = "corbel",
    doc = "What a deleted claim has left, and until when. Corbel writes it.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.claim.kind"}"#,
    printcolumn = r#"{"name":"Namespace","type":"string","jsonPath":".spec.claim.namespace"}"#,
    printcolumn = r#"{"name":"Claim","type":"string","jsonPath":".spec.claim.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".spec.phase"}"#,
    printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.until"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RetainedClaimSpec {
    /// The claim.
    pub claim: Incarnation,
    /// The claim, as `NAMESPACE/NAME`, from which its resources have their names, if it was moved.
    pub named_after: Option<String>,
    /// Its composition.
    pub composition: Option<String>,
    /// Its connection Secret.
    pub connection_secret: Option<String>,
    /// The claim's last accepted `spec`, as JSON. It tells what a later claim asks for from what has changed meanwhile.
    pub claim_spec: Option<String>,
    /// How far things have come.
    pub phase: RecordPhase,
    /// When the claim let go.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: Timestamp,
    /// When the retention ends; never, if omitted.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub until: Option<Timestamp>,
    /// Ends the retention now, and deletes the snapshots too. `corbel retained purge` sets it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub purge: bool,
    /// The claim that has last asked for the resources.
    pub taken_by: Option<Incarnation>,
    /// The IDs of other claims that have had the resources, and whose mark may still be on them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub earlier_marks: BTreeSet<String>,
    /// What had happened to the claim.
    #[serde(default, skip_serializing_if = "History::is_empty")]
    pub history: History,
    /// What is left.
    #[serde(default)]
    pub resources: Vec<Leftover>,
}

/// One claim, as distinct from others that have had its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Incarnation {
    /// The claim's API version and kind.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// Its namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

/// How far things have come with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RecordPhase {
    /// The claim is still letting go.
    Deleting,
    /// The resources can be had back.
    Retained,
    /// A claim is getting them back. Nothing expires meanwhile.
    Returning,
    /// They are being deleted.
    Expiring,
    /// Only snapshots are left, and what Corbel cannot delete.
    Ended,
}

/// One resource that a claim has left.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Leftover {
    /// The resource's name in the composition.
    pub resource: String,
    /// The item's key, under `forEach`.
    pub key: Option<String>,
    /// The API version and kind of its object.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// The object's namespace.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
    /// The object's UID.
    pub uid: String,
    /// What has become of it.
    pub state: LeftAs,
    /// Whether it holds data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stateful: bool,
    /// The resources that must outlive it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub depends_on: BTreeSet<String>,
    /// Its name outside the cluster.
    pub external_name: Option<String>,
    /// The snapshot, or the closed database, that holds its data.
    pub copy: Option<String>,
    /// The PersistentVolumes that hold its data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// Of one of Corbel's managed resources, what its provider needs in order to act without the object.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub object: Map<String, Value>,
    /// How far its expiry has come.
    pub expiry: Option<Expiry>,
    /// Why it is still there.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// What has become of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LeftAs {
    /// It is as it was. Its object stays too, as long as its namespace does.
    Running,
    /// Its object is gone, and its provider has closed it as far as it can.
    Closed,
    /// It is deleted, and has left a snapshot.
    Snapshot,
    /// It was empty, and is deleted. A claim that is moved from this one may create it anew.
    Empty,
    /// It lives inside another resource, and shares its fate.
    Inside,
    /// It was a claim, and has a record of its own.
    Nested,
}

/// How far a resource's expiry has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Expiry {
    /// Its object is being deleted.
    Deleting,
    /// Its provider is to delete it.
    Due,
    /// Only a purge deletes it. It can still be had back.
    Never,
    /// Corbel cannot delete it. It can still be had back.
    Impossible,
    /// It is a snapshot that no claim gets by itself any longer.
    Archived,
}

impl RetainedClaimSpec {
    /// The names for the record of `claim`. It takes the first that is free: a record that it has handed over keeps its.
    pub fn names_for(claim: &Object) -> impl Iterator<Item = String> {
        let readable = format!("{}-{}", claim.namespace().unwrap_or_default(), claim.name());
        let id = ClaimRef::of(claim).id();
        (0u32..).map(move |number| naming::derive(&readable, &[&id, claim.uid(), &number.to_string()], 63))
    }

    /// The claim from which the resources have their names.
    pub fn origin(&self) -> ClaimRef {
        let claim = self.claim.claim_ref();
        ClaimRef { key: self.named_after.as_deref().map_or(claim.key, ObjectKey::parse), kind: claim.kind }
    }

    /// The claims that this record concerns.
    pub fn claims(&self) -> impl Iterator<Item = ClaimRef> + use<> {
        [self.claim.claim_ref(), self.origin()].into_iter().chain(self.taken_by.as_ref().map(Incarnation::claim_ref))
    }

    /// The IDs of all claims that have had the resources.
    pub fn marks(&self) -> BTreeSet<String> {
        self.claims().map(|claim| claim.id()).chain(self.earlier_marks.iter().cloned()).collect()
    }

    /// The texts by which this record is found: its claims, its earlier marks, and its [Secret](Self::secret_term).
    pub fn terms(&self) -> BTreeSet<String> {
        let secret = self.connection_secret.as_deref().map(|name| Self::secret_term(&self.claim.claim_ref(), name));
        self.claims().map(|claim| claim.to_string()).chain(self.earlier_marks.iter().cloned()).chain(secret).collect()
    }

    /// The term for the claims of this kind and namespace that wrote the Secret `name`.
    pub fn secret_term(claim: &ClaimRef, name: &str) -> String {
        format!("{}/{}/$secret/{name}", claim.kind, claim.key.namespace.as_deref().unwrap_or_default())
    }
}

impl Incarnation {
    /// The incarnation that `claim` is.
    pub fn of(claim: &Object) -> Self {
        let ObjectKey { namespace, name } = claim.key();
        Self { type_ref: claim.type_ref(), namespace, name, uid: claim.uid().to_owned() }
    }

    /// The identity that it shares with all claims of its name.
    pub fn claim_ref(&self) -> ClaimRef {
        ClaimRef { kind: self.type_ref.group_kind(), key: ObjectKey::new(self.namespace.as_deref(), &self.name) }
    }
}

impl Leftover {
    /// Which resource this is.
    pub fn id(&self) -> ResourceId {
        ResourceId { name: self.resource.clone(), key: self.key.clone() }
    }

    /// Where its object is, or was.
    pub fn object_key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref(), &self.name)
    }

    /// Whether a provider on Corbel's kit looks after it.
    pub fn is_of_kit(&self) -> bool {
        !self.object.is_empty()
    }

    /// Whether a claim gets it back by itself.
    pub fn is_offered(&self) -> bool {
        self.expiry != Some(Expiry::Archived)
    }
}

/// Where the data is, for people.
impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (&self.type_ref.kind, self.external_name.as_ref().unwrap_or(&self.name));
        match (&self.copy, self.state) {
            (Some(copy), LeftAs::Closed) => write!(f, "{kind} {name}, closed as {copy}"),
            (Some(copy), _) => write!(f, "snapshot {copy} of {kind} {name}"),
            (None, LeftAs::Empty) => write!(f, "nothing, as {kind} {name} was empty"),
            _ if !self.volumes.is_empty() => write!(f, "volume {} of {kind} {}", self.volumes.join(", "), self.name),
            _ => write!(f, "{kind} {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_data_lost_text_that_is_no_retention_is_not_read_as_none() {
        let hours = |text: &str| Retention::parse(text).map(|duration| duration.as_secs_f64() / 3600.0);
        assert_eq!(["0s", "90m", "168h", "7d12h"].map(hours), [0.0, 1.5, 168.0, 180.0].map(Some));
        assert_eq!(["", "7", "-1h", "1y", "soon"].map(hours), [None; 5]);
    }
}
