//! What the planner asks for, and the answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use corbel_api::{Health, Object, Profile, Query, Reason, TypeRef};
use corbel_compose::Answers;
use corbel_crossplane::pipeline::{self, Failure, Replies, Stop};

use crate::{
    action::Action,
    address::{Address, is_same_kind},
};

/// Something that the planner must know before it can go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// A kind and the claim's children of it, for [`Facts::kinds`] and [`Facts::profiles`].
    Kind(TypeRef),
    /// Objects of others, for [`Facts::answers`]. A cache will do.
    Objects(Query),
    /// One object as it is now, for [`Facts::live`]. A cache will not do.
    Live(Address),
    /// The children of this kind in the claim's namespace, as they are now, for [`Facts::live`] and [`Facts::searched`].
    Search(TypeRef),
    /// The functions that have an address, and the clock and the chance for steps, for [`Facts::replies`].
    Functions,
    /// What a step of a pipeline asks for, for [`Facts::replies`].
    Step(pipeline::Need),
}

/// The answers so far.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Answers to [`Need::Kind`].
    pub kinds: BTreeMap<TypeRef, KindFacts>,
    /// For those of `kinds` whose version is retired, the one that is served.
    pub successors: BTreeMap<TypeRef, TypeRef>,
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
    /// The [`Need::Search`]es that have been answered.
    pub searched: BTreeSet<TypeRef>,
    /// Whether the claim had no finalizer when this pass began, so that no earlier pass has created anything for it.
    pub is_first_pass: bool,
    /// The children that this pass has created.
    pub created: BTreeSet<Address>,
    /// Answers to [`Need::Functions`] and [`Need::Step`].
    pub replies: Replies,
    /// Why nothing can be composed, if one of the needs of this plan could not be answered.
    pub unreadable: Option<Health>,
    /// Why no step can run, likewise.
    pub unreadable_for_steps: Option<Health>,
    /// Writes of this pass that failed, and why. They are not planned again.
    pub refused: BTreeMap<Address, Health>,
}

/// What the cluster says about one kind.
#[derive(Clone, Debug)]
pub enum KindFacts {
    /// It can be read.
    Served {
        /// Whether its objects live in a namespace. Files may not tell, and then each object does.
        namespaced: Option<bool>,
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
    pub(crate) fn require_live(&self, address: Address) -> Result<Option<&Object>, Halt> {
        match self.live.get(&address) {
            Some(object) => Ok(object.as_ref()),
            None => Err(Halt::Needs(vec![Need::Live(address)])),
        }
    }

    pub(crate) fn require_all_live(&self, all: impl Iterator<Item = Address>) -> Result<Vec<Option<&Object>>, Halt> {
        let (known, unknown): (Vec<Address>, Vec<Address>) = all.partition(|address| self.live.contains_key(address));
        Halt::if_any(unknown.into_iter().map(Need::Live).collect())?;
        Ok(known.iter().map(|address| self.live[address].as_ref()).collect())
    }

    /// The answer to a query, with what this pass has since written to those objects.
    pub(crate) fn require(&self, query: Query) -> Result<Vec<&Object>, Halt> {
        let Some(found) = self.answers.get(&query) else {
            let refusal = self.unanswered.get(&query).cloned();
            return Err(refusal.map_or_else(|| Halt::Needs(vec![Need::Objects(query)]), Halt::Retry));
        };
        let is_of_kind = |address: &Address| is_same_kind(&address.type_ref, &query.type_ref);
        let written = self.live.iter().filter(|(address, _)| is_of_kind(address)).filter_map(|(_, it)| it.as_ref());
        let others = found.iter().filter(|object| !self.live.contains_key(&Address::of(object)));
        Ok(others.chain(written.filter(|object| query.matches(object))).collect())
    }

    /// Halts to ask for those of `kinds` that are not known yet.
    pub(crate) fn require_kinds<'k>(&self, kinds: impl IntoIterator<Item = &'k TypeRef>) -> Result<(), Halt> {
        let unknown: BTreeSet<&TypeRef> = kinds.into_iter().filter(|kind| !self.kinds.contains_key(kind)).collect();
        Halt::if_any(unknown.into_iter().cloned().map(Need::Kind).collect())
    }

    /// What comes of running steps, once all that they ask for is known.
    pub(crate) fn run<T>(
        &self,
        has_functions: bool,
        steps: impl FnOnce(&Replies) -> Result<T, Stop>,
    ) -> Result<Result<T, Failure>, Vec<Need>> {
        if has_functions && self.replies.ambient.is_none() {
            return Err(vec![Need::Functions]);
        }
        match steps(&self.replies) {
            Ok(result) => Ok(Ok(result)),
            Err(Stop::Failed(failure)) => Ok(Err(*failure)),
            Err(Stop::Needs(needs)) => Err(needs.into_iter().map(Need::Step).collect()),
        }
    }

    /// What is known about a kind that has been asked for.
    pub fn profile(&self, kind: &TypeRef) -> &Profile {
        self.profiles.get(kind).unwrap_or(&UNKNOWN)
    }

    pub(crate) fn is_served(&self, kind: &TypeRef) -> bool {
        matches!(self.kinds.get(kind), Some(KindFacts::Served { .. }))
    }

    /// Whether objects of this kind have children of their own.
    pub fn composes(&self, type_ref: &TypeRef) -> bool {
        self.is_claim(type_ref) || self.composing.contains(type_ref)
    }

    pub(crate) fn is_claim(&self, type_ref: &TypeRef) -> bool {
        matches!(self.kinds.get(type_ref), Some(KindFacts::Served { is_claim: true, .. }))
    }
}

/// Why planning stopped short.
pub(crate) enum Halt {
    /// These must be answered first.
    Needs(Vec<Need>),
    /// Nothing may be written, for this reason.
    Blocked(Health),
    /// Likewise, for a reason whose end no watch will announce.
    Retry(Health),
    /// Nothing may be written before these are.
    First(Vec<Action>, Health),
}

impl Halt {
    /// Nothing may be written until a person has acted.
    pub(crate) fn stalled(reason: Reason, message: impl Into<String>) -> Self {
        Self::Blocked(Health::stalled(reason, message))
    }

    pub(crate) fn if_any(needs: Vec<Need>) -> Result<(), Self> {
        if needs.is_empty() { Ok(()) } else { Err(Self::Needs(needs)) }
    }
}

pub(crate) fn not_served(kind: &TypeRef) -> Health {
    Health::retrying(Reason::KindNotServed, format!("the cluster does not serve {kind}; is its CRD installed?"))
}
