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
/// Label that the chart's admission policy keeps from deletion. A claim passes it on to the objects with its data.
pub const PROTECTED: &str = "corbel.dev/protected";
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
/// Annotation on a child: whether it holds data. On a CRD: whether its objects do.
pub const STATEFUL: &str = "corbel.dev/stateful";
/// Annotation on a child: the resources that must outlive it, so that deletion needs no rendering.
pub const DEPENDS_ON: &str = "corbel.dev/depends-on";
/// Annotation on a child: a digest of the body that was last applied.
pub const APPLIED: &str = "corbel.dev/applied";
/// Annotation on a child that its claim has let go. Deleting such an object leaves what it stands for running.
pub const RELEASED: &str = "corbel.dev/released";
/// Annotation on another provider's object: the merge patch after which deleting it deletes what it stands for.
pub const ON_DELETE: &str = "corbel.dev/on-delete";
/// Annotation on a child: the merge patch by which it found its predecessor's data, and which every body repeats.
pub const FOUND_WITH: &str = "corbel.dev/found-with";

/// Annotation on a managed resource: the fields, separated by commas, that have left its template and have no default.
pub const LEFT_SET: &str = "corbel.dev/left-set";
/// Annotation on a nested claim. It changes with each update that no edit of the claim above it has asked for.
pub const IMPOSED: &str = "corbel.dev/imposed";

/// Annotation on a managed resource or nested claim: see [`crate::Start`].
pub const START: &str = "corbel.dev/start";
/// Annotation on a deleted managed resource: see [`crate::Disposal`].
pub const DISPOSAL: &str = "corbel.dev/disposal";
/// Annotation on a deleted managed resource: the RetainedClaim in which its provider notes what is left.
pub const RETAINED_IN: &str = "corbel.dev/retained-in";
/// Annotation on a managed resource that was moved: the namespace from which its external name derives.
pub const NAMED_IN: &str = "corbel.dev/named-in";
/// Annotation on an adopted managed resource: the fields of `forProvider` that are still as they first rendered, and
/// are therefore not asked of the resource.
pub const UNMANAGED: &str = "corbel.dev/unmanaged";
/// Annotation on a managed resource: the id of what it lives inside, such as a role's server. That is copied and deleted
/// whole, so the object takes over a copy of its resource, and deleting the object deletes nothing outside the cluster.
pub const PART_OF: &str = "corbel.dev/part-of";
/// Annotation on a managed resource that holds data: the name under which it was seen. A restore loses the status.
pub const PROVISIONED: &str = "corbel.dev/provisioned";
/// Annotation on a nested claim: the `retainFor` of the claim above it, which applies unless it has its own.
pub const RETAIN_FOR: &str = "corbel.dev/retain-for";

/// Label on a PersistentVolume that Corbel keeps: the id of the claim whose data it holds.
pub const KEPT_FOR: &str = "corbel.dev/kept-for";
/// Annotation on such a volume: its resource, its reclaim policy before, and what binds it again.
pub const KEPT_VOLUME: &str = "corbel.dev/kept-volume";

/// Annotation on a CRD: the fields of a `KindProfile`, as JSON.
pub const PROFILE: &str = "corbel.dev/profile";
/// Annotation on the CRD of a provider on Corbel's kit: see [`crate::OnClaimDeletion`].
pub const ON_CLAIM_DELETION: &str = "corbel.dev/on-claim-deletion";

/// Annotation on a claim: the kinds of its children, which a restore without status would lose.
pub const CHILD_KINDS: &str = "corbel.dev/child-kinds";
/// Annotation on a claim: its composition and how it was chosen, which a restore without status would lose.
pub const BINDING: &str = "corbel.dev/binding";
/// Annotation on a nested claim: the compositions above it when it was created, each as `NAME*CLAIMS`.
pub const ANCESTRY: &str = "corbel.dev/ancestry";
/// Annotation on a claim: the UIDs, separated by commas, of held resources that may be deleted.
pub const APPROVE_DELETION: &str = "corbel.dev/approve-deletion";
/// Annotation on a composition or a claim: the ids, separated by commas, of the [`crate::Erasure`]s that may be made.
pub const APPROVE_ERASURE: &str = "corbel.dev/approve-erasure";
/// Annotation on a managed resource: the value of `status.replacement` to which a person has consented.
pub const APPROVE_REPLACEMENT: &str = "corbel.dev/approve-replacement";
/// Annotation on a composition: its unfinished rollout, which a restore without status would lose.
pub const ROLLOUT: &str = "corbel.dev/rollout";
/// Annotation on a revision: the commit that last brought it. A composition's own takes the place of what GitOps tools say.
pub const COMMIT: &str = "corbel.dev/commit";
/// Annotation on a generated CRD: the defaults that Corbel fills in itself. See [`crate::defaults`].
pub const DEFAULTS: &str = "corbel.dev/defaults";
/// Annotation on a claim: while it is `"true"`, the claim does not want what an earlier claim of its name left.
pub const START_EMPTY: &str = "corbel.dev/start-empty";
/// Annotation on a claim or its record: the claim, as `NAMESPACE/NAME`, that may take its resources to another namespace.
pub const MOVE_TO: &str = "corbel.dev/move-to";
/// Annotation on a claim: the claim, as `NAMESPACE/NAME`, that has asked for its resources. Corbel writes it.
pub const MOVED_TO: &str = "corbel.dev/moved-to";
/// Annotation on a claim: the fields of its other API versions for which this one has no place.
pub const OTHER_VERSIONS: &str = "corbel.dev/other-versions";
/// Annotation on a generated CRD: the conversions between its versions.
pub const CONVERSIONS: &str = "corbel.dev/conversions";
/// Annotation on a definition: the digest of an edit that may break or prune stored claims.
pub const ALLOW_BREAKING: &str = "corbel.dev/allow-breaking-change";
/// Annotation on a CronJob: while it is `"true"`, a failure of its latest run fails its claim.
pub const MUST_SUCCEED: &str = "corbel.dev/must-succeed";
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
