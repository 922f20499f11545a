//! Changes that erase data or the way back to it, and what tells a claim's own edits from the platform's.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{DeletionPolicy, Retention};

/// A change that would erase data or the way back to it, and waits for approval.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Erasure {
    /// What the annotation `corbel.dev/approve-erasure` must list. It stands for a revision, a field and its new value.
    pub id: String,
    /// The resource that would change; absent, if the change is to the claim's own retention.
    pub resource: Option<String>,
    /// The field that would change.
    pub field: String,
    /// Its value now.
    pub from: String,
    /// Its value afterwards.
    pub to: String,
}

impl fmt::Display for Erasure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} -> {}",
            self.field.strip_prefix("spec.forProvider.").unwrap_or(&self.field),
            self.from,
            self.to
        )
    }
}

/// What the claim's resources were last made from.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AcceptedSpec {
    /// The claim's `spec`, as JSON.
    pub json: String,
    /// The earlier `spec` of each resource that has yet to be made from this one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier: BTreeMap<String, String>,
    /// Its annotation `corbel.dev/imposed`.
    pub imposed: Option<String>,
    /// The `defaultRetainFor` that is in force for it.
    pub default_retain_for: Option<Retention>,
    /// The `defaultDeletionPolicy` that is in force for it.
    pub default_deletion_policy: Option<DeletionPolicy>,
}
