//! The compositions of one kind of claim, and the revision that each claim is to use.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use corbel_api::{
    ClaimDefinitionSpec, ClaimSpec, Health, LAST_WAVE, Object, ObjectKey, PendingChange, Phase, Reason, ResourceSpec,
    RolloutStatus, TypeRef, keys,
};
use corbel_plan::{
    Facts,
    native::{Binding, Candidate, Plan, select},
    readiness,
    rollout::{self, Route},
};
use corbel_runtime::{Cache, Queue};
use serde::Deserialize;

use crate::{Platform, derived::Derived, revisions::Revision};

type Summaries = BTreeMap<String, Summary>;

pub(super) struct Compositions {
    summaries: Derived<Summaries>,
}

/// All that claims read of a composition.
#[derive(Clone)]
struct Summary {
    candidate: Candidate,
    /// Its last valid revision, or why it has none.
    revision: Result<String, Health>,
    /// Its rollout, unless that is complete.
    rollout: Option<Arc<RolloutStatus>>,
    approvals: Arc<str>,
}

impl Summary {
    /// Whether the change to this from `before` concerns more claims than those that it admits to a rollout.
    fn concerns_all(&self, before: &Self) -> bool {
        let is_going_back = |rollout: &RolloutStatus| matches!(rollout.phase, Phase::RollingBack | Phase::RolledBack);
        let moves_all = match (before.rollout.as_deref(), self.rollout.as_deref()) {
            (None, None) => before.revision != self.revision,
            (None, Some(new)) => is_going_back(new) || before.revision.as_ref() != Ok(&new.from),
            (Some(_), None) => true,
            (Some(old), Some(new)) => {
                (&old.to, is_going_back(old)) != (&new.to, is_going_back(new))
                    || is_finishing(old) && !is_finishing(new)
            }
        };
        moves_all || before.candidate != self.candidate || before.approvals != self.approvals
    }

    fn admitted(&self) -> BTreeSet<&str> {
        self.rollout.iter().flat_map(|rollout| &rollout.in_flight).map(|admission| &*admission.claim).collect()
    }
}

/// Whether every gate is passed, and the last wave is moving.
fn is_finishing(rollout: &RolloutStatus) -> bool {
    rollout.phase == Phase::Progressing && !rollout.paused && rollout.wave.as_deref() == Some(LAST_WAVE)
}

/// A claim's composition, and the revision in force.
pub(super) struct Resolved {
    pub(super) binding: Binding,
    /// Whether a restore without status could not work the revision out again: it is pinned, or ahead in a rollout.
    pub(super) is_singular: bool,
    /// Whether it is singular only until a rollout's last wave ends, which nothing holds up just now.
    pub(super) is_only_early: bool,
    pub(super) approvals: Arc<str>,
    pub(super) revision: Arc<Revision>,
    /// Whether a rollout is under way.
    pub(super) is_staged: bool,
    /// Whether a rollback moves the claim.
    pub(super) is_going_back: bool,
    /// In a rollback, the revision that the claim is on, and stays on if going back is not safe.
    fallback: Option<(String, Arc<Revision>)>,
    /// Why it has stayed.
    pub(super) objection: Option<PendingChange>,
}

impl Resolved {
    /// Gives up a rollback whose `plan` would do harm, and says whether it did.
    pub(super) fn stay_if_unsafe(&mut self, claim: &Object, plan: &Plan, facts: &Facts) -> bool {
        let Some((name, revision)) = self.fallback.take() else { return false };
        let Some(danger) = rollout::danger_of_going_back(claim, plan, facts) else { return false };
        let earlier = self.binding.revision.replace(name).unwrap_or_default();
        (self.revision, self.objection) = (revision, Some(rollout::stays_behind(&earlier, &danger)));
        true
    }
}

impl Compositions {
    pub(super) fn follow(platform: &Platform, kind: &TypeRef, claims: &Cache, queue: &Queue) -> Self {
        let (kind, claims, queue) = (kind.group_kind(), claims.clone(), queue.clone());
        let summaries = Derived::<Summaries>::follow(&platform.compositions, move |summaries, cache, key| {
            let is_for_kind = |composition: &Object| {
                TypeRef::deserialize(&composition["spec"]["compositeTypeRef"]).is_ok_and(|of| of.group_kind() == kind)
            };
            let summary = cache.get(key).filter(is_for_kind).map(|composition| summarize(&composition));
            let before = match &summary {
                Some(summary) => summaries.insert(key.name.clone(), summary.clone()),
                None => summaries.remove(&key.name),
            };
            match (before, summary) {
                (None, None) => {}
                (Some(before), Some(now)) if !now.concerns_all(&before) => {
                    now.admitted().difference(&before.admitted()).for_each(|claim| queue.add(ObjectKey::parse(claim)));
                }
                _ => claims.keys().into_iter().for_each(|key| queue.add(key)),
            }
        });
        Self { summaries }
    }

    pub(super) fn resolve(
        &self,
        platform: &Platform,
        claim: &Object,
        definition: &ClaimDefinitionSpec,
    ) -> Result<Resolved, Health> {
        let (mut binding, Summary { revision: latest, rollout, approvals, .. }) = {
            let summaries = self.summaries.lock();
            let candidates: Vec<Candidate> = summaries.values().map(|summary| summary.candidate.clone()).collect();
            let binding = select(claim, Some(definition), &candidates)?;
            let summary = summaries[&binding.composition].clone();
            (binding, summary)
        };
        let spec = ClaimSpec::of(claim).unwrap_or_default();
        let is_pinned = spec.is_pinned();
        let named = spec.composition_revision_ref.map(|reference| reference.name);
        let in_force = binding.revision.take();
        let mut fallback = None;
        let name = match (named.or(in_force.clone()).filter(|_| is_pinned), &rollout) {
            (Some(pinned), _) => pinned,
            (None, None) => latest.or_else(|why_none| in_force.ok_or(why_none))?,
            (None, Some(rollout)) => match rollout::route(rollout, &claim.key().to_string(), in_force.as_deref()) {
                Route::To(name) => name.to_owned(),
                Route::BackTo(name) => {
                    fallback =
                        in_force.clone().and_then(|own| Some((own.clone(), platform.revisions.load(&own).ok()??)));
                    name.to_owned()
                }
            },
        };
        let revision = platform.revisions.load(&name)?.filter(|revision| revision.composition == binding.composition);
        let Some(revision) = revision else {
            let message = format!("Composition {} has no revision {name:?}", binding.composition);
            let verdict = if is_pinned { Health::stalled } else { Health::progressing };
            return Err(verdict(Reason::RevisionNotFound, message));
        };
        let is_singular =
            is_pinned || fallback.is_some() || rollout.as_ref().is_some_and(|rollout| rollout.from != name);
        binding.revision = Some(name);
        Ok(Resolved {
            is_going_back: fallback.is_some(),
            binding,
            is_singular,
            is_only_early: !is_pinned && rollout.as_deref().is_some_and(is_finishing),
            approvals,
            revision,
            is_staged: rollout.is_some(),
            fallback,
            objection: None,
        })
    }

    /// The kinds that the compositions' latest revisions compose.
    pub(super) fn composed_kinds(&self, platform: &Platform) -> BTreeSet<TypeRef> {
        let names: Vec<String> =
            self.summaries.lock().values().filter_map(|summary| summary.revision.clone().ok()).collect();
        let revisions: Vec<_> = names.iter().filter_map(|name| platform.revisions.load(name).ok().flatten()).collect();
        revisions.iter().flat_map(|revision| &revision.program.spec().resources).map(ResourceSpec::type_ref).collect()
    }
}

fn summarize(composition: &Object) -> Summary {
    let revision = composition["status"]["revision"].as_str().map(str::to_owned).ok_or_else(|| {
        let name = composition.name();
        match readiness(composition) {
            Health::Stalled { message, .. } => {
                Health::stalled(Reason::InvalidComposition, format!("Composition {name}: {message}"))
            }
            _ => Health::progressing(Reason::Waiting, format!("waiting for Composition {name} to be checked")),
        }
    });
    let rollout = RolloutStatus::deserialize(&composition["status"]["rollout"]).ok();
    let rollout = rollout.filter(|rollout| rollout.phase != Phase::Complete).map(Arc::new);
    let approvals = composition.annotation(keys::APPROVE_ERASURE).unwrap_or_default().into();
    Summary { candidate: Candidate::of(composition), revision, rollout, approvals }
}
