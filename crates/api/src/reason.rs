//! The reasons of conditions. `corbel export docs` writes their reference from this list.

use std::fmt;

macro_rules! reasons {
    ($($topic:literal { $($name:ident: $meaning:literal,)* })*) => {
        /// Why an object is in its state, in one word for programs. Users' alerts match on these, so none may change.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Reason {
            $($(#[doc = $meaning] $name,)*)*
            /// A word that is not Corbel's: a cloud's error code, or what another controller reports.
            Other(Box<str>),
        }

        impl Reason {
            /// Each topic, with the words and meanings of its reasons.
            pub const REFERENCE: &[(&str, &[(&str, &str)])] = &[$(($topic, &[$((stringify!($name), $meaning)),*])),*];

            /// The reason that a condition, or an outside system, gives as `word`.
            pub fn named(word: &str) -> Self {
                match word {
                    $($(stringify!($name) => Self::$name,)*)*
                    other => Self::Other(other.into()),
                }
            }

            /// The word in a condition.
            pub fn as_str(&self) -> &str {
                match self {
                    $($(Self::$name => stringify!($name),)*)*
                    Self::Other(word) => word,
                }
            }
        }
    };
}

reasons! {
    "Any object" {
        Available: "The spec is in force, and the object is usable.",
        Conflict: "An object that Corbel would write exists and belongs to someone else.",
        Creating: "Something is being created.",
        Deleting: "The deletion is under way.",
        Forbidden: "RBAC, a quota or an admission policy refused a request. The message names what is missing.",
        KindNotServed: "The cluster lacks a kind. Install its CRD.",
        ReconcilePaused: "The annotation `crossplane.io/paused` is set, or `managementPolicies` is empty.",
        Refused: "A composition's `fail`, a lookup or a PostgreSQL server has refused what was asked.",
        Rejected: "The API server finds an object invalid.",
        RequestFailed: "A request to the API server failed, and is sent again.",
        TooDeep: "An object has maps and lists nested more than 127 deep.",
        Updating: "A change is being carried out.",
        Waiting: "Something else must happen first. The message says what.",
    }
    "Claims and composites" {
        ComposeResources: "One of Crossplane's compositions failed for this composite.",
        ComposesItself: "A composition nests itself, and the next level would have too many claims.",
        CompositionAmbiguous: "Several compositions fit. Name one in `spec.compositionRef`.",
        CompositionNotAllowed: "The composition's `allowedNamespaces` leave this namespace out.",
        CompositionNotCompatible: "The composition is for another kind or version of composite.",
        CompositionNotFound: "No composition has the name or the labels that were asked for.",
        Contested: "Something else keeps changing or deleting a child, so Corbel repairs it less often.",
        DuplicateChild: "Two resources of the composition give the same object.",
        FunctionUnavailable: "A function of the pipeline does not answer.",
        InvalidClaim: "The spec does not fit the version that its composition was written for, or cannot be read.",
        InvalidComposition: "The composition has errors, and has never had a valid revision.",
        InvalidRevision: "The revision in force does not compile.",
        InvalidStatus: "The status that the composition wrote does not fit the definition's schema.",
        NestedTooDeeply: "Claims are nested more than 8 deep.",
        NeverSettles: "A child renders differently each time, so Corbel writes it less often.",
        NotKept: "A child, or a managed resource in its cloud, does not keep what is written to it.",
        OutsideNamespace: "A child is outside the claim's namespace, which needs `clusterWideChildren`.",
        Pruning: "A resource is no longer wanted, and is deleted once the others are written.",
        RenderFailed: "A template failed for this claim. `corbel render` shows the same error.",
        RevisionNotFound: "The revision that the claim should use does not exist.",
        StepFailed: "A step of the pipeline failed, so nothing is written.",
        TooManyLookups: "Lookups keep leading to further lookups.",
        UnnamedResource: "A composite's child lacks the annotation that names its resource.",
        VersionNotFound: "The composition is for a version that the definition lacks.",
    }
    "A claim's children" {
        CrashLoopBackOff: "A container of a Pod keeps crashing.",
        Failed: "A child meets one of its kind profile's `failedWhen` tests.",
        JobFailed: "A Job has failed.",
        NotReady: "A child is not ready yet.",
        PodFailed: "A Pod has failed.",
        ProgressDeadlineExceeded: "The rollout of a Deployment is stuck.",
    }
    "Data" {
        AlreadyMoved: "Another claim has taken the resources that `movedFrom` names.",
        CannotAdopt: "`spec.adopt` names a resource that cannot be adopted, or has stopped naming one that was.",
        CannotMove: "A resource with data cannot leave its namespace.",
        DeletionHeld: "A resource with data has left the composition. Put it back, or run `corbel approve`.",
        DeletionProtected: "Deletion protection is on. Lift it, or set `deletionPolicy` to `Orphan`.",
        ErasureHeld: "A change would erase data or the way back to it. Undo it, or run `corbel approve`.",
        ExternalNameIgnored: "The composition does not read `crossplane.io/external-name`. Use `spec.adopt`.",
        LeftBehind: "An earlier claim left data that this one would not use.",
        Misplaced: "The provider config leads to another account or server than the one that had the resource.",
        MoveNotAllowed: "The old namespace has not agreed to the move with `corbel.dev/move-to`.",
        Moved: "Another claim has this one's resources, so this one can be deleted.",
        NothingToMove: "There is no claim that `movedFrom` names, and no record of one.",
        Vanished: "A resource with data is gone, and is not created again empty.",
    }
    "Definitions and compositions" {
        AwaitingPromotion: "A wave has passed, and its gate waits for `corbel rollout promote`.",
        BreakingChange: "An edit of the definition would break stored claims, so it is not applied.",
        CrdDeleting: "The definition's CRD is being deleted, and will be created again.",
        HasClaims: "The definition's deletion waits for its claims to go.",
        Invalid: "The spec has errors. `corbel check` shows them with their lines.",
        Migrating: "A version of the definition is being retired.",
        NoDefinition: "No definition has the kind that the composition is for.",
        RolledBack: "The claims are on the earlier revision again.",
        RollingBack: "The claims are going back to the earlier revision.",
        RollingOut: "The claims are moving to the new revision.",
        RolloutHalted: "Too many claims failed on the new revision, so no more are moved.",
        RolloutPaused: "A person has paused the rollout.",
        Starting: "The API server does not serve the new CRD yet.",
    }
    "Managed resources" {
        Adopted: "An existing resource has been given this object's ownership tags.",
        AlreadyExists: "The name was taken a moment ago. The next read shows by whom.",
        Busy: "The resource takes no changes for a while, or all connections to its server are in use.",
        CreateInterrupted: "A create may have succeeded, and the resource cannot be searched for.",
        ExternalNameChanged: "The annotation `crossplane.io/external-name` no longer names this object's resource.",
        HeldElsewhere: "Another cluster manages the resource. `corbel run --take-over` claims it.",
        Immutable: "Only a replacement could make the change. Undo the edit.",
        Incomplete: "The resource is not usable until another one is.",
        InvalidName: "The external system does not allow this name.",
        InvalidProviderConfig: "The provider config, or a Secret that it names, is wrong.",
        InvalidSpec: "The spec cannot be read, or its fields contradict each other.",
        MayExist: "The cluster seems rebuilt, and a resource that the earlier one may have made cannot be searched for.",
        NamespaceNotAllowed: "The provider config's `allowedNamespaces` leave this namespace out.",
        NamespaceTerminating: "A Secret cannot be written, because the namespace is being deleted.",
        NoCredentials: "A Secret that the provider config names does not exist.",
        NoPassword: "The Secret that should hold the password lacks it.",
        NoProviderConfig: "The provider config does not exist, or is being deleted.",
        NotFound: "The resource, or one that it needs, does not exist.",
        Outdated: "A read was out of date, and is repeated.",
        OwnershipConflict: "The resource exists, and is not this object's.",
        PasswordOutdated: "The password must be set, and `managementPolicies` do not allow `Update`.",
        ReplacementHeld: "A change needs the resource deleted and made anew. Undo it, or run `corbel approve`.",
        SecretConflict: "The connection Secret's name is taken.",
        SecretDeleting: "The connection Secret is being deleted, and is written again once it is gone.",
        SettingPassword: "A new password is being set.",
        TakenOver: "The resource was another cluster's or namespace's, and is now this object's.",
        Unavailable: "The resource, or its server, is not usable yet.",
        UnexpectedReply: "The reply was not one that the external system gives. A proxy may have sent it.",
        Unreachable: "The external system could not be reached.",
        Unusable: "The resource is in a state from which it does not recover by itself.",
        WaitingForClaim: "The object is being deleted, and its claim has yet to say what becomes of the resource.",
    }
    "AWS" {
        ChangeUndone: "RDS accepted a change and went back to the old value, so it is not asked again.",
        Downgrade: "RDS cannot go back to an earlier engine version.",
        HasMembers: "A cluster is deleted after its instances.",
        HasReplicas: "An instance is deleted after its read replicas.",
        InvalidBucketName: "S3 does not allow this name.",
        InvalidPassword: "RDS does not allow the given password.",
        InvalidRegion: "The region is not the name of one.",
        InvalidRequest: "The spec does not make a request that S3 takes.",
        MajorUpgrade: "A major version upgrade needs `allowMajorVersionUpgrade`.",
        NoUpgradePath: "RDS has no upgrade from the running version to the one that is asked for.",
        NotStandalone: "The instance is a member of a cluster or a read replica, and the spec is not for one.",
        ObjectNotDeleted: "S3 refused to delete one of the bucket's objects.",
        QueueNotEmpty: "The queue holds messages, so it is not deleted.",
        SourceBusy: "The database or snapshot to copy is not ready for that yet.",
        SourceForbidden: "The database or snapshot to copy is not this namespace's.",
        SourceNotEncrypted: "The source is not encrypted, and its copy could not be.",
        SourceNotFound: "The database or snapshot to copy does not exist.",
    }
    "OpenTofu providers" {
        BrokenState: "A resource's state has been edited or lost, or the key that sealed it has.",
        ChecksumMismatch: "The provider's package is not the one that is pinned, so it is not run.",
        HasObjects: "A kind, or the Provider, is taken away once it has no objects.",
        InstallFailed: "The provider's program could not be fetched or started.",
        NoSecretValue: "A Secret that a field refers to does not exist, or lacks the key.",
        ProviderFailed: "The provider reported an error, which the message quotes, or its process ended.",
        UnknownType: "`spec.kinds` names a type that the provider lacks.",
        UpgradeHeld: "The new version lacks a kind or a field that is in use, so the earlier one stays.",
    }
    "PostgreSQL" {
        HasDependents: "Other objects in the database depend on the one that is to be dropped.",
        LoginRefused: "The server refused the provider config's login.",
        NotAllowed: "The provider config does not allow this extension or role attribute.",
        NotAvailable: "The server lacks the extension, or that version of it.",
        PermissionDenied: "The provider config's user lacks a privilege.",
        Reserved: "The role or database belongs to the server or its admin.",
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
