//! `CatalogEntry`: what every team may know of one kind of claim.

use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{ClaimDefinitionSpec, naming, schema::any_object};

/// A definition and its compositions, without their statuses, which name other teams' claims.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "kube_core"))]
#[kube(
    group = "corbel.dev",
    version = "v1alpha1",
    kind = "CatalogEntry",
    plural = "catalogentries",
    doc = "What every team may know of one kind of claim. Corbel writes it.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.definition.names.kind"}"#,
    printcolumn = r#"{"name":"Default","type":"string","jsonPath":".spec.definition.defaultCompositionRef.name"}"#
)]
pub struct CatalogEntrySpec {
    /// The spec of the ClaimDefinition, as it is in force.
    #[schemars(schema_with = "any_object")]
    pub definition: ClaimDefinitionSpec,
    /// The compositions that a claim can use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compositions: Vec<Offer>,
}

/// A composition that claims can use.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// The composition's name.
    pub name: String,
    /// Its labels, by which a claim can select it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The CompositionRevision that a new claim gets.
    pub revision: String,
    /// A digest of each namespace whose claims may use it, so that no team learns of the others; all may, if omitted.
    pub open_to: Option<Vec<String>>,
}

impl Offer {
    /// What stands for a namespace in [`Self::open_to`].
    pub fn digest_of(namespace: &str) -> String {
        naming::digest(&namespace.into())
    }

    /// Whether the claims of a namespace may use it.
    pub fn is_open_to(&self, namespace: &str) -> bool {
        self.open_to.as_ref().is_none_or(|digests| digests.contains(&Self::digest_of(namespace)))
    }
}
