//! Answers a planner's needs from the cluster.

use corbel_api::{Health, Object, Query, Reason, TypeRef};
use corbel_plan::{Address, Facts, KindFacts, Need};
use corbel_runtime::{Cache, Error, Runtime};

use super::{Family, NEED_ROUND_LIMIT, Work};

impl Work<'_> {
    /// Calls `planner` until its needs are answered, or says that they have no end.
    pub(crate) async fn plan<P>(
        &mut self,
        family: &impl Family,
        planner: impl Fn(&Facts) -> Result<P, Vec<Need>>,
    ) -> Result<Result<P, Health>, Error> {
        // Children change with each round of writes; what belongs to others is read once a pass.
        self.facts.kinds.clear();
        (self.facts.unreadable, self.facts.unreadable_for_steps) = (None, None);
        for _ in 0..NEED_ROUND_LIMIT {
            let needs = match planner(&self.facts) {
                Ok(plan) => return Ok(Ok(plan)),
                Err(needs) => needs,
            };
            for need in needs {
                self.answer(need, family).await?;
            }
        }
        Ok(Err(Health::stalled(Reason::TooManyLookups, "the composition's lookups do not come to an end")))
    }

    async fn answer(&mut self, need: Need, family: &impl Family) -> Result<(), Error> {
        match need {
            Need::Kind(kind) => {
                let facts = self.kind_facts(&kind, family).await?;
                self.facts.kinds.insert(kind, facts);
            }
            Need::Objects(query) => {
                let found = self.runtime.read(&query, &self.waker).await;
                match readable(&query, found)? {
                    Ok(mut found) => {
                        if !found.is_empty() {
                            family.fill_defaults(&self.runtime.api(&query.type_ref).await?, &mut found);
                        }
                        self.facts.answers.insert(query, found);
                    }
                    Err(health) => {
                        self.facts.unreadable = Some(health.clone());
                        self.facts.unanswered.insert(query, health);
                    }
                }
            }
            Need::Live(address) => {
                let object = read_live(self.runtime, &address).await?;
                self.facts.live.insert(address, object);
            }
            Need::Search(kind) => {
                let api = self.runtime.api(&kind).await?;
                let mut found = family.search(&api).await?;
                family.fill_defaults(&api, &mut found);
                self.facts.live.extend(found.into_iter().map(|child| (Address::of(&child), Some(child))));
                self.facts.searched.insert(kind);
            }
            Need::Functions | Need::Step(_) => match self.answer_step(need).await {
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(error) => self.facts.unreadable_for_steps = Some(error.health()),
                Ok(()) => {}
            },
        }
        Ok(())
    }

    async fn described_cache(&mut self, kind: &TypeRef) -> Result<Cache, Error> {
        let cache = self.children.cache(kind).await?;
        if !self.facts.profiles.contains_key(kind) {
            self.facts.profiles.insert(kind.clone(), self.profiles.of(cache.api(), &self.waker).await?);
        }
        Ok(cache)
    }

    async fn kind_facts(&mut self, kind: &TypeRef, family: &impl Family) -> Result<KindFacts, Error> {
        match self.described_cache(kind).await {
            Ok(cache) => {
                self.facts.composing.extend(cache.api().composes().then(|| kind.clone()));
                let mut children = family.children(&cache, &self.replies);
                family.fill_defaults(cache.api(), &mut children);
                Ok(KindFacts::Served {
                    namespaced: Some(cache.api().is_namespaced()),
                    is_claim: family.is_nested(cache.api()),
                    children,
                })
            }
            Err(Error::NotServed(_)) if family.remembers(kind) && !self.facts.successors.contains_key(kind) => {
                let successor = self.runtime.successor(kind).await?;
                self.facts.successors.extend(successor.map(|successor| (kind.clone(), successor)));
                Ok(KindFacts::NotServed)
            }
            Err(Error::NotServed(_) | Error::Invalid(_)) => Ok(KindFacts::NotServed),
            Err(error @ Error::Forbidden(_)) => Ok(KindFacts::Unreadable(error.health())),
            Err(error) => Err(error),
        }
    }
}

/// This goes past the cache without updating it: the object may be another claim's, which must see its event.
pub(crate) async fn read_live(runtime: &Runtime, address: &Address) -> Result<Option<Object>, Error> {
    match async { runtime.api(&address.type_ref).await?.get(&address.key).await }.await {
        // Nothing has an illegal name, or a kind that does not exist.
        Err(Error::Invalid(_) | Error::NotServed(_)) => Ok(None),
        result => result,
    }
}

/// What a query has found, unless that keeps the composition from rendering.
pub(super) fn readable(query: &Query, found: Result<Vec<Object>, Error>) -> Result<Result<Vec<Object>, Health>, Error> {
    match found {
        Ok(found) => Ok(found.iter().find_map(Object::why_unreadable).map_or(Ok(found), Err)),
        Err(error @ Error::Unavailable(_)) => Err(error),
        Err(error) => Ok(Err(error.health().map_message(|cause| format!("reading {query}: {cause}")))),
    }
}
