//! What the planner asks for, and the answers.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, LazyLock},
};

use corbel_api::{Health, InventoryEntry, Object, ObjectKey, Profile, Query, TypeRef};

use super::{Draft, Halt, Revised};
use crate::Answers;

/// Something that the planner must know before it can go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// A kind and the claim's children of it, for [`Facts::kinds`] and [`Facts::profiles`].
    Kind(TypeRef),
    /// Objects of others, for [`Facts::answers`]. A cache will do.
    Objects(Query),
    /// One object as it is now, for [`Facts::live`]. A cache will not do.
    Live(Address),
    /// A run of the composition's `pipeline`, for [`Facts::steps`].
    Steps(Box<Draft>),
}

/// The answers so far.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Answers to [`Need::Kind`].
    pub kinds: BTreeMap<TypeRef, KindFacts>,
    /// What is known about those of `kinds` that are served.
    pub profiles: BTreeMap<TypeRef, Arc<Profile>>,
    /// Those of `kinds` whose objects are composed in turn, by Corbel or by Crossplane.
    pub composing: BTreeSet<TypeRef>,
    /// Answers to [`Need::Objects`].
    pub answers: Answers,
    /// The [`Need::Objects`] that cannot be answered, and why.
    pub unanswered: BTreeMap<Query, Health>,
    /// Answers to [`Need::Live`], and what writes to objects that are no children have returned.
    pub live: BTreeMap<Address, Option<Object>>,
    /// The last [`Need::Steps`], with its result or the reason why nothing may be written.
    pub steps: Option<(Draft, Result<Revised, Health>)>,
    /// Writes of this pass that failed, and why. They are not planned again.
    pub refused: BTreeMap<Address, Health>,
}

/// What the cluster says about one kind.
#[derive(Clone, Debug)]
pub enum KindFacts {
    /// It can be read.
    Served {
        /// Whether its objects live in a namespace.
        namespaced: bool,
        /// Whether a ClaimDefinition defines it.
        is_claim: bool,
        /// Its objects that carry this claim's mark.
        children: Vec<Object>,
    },
    /// It does not exist.
    NotServed,
    /// It cannot be read, for this reason.
    Unreadable(Health),
}

static UNKNOWN: LazyLock<Arc<Profile>> = LazyLock::new(Arc::default);

impl Facts {
    pub(super) fn require_live(&self, address: Address) -> Result<Option<&Object>, Halt> {
        match self.live.get(&address) {
            Some(object) => Ok(object.as_ref()),
            None => Err(Halt::Needs(vec![Need::Live(address)])),
        }
    }

    pub(super) fn require_all_live(&self, all: impl Iterator<Item = Address>) -> Result<Vec<Option<&Object>>, Halt> {
        let (known, unknown): (Vec<Address>, Vec<Address>) = all.partition(|address| self.live.contains_key(address));
        Halt::if_any(unknown.into_iter().map(Need::Live).collect())?;
        Ok(known.iter().map(|address| self.live[address].as_ref()).collect())
    }

    /// The answer to a query, with what this pass has since written to those objects.
    pub(super) fn require(&self, query: Query) -> Result<Vec<&Object>, Halt> {
        let Some(found) = self.answers.get(&query) else {
            let refusal = self.unanswered.get(&query).cloned();
            return Err(refusal.map_or_else(|| Halt::Needs(vec![Need::Objects(query)]), Halt::Retry));
        };
        let is_of_kind = |address: &Address| is_same_kind(&address.type_ref, &query.type_ref);
        let written = self.live.iter().filter(|(address, _)| is_of_kind(address)).filter_map(|(_, it)| it.as_ref());
        let others = found.iter().filter(|object| !self.live.contains_key(&Address::of(object)));
        Ok(others.chain(written.filter(|object| query.matches(object))).collect())
    }

    /// What is known about a kind that has been asked for.
    pub fn profile(&self, kind: &TypeRef) -> &Profile {
        self.profiles.get(kind).unwrap_or(&UNKNOWN)
    }

    pub(super) fn shared_profile(&self, kind: &TypeRef) -> Arc<Profile> {
        self.profiles.get(kind).unwrap_or(&UNKNOWN).clone()
    }

    /// Whether objects of this kind have children of their own.
    pub fn composes(&self, type_ref: &TypeRef) -> bool {
        self.is_claim(type_ref) || self.composing.contains(type_ref)
    }

    pub(super) fn is_claim(&self, type_ref: &TypeRef) -> bool {
        matches!(self.kinds.get(type_ref), Some(KindFacts::Served { is_claim: true, .. }))
    }
}

/// Where an object is. Addresses that differ only in the API version are equal.
#[derive(Clone, Debug)]
pub struct Address {
    /// The kind, at the version to ask for.
    pub type_ref: TypeRef,
    /// The namespace and name.
    pub key: ObjectKey,
}

impl Address {
    /// The address of `object`.
    pub fn of(object: &Object) -> Self {
        Self { type_ref: object.type_ref(), key: object.key() }
    }

    /// The address that an inventory entry records, if it has a name.
    pub fn recorded_in(entry: &InventoryEntry) -> Option<Self> {
        Some(Self { type_ref: entry.type_ref.clone(), key: entry.object_key()? })
    }

    pub(super) fn cluster_scoped(api_version: &str, kind: &str, name: &str) -> Self {
        Self { type_ref: TypeRef::new(api_version, kind), key: ObjectKey::new(None, name) }
    }

    fn identity(&self) -> (&ObjectKey, &str, &str) {
        (&self.key, &self.type_ref.kind, self.type_ref.group())
    }
}

pub(super) fn is_same_kind(a: &TypeRef, b: &TypeRef) -> bool {
    a.kind == b.kind && a.group() == b.group()
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Address {}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_ref.kind, self.key)
    }
}
