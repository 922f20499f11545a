//! The three kinds of package, and what each may hold.

use std::fmt;

use corbel_api::TypeRef;
use corbel_crossplane::keys::{GROUP, PACKAGES};
use serde::{Deserialize, Serialize};

/// A kind of package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// Kinds of managed resources, and the pod that serves them.
    Provider,
    /// A composition function's pod.
    Function,
    /// Definitions and compositions.
    Configuration,
}

/// A kind of object that packages hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    // In the order of installing.
    Crd,
    Mrd,
    Policy,
    Profile,
    Xrd,
    ClaimDefinition,
    CrossplaneComposition,
    Composition,
    ValidatingWebhooks,
    MutatingWebhooks,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Provider, Self::Function, Self::Configuration];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.to_string() == name)
    }

    pub(crate) fn type_ref(self) -> TypeRef {
        TypeRef::new(format!("{PACKAGES}/v1"), self.to_string())
    }

    pub(crate) fn revision_type(self) -> TypeRef {
        TypeRef::new(format!("{PACKAGES}/v1"), format!("{self}Revision"))
    }

    /// Its name in labels and in the names of objects.
    pub(crate) fn word(self) -> String {
        self.to_string().to_lowercase()
    }

    pub(crate) fn has_runtime(self) -> bool {
        self != Self::Configuration
    }

    pub(crate) fn may_hold(self, part: Part) -> bool {
        let is_a_providers = matches!(part, Part::Crd | Part::Mrd) || part.is_webhooks();
        match self {
            Self::Provider => is_a_providers,
            // They describe its input, and are not installed.
            Self::Function => part == Part::Crd,
            Self::Configuration => !is_a_providers,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Part {
    pub(crate) const ALL: [Self; 10] = [
        Self::Crd,
        Self::Mrd,
        Self::Policy,
        Self::Profile,
        Self::Xrd,
        Self::ClaimDefinition,
        Self::CrossplaneComposition,
        Self::Composition,
        Self::ValidatingWebhooks,
        Self::MutatingWebhooks,
    ];

    /// At any version.
    pub(crate) fn of(kind: &TypeRef) -> Option<Self> {
        Self::ALL.into_iter().find(|part| part.type_ref().group_kind() == kind.group_kind())
    }

    pub(crate) fn type_ref(self) -> TypeRef {
        let (crossplane, admission) = (|version: &str| format!("{GROUP}/{version}"), "admissionregistration.k8s.io/v1");
        match self {
            Self::Crd => TypeRef::new("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
            Self::Mrd => TypeRef::new(crossplane("v1alpha1"), "ManagedResourceDefinition"),
            Self::Policy => TypeRef::new(crossplane("v1alpha1"), "ManagedResourceActivationPolicy"),
            Self::Profile => TypeRef::new(corbel_api::API_VERSION, "KindProfile"),
            Self::Xrd => TypeRef::new(crossplane("v1"), "CompositeResourceDefinition"),
            Self::ClaimDefinition => TypeRef::new(corbel_api::API_VERSION, "ClaimDefinition"),
            Self::CrossplaneComposition => TypeRef::new(crossplane("v1"), "Composition"),
            Self::Composition => TypeRef::new(corbel_api::API_VERSION, "Composition"),
            Self::ValidatingWebhooks => TypeRef::new(admission, "ValidatingWebhookConfiguration"),
            Self::MutatingWebhooks => TypeRef::new(admission, "MutatingWebhookConfiguration"),
        }
    }

    pub(crate) fn is_webhooks(self) -> bool {
        matches!(self, Self::ValidatingWebhooks | Self::MutatingWebhooks)
    }

    /// Whether it adds a kind to the cluster.
    pub(crate) fn defines_a_kind(self) -> bool {
        matches!(self, Self::Crd | Self::Mrd | Self::Xrd | Self::ClaimDefinition)
    }
}
