//! Corbel's Kubernetes types and well-known keys. Nothing here does I/O.

mod claim;
mod composition;
mod definition;
mod depth;
pub mod keys;
pub mod naming;
mod object;
mod query;
mod rollout;
pub mod schema;
mod status;

pub use claim::{ClaimSpec, ClaimStatus, DeletionPolicy, InventoryEntry, ResourceId, ResourceState, UpdatePolicy};
pub use composition::{
    Composition, CompositionRevision, CompositionRevisionSpec, CompositionSpec, CompositionStatus, EnvironmentConfig,
    LookupSpec, PipelineStep, ResourceSpec,
};
pub use definition::{
    ClaimDefinition, ClaimDefinitionSpec, Conversion, DefinitionVersion, FieldMove, ScaleSubresource, Scope,
};
pub use depth::cut_deep_json;
pub use object::{GroupKind, NameRef, Object, ObjectKey, TypeRef};
pub use query::{LabelSelector, Query, Selection};
pub use rollout::{Admission, Analysis, OnFailure, Period, Phase, RolloutSpec, RolloutStatus, Wave};
pub use status::{CommonStatus, Condition, ConditionStatus, Health, PendingChange};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// The API version of Corbel's own kinds.
pub const API_VERSION: &str = "corbel.dev/v1alpha1";

/// The CRDs of the kinds that a platform team writes, and of `CompositionRevision`.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [ClaimDefinition::crd(), Composition::crd(), CompositionRevision::crd(), EnvironmentConfig::crd()]
        .into_iter()
        .map(schema::with_unobserved_status)
        .collect()
}
