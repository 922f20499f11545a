//! Crossplane's well-known names.

pub(crate) use corbel_gotemplate::template::{EXTRA_RESOURCES, TEMPLATED_RESOURCE_NAME};

/// The API group of XRDs, Compositions and EnvironmentConfigs.
pub const GROUP: &str = "apiextensions.crossplane.io";
/// Label on a composite and all below it: the name of the topmost composite.
pub const COMPOSITE: &str = "crossplane.io/composite";
/// Label on a composite and all below it: the claim's name.
pub const CLAIM_NAME: &str = "crossplane.io/claim-name";
/// Label on a composite and all below it: the claim's namespace.
pub const CLAIM_NAMESPACE: &str = "crossplane.io/claim-namespace";
/// Annotation by which a Go template says whether a resource is ready.
pub(crate) const TEMPLATED_READY: &str = "gotemplating.fn.crossplane.io/ready";
/// The `type` of a connection Secret.
pub const CONNECTION_SECRET_TYPE: &str = "connection.crossplane.io/v1alpha1";
/// The fields of a composite's status that are Crossplane's, not the composition's.
pub const STATUS_FIELDS: [&str; 3] = ["conditions", "connectionDetails", "claimConditionTypes"];
/// The start of the field manager that applies a pipeline's resources. A digest of the composite follows.
pub const COMPOSED_MANAGER: &str = "apiextensions.crossplane.io/composed/";
