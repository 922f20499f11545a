//! What a kind is told about an object, and what it reports of its resource.

use std::{collections::BTreeMap, time::Duration};

use corbel_api::{Object, PendingChange, keys};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    change::{Difference, Differences},
    managed::{Action, Spec},
    marks::Marks,
    password::SecretKeyRef,
    provider::Provider,
};

/// The types that a kind works with. Every [`crate::Kind`] has them, and [`crate::Untyped`] has JSON in their place.
#[expect(missing_docs, reason = "`Kind` describes each")]
pub trait Types {
    type Provider: Provider;
    type Parameters;
    type Observation;
    type Live;
}

/// What one pass knows about its object.
pub struct Context<'a, K: Types> {
    /// The connection of the object's provider config.
    pub connection: &'a <K::Provider as Provider>::Connection,
    /// The object.
    pub object: &'a Object,
    /// The resource's name in the external system.
    pub name: &'a str,
    /// `spec.forProvider`.
    pub parameters: &'a K::Parameters,
    /// `status.atProvider`, as the last pass left it.
    pub previous: Option<&'a K::Observation>,
    /// The marks of this object and this cluster. A kind that cannot carry marks reports these as observed.
    pub marks: &'a Marks,
    /// Whether the provider config lets objects use resources that nobody has marked.
    pub may_adopt: bool,
    /// The marks of an object in another namespace whose claim has handed the resource over to this one's.
    pub predecessor: Option<&'a Marks>,
    /// For [`crate::Kind::create`]: one of [`crate::Kind::copies`] to start with, whatever the parameters say.
    pub restore_from: Option<&'a str>,
    /// For [`crate::Kind::delete`]: whether what the resource holds goes too, with no copy left.
    pub discards: bool,
    /// How old a cached read may be. It is zero unless the resource was settled.
    pub max_age: Duration,
    /// What the kind's last write has [asked to keep](crate::Written::state).
    pub state: Option<&'a str>,
    /// Whether a create has [read](crate::Written::is_read) that state just now, so that it can stand for the resource.
    pub is_state_read: bool,
    /// Those of [`crate::Reading::inputs`] that exist.
    pub inputs: &'a BTreeMap<SecretKeyRef, String>,
}

impl<K: Types> Context<'_, K> {
    /// Whether `found` names this object, or its predecessor, as the owner.
    pub fn owns(&self, found: &Marks) -> bool {
        [Some(self.marks), self.predecessor].into_iter().flatten().any(|marks| marks.owner == found.owner)
    }

    /// Whether `managementPolicies` allow no write at all.
    pub fn only_observes(&self) -> bool {
        Spec::<IgnoredAny>::deserialize(&self.object["spec"]).is_ok_and(|spec| spec.only_observes())
    }

    /// Whether `managementPolicies` allow changing the resource.
    pub fn may_update(&self) -> bool {
        Spec::<IgnoredAny>::deserialize(&self.object["spec"]).is_ok_and(|spec| spec.allows(Action::Update))
    }

    /// What a person sets in order to delete the data too: `parameter`, or the claim's own field if there is a claim.
    pub fn way_to_discard(&self, parameter: &str) -> String {
        match self.object.annotation(keys::CLAIM) {
            Some(_) => "set the claim's spec.retainFor to 0s".to_owned(),
            None => format!("set {parameter}"),
        }
    }
}

/// A resource that exists.
pub struct Observed<K: Types> {
    /// What it is doing.
    pub state: State,
    /// The marks that it carries.
    pub marks: Marks,
    /// `status.atProvider`.
    pub at_provider: K::Observation,
    /// What has yet to be asked for. A field that the spec leaves out never differs.
    pub differences: Vec<Difference>,
    /// What is accepted but not in force.
    pub pending: Vec<PendingChange>,
    /// For the kind's own writes.
    pub live: K::Live,
}

impl<K: Types> Observed<K> {
    /// A resource with no pending changes.
    pub fn new(state: State, marks: Marks, at_provider: K::Observation, found: Differences, live: K::Live) -> Self {
        Self { state, marks, at_provider, differences: found.0, pending: Vec::new(), live }
    }
}

/// What a resource is doing. The text is for people, in the external system's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Usable, and open to changes.
    Available,
    /// Closed to changes for a while, and as usable as it was before.
    Busy(String),
    /// Not usable yet, and closed to changes.
    Unavailable(String),
    /// Not usable until another resource is, but open to changes.
    Incomplete(String),
    /// Not usable until a person acts, but an update may mend it.
    Impaired(String),
    /// Not usable until a person acts, and closed to changes.
    Broken(String),
    /// On its way out.
    Deleting,
}

impl State {
    pub(crate) fn accepts_changes(&self) -> bool {
        matches!(self, Self::Available | Self::Incomplete(_) | Self::Impaired(_))
    }
}
