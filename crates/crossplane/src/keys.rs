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
pub const STATUS_FIELDS: [&str; 4] = ["conditions", "connectionDetails", "claimConditionTypes", HANDLED_REQUEST];
/// Annotation by which a person asks for a pass.
pub const RECONCILE_REQUEST: &str = "crossplane.io/reconcile-requested-at";
/// The field of the status that repeats that annotation once the pass is over.
pub const HANDLED_REQUEST: &str = "lastHandledReconcileAt";
/// The API group of packages.
pub const PACKAGES: &str = "pkg.crossplane.io";
/// Label on a package's revision: the package's name.
pub const PACKAGE: &str = "pkg.crossplane.io/package";
/// The Lease by which Crossplane's core shows that it runs.
pub const CORE_LEASE: &str = "crossplane-leader-election-core";
/// Annotation on a `Function`: where it listens, so that it needs no pod.
pub const FUNCTION_ADDRESS: &str = "corbel.dev/address";
/// Annotation on a `FunctionRevision`: the Secret, as `NAMESPACE/NAME`, with the certificate that its pod accepts.
pub const CLIENT_SECRET: &str = "corbel.dev/client-secret";
/// Annotation on any object: the other namespaces, separated by commas, whose Usages may protect it.
pub const USABLE_FROM: &str = "corbel.dev/usable-from";
/// The name of the admission policy, its binding and the webhook that enforce Usages.
pub const USAGE_POLICY: &str = "corbel-crossplane-usages";
/// The start of the field manager that applies a pipeline's resources. A digest of the composite follows.
pub const COMPOSED_MANAGER: &str = "apiextensions.crossplane.io/composed/";
