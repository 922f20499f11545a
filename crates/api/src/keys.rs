//! Labels, annotations and finalizers. They are stored in users' clusters, so none may change.

/// The field manager of the definition, composition and claim controllers.
pub const FIELD_MANAGER: &str = "corbel";

/// Label on a child: the id of the claim that owns it. This is the mark of ownership.
pub const CLAIM_ID: &str = "corbel.dev/claim-id";
/// Label on a child, for people and selectors: its claim's name, shortened to fit a label.
pub const CLAIM_NAME: &str = "corbel.dev/claim-name";
/// Label on a generated CRD: its definition's name, shortened to fit a label.
pub const DEFINITION: &str = "corbel.dev/definition";
/// Label on a revision: its composition's name, shortened to fit a label.
pub const COMPOSITION: &str = "corbel.dev/composition";
/// Label on a claim: the shard that is to serve it. Corbel repeats it on the claim's children.
pub const SHARD: &str = "corbel.dev/shard";
/// Label on a claim: the shard that serves it now. Only that shard changes it, and the default shard's claims lack it.
pub const ACTIVE_SHARD: &str = "corbel.dev/active-shard";

/// Annotation on a child: its claim, as `KIND.GROUP/NAMESPACE/NAME`.
pub const CLAIM: &str = "corbel.dev/claim";
/// Annotation on a child: the name of the composition's resource that it came from.
pub const RESOURCE_NAME: &str = "crossplane.io/composition-resource-name";
/// Annotation on a child made by `forEach`: its key.
pub const RESOURCE_KEY: &str = "corbel.dev/resource-key";
/// Annotation on a child: whether it holds data.
pub const STATEFUL: &str = "corbel.dev/stateful";
/// Annotation on a child: the resources that must outlive it, so that deletion needs no rendering.
pub const DEPENDS_ON: &str = "corbel.dev/depends-on";
/// Annotation on a child: a digest of the body that was last applied.
pub const APPLIED: &str = "corbel.dev/applied";
/// Annotation on a child that its claim has let go. Deleting such an object leaves what it stands for running.
pub const RELEASED: &str = "corbel.dev/released";

/// Annotation on a claim: the kinds of its children, which a restore without status would lose.
pub const CHILD_KINDS: &str = "corbel.dev/child-kinds";
/// Annotation on a claim: its composition and how it was chosen, which a restore without status would lose.
pub const BINDING: &str = "corbel.dev/binding";
/// Annotation on a nested claim: the compositions above it when it was created, each as `NAME*CLAIMS`.
pub const ANCESTRY: &str = "corbel.dev/ancestry";
/// Annotation on a claim: the UIDs, separated by commas, of held resources that may be deleted.
pub const APPROVE_DELETION: &str = "corbel.dev/approve-deletion";
/// Annotation on a claim: the fields of its other API versions for which this one has no place.
pub const OTHER_VERSIONS: &str = "corbel.dev/other-versions";
/// Annotation on a generated CRD: the conversions between its versions.
pub const CONVERSIONS: &str = "corbel.dev/conversions";
/// Annotation on a definition: the digest of an edit that may break or prune stored claims.
pub const ALLOW_BREAKING: &str = "corbel.dev/allow-breaking-change";
/// Annotation that stops all writes for an object while it is `"true"`.
pub const PAUSED: &str = "crossplane.io/paused";
/// Annotation on a managed resource: the name of what it stands for.
pub const EXTERNAL_NAME: &str = "crossplane.io/external-name";

/// Finalizer on a claim, until its children are deleted or released.
pub const CLAIM_FINALIZER: &str = "corbel.dev/claim";
/// Finalizer on a definition, until it has no claims.
pub const DEFINITION_FINALIZER: &str = "corbel.dev/definition";
/// Finalizer on a managed resource or nested claim that a claim composed.
///
/// The object's own controller must not deprovision while this is present. The owning claim removes it when the
/// object's turn has come, having added [`RELEASED`] if it is to be left running. This keeps order and `Orphan`
/// intact when a namespace marks everything at once, and makes deleting a child by hand harmless.
pub const COMPOSED_FINALIZER: &str = "corbel.dev/composed";
