//! The compositions of one kind of claim, and the revision that each claim is to use.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use corbel_api::{ClaimDefinitionSpec, ClaimSpec, Health, Object, ResourceSpec, TypeRef, UpdatePolicy};
use corbel_compose::{Binding, Candidate, readiness, select};
use corbel_runtime::{Cache, Queue, Subscription};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::{Platform, revisions::Revision};

pub(super) struct Compositions {
    summaries: Arc<Mutex<BTreeMap<String, Summary>>>,
    _subscription: Subscription,
}

/// All that claims read of a composition. They get a pass only when this changes.
#[derive(Clone, PartialEq)]
struct Summary {
    candidate: Candidate,
    /// Its last valid revision, or why it has none.
    revision: Result<String, Health>,
}

/// A claim's composition, and the revision in force.
pub(super) struct Resolved {
    pub(super) binding: Binding,
    pub(super) is_pinned: bool,
    pub(super) revision: Arc<Revision>,
}

impl Compositions {
    pub(super) fn follow(platform: &Platform, kind: &TypeRef, claims: &Cache, queue: &Queue) -> Self {
        let summaries = Arc::new(Mutex::new(BTreeMap::new()));
        let (kind, claims, queue) = (kind.group_kind(), claims.clone(), queue.clone());
        let (shared, cache) = (summaries.clone(), platform.compositions.clone());
        let subscription = platform.compositions.subscribe(move |change| {
            let is_for_kind = |composition: &Object| {
                TypeRef::deserialize(&composition["spec"]["compositeTypeRef"]).is_ok_and(|of| of.group_kind() == kind)
            };
            let mut summaries = shared.lock();
            let summary = cache.get(change.key).filter(is_for_kind).map(|composition| summarize(&composition));
            let before = match &summary {
                Some(summary) => summaries.insert(change.key.name.clone(), summary.clone()),
                None => summaries.remove(&change.key.name),
            };
            if before != summary {
                claims.keys().into_iter().for_each(|key| queue.add(key));
            }
        });
        Self { summaries, _subscription: subscription }
    }

    pub(super) fn resolve(
        &self,
        platform: &Platform,
        claim: &Object,
        definition: &ClaimDefinitionSpec,
    ) -> Result<Resolved, Health> {
        let (mut binding, latest) = {
            let summaries = self.summaries.lock();
            let candidates: Vec<Candidate> = summaries.values().map(|summary| summary.candidate.clone()).collect();
            let binding = select(claim, Some(definition), &candidates)?;
            let latest = summaries[&binding.composition].revision.clone();
            (binding, latest)
        };
        let spec = ClaimSpec::of(claim).unwrap_or_default();
        let named = spec.composition_revision_ref.map(|reference| reference.name);
        let is_pinned = spec.composition_update_policy.map_or(named.is_some(), |policy| policy == UpdatePolicy::Manual);
        let in_force = binding.revision.take();
        let name = match named.or(in_force.clone()).filter(|_| is_pinned) {
            Some(pinned) => pinned,
            None => latest.or_else(|why_none| in_force.ok_or(why_none))?,
        };
        let revision = platform.revisions.load(&name)?.filter(|revision| revision.composition == binding.composition);
        let Some(revision) = revision else {
            let message = format!("Composition {} has no revision {name:?}", binding.composition);
            let verdict = if is_pinned { Health::stalled } else { Health::progressing };
            return Err(verdict("RevisionNotFound", message));
        };
        binding.revision = Some(name);
        Ok(Resolved { binding, is_pinned, revision })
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
                Health::stalled("InvalidComposition", format!("Composition {name}: {message}"))
            }
            _ => Health::progressing("Waiting", format!("waiting for Composition {name} to be checked")),
        }
    });
    Summary { candidate: Candidate::of(composition), revision }
}
