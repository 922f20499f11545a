//! The spec and status that every managed resource has.

use corbel_api::{CommonStatus, DeletionPolicy, History, NameRef, PendingChange};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::change::Difference;

/// Annotation on a managed resource: each new value asks for one rotation of its generated password.
pub const ROTATE_PASSWORD: &str = "corbel.dev/rotate-password";
/// Annotation on a managed resource: since when a create has been under way whose id is not stored yet.
pub const CREATE_PENDING: &str = "corbel.dev/create-pending";

/// Finalizer on a managed resource, until what it stands for is deleted or released.
pub const FINALIZER: &str = "corbel.dev/managed";
/// The most differences that a status lists.
pub(crate) const DIFFERENCE_LIMIT: usize = 100;

/// What is asked of the resource.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec<P> {
    /// The resource's settings. One that is left out is not managed after creation.
    pub(crate) for_provider: P,
    /// The provider config to use; the ClusterProviderConfig `default`, if omitted.
    #[expect(dead_code, reason = "read from the JSON, where the kind of object is not known")]
    provider_config_ref: Option<ConfigRef>,
    /// Whether deleting this object deletes the resource or leaves it running.
    #[serde(default)]
    pub(crate) deletion_policy: DeletionPolicy,
    /// What may be done to the resource: everything, if omitted. `[Observe]` only reports, and `[]` pauses.
    #[schemars(length(max = 6), extend("x-kubernetes-validations" = [{
        "rule": "size(self) == 0 || '*' in self || 'Observe' in self",
        "message": "every other action needs Observe"
    }]))]
    pub(crate) management_policies: Option<Vec<Action>>,
    /// The Secret, in the same namespace, that gets the connection details.
    pub(crate) write_connection_secret_to_ref: Option<NameRef>,
}

impl<P> Spec<P> {
    pub(crate) fn allows(&self, action: Action) -> bool {
        self.management_policies.as_ref().is_none_or(|all| all.contains(&Action::All) || all.contains(&action))
    }

    /// Whether the resource is to outlive its object.
    pub(crate) fn orphans(&self) -> bool {
        self.deletion_policy == DeletionPolicy::Orphan || !self.allows(Action::Delete)
    }

    pub(crate) fn only_observes(&self) -> bool {
        ![Action::Create, Action::Update, Action::Delete].into_iter().any(|action| self.allows(action))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Action {
    #[serde(rename = "*")]
    All,
    Observe,
    Create,
    Update,
    Delete,
    // Accepted for Crossplane's manifests. Nothing is ever written to a spec.
    LateInitialize,
}

/// A reference to a provider config.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(crate) struct ConfigRef {
    /// `ProviderConfig`, in the same namespace, or `ClusterProviderConfig`.
    #[serde(default)]
    pub(crate) kind: ConfigKind,
    /// The config's name.
    #[schemars(length(min = 1, max = 253))]
    pub(crate) name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub(crate) enum ConfigKind {
    ProviderConfig,
    #[default]
    ClusterProviderConfig,
}

impl ConfigKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ProviderConfig => "ProviderConfig",
            Self::ClusterProviderConfig => "ClusterProviderConfig",
        }
    }
}

/// What was found.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status<O> {
    #[serde(flatten)]
    pub(crate) common: CommonStatus,
    /// The name under which the resource was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) external_name: Option<String>,
    /// The account or server in which it was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<String>,
    /// The resource, as the external system reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) at_provider: Option<O>,
    /// Where the resource differs from the spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = DIFFERENCE_LIMIT))]
    pub(crate) differences: Vec<Difference>,
    /// Changes that are accepted but not in force yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pending: Vec<PendingChange>,
    /// How the resource is found again if its id is lost: by `Mark`, `Name`, `Search` or `Person`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) guarantee: Option<String>,
    /// Names a change that needs the resource deleted and made anew. `corbel approve --replacement` consents to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replacement: Option<String>,
    /// Whether a person has yet to say if an earlier cluster has created the resource.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) may_exist: bool,
    /// The version of the password in force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) password_version: Option<String>,
    /// Its latest rotations and replacements, for `corbel history`.
    #[serde(default, skip_serializing_if = "History::is_empty")]
    pub(crate) history: History,
}
