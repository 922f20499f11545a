//! Corbel's Kubernetes types and well-known keys. Nothing here does I/O.

mod catalog;
mod cause;
mod claim;
mod composition;
pub mod defaults;
mod definition;
mod depth;
mod erasure;
mod field;
mod history;
pub mod keys;
pub mod naming;
mod object;
mod orders;
mod profile;
mod query;
mod reason;
mod retained;
mod rollout;
pub mod schema;
mod status;

pub use catalog::{CatalogEntry, CatalogEntrySpec, Offer};
pub use cause::Cause;
pub use claim::{
    ClaimSpec, ClaimStatus, DeletionPolicy, InventoryEntry, MovedFrom, Provenance, ResourceId, ResourceState,
    UpdatePolicy,
};
pub use composition::{
    Composition, CompositionRevision, CompositionRevisionSpec, CompositionSpec, CompositionStatus, LookupSpec,
    PipelineStep, ResourceSpec,
};
pub use definition::{
    ClaimDefinition, ClaimDefinitionSpec, Conversion, DefinitionVersion, FieldMove, ScaleSubresource, Scope,
};
pub use depth::cut_deep_json;
pub use erasure::{AcceptedSpec, Erasure};
pub use field::Field;
pub use history::{Happening, History, HistoryEntry};
pub use object::{GroupKind, NameRef, Object, ObjectKey, TypeRef};
pub use orders::{Disposal, Start};
pub use profile::{
    Effect, KindProfile, KindProfileSpec, Measure, OnClaimDeletion, Profile, Profiles, Shift, Test, Traits,
    VolumeClaims,
};
pub use query::{LabelSelector, Query, Selection};
pub use reason::Reason;
pub use retained::{Expiry, Incarnation, LeftAs, Leftover, RecordPhase, RetainedClaim, RetainedClaimSpec, Retention};
pub use rollout::{Admission, Analysis, LAST_WAVE, OnFailure, Period, Phase, RolloutSpec, RolloutStatus, Wave};
pub use status::{CommonStatus, Condition, ConditionStatus, Health, PendingChange};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_core::CustomResourceExt;

/// The API version of Corbel's own kinds.
pub const API_VERSION: &str = "corbel.dev/v1alpha1";

/// The CRDs of the kinds that a platform team writes, and of the records that Corbel keeps.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [
        CatalogEntry::crd(),
        ClaimDefinition::crd(),
        Composition::crd(),
        CompositionRevision::crd(),
        composition::environment_config_crd(),
        KindProfile::crd(),
        RetainedClaim::crd(),
    ]
    .into_iter()
    .map(schema::with_unobserved_status)
    .collect()
}
