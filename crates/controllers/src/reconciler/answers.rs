//! Answers a planner's needs from the cluster.

use corbel_api::{Health, Object, Query, Reason, TypeRef};
use corbel_compose::{Address, KindFacts, Need};
use corbel_runtime::{Cache, Error};

use super::{Family, Work};

impl Work<'_> {
    /// Returns why the composition cannot render, if this need is the reason.
    pub(crate) async fn answer(&mut self, need: Need, family: &impl Family) -> Result<Option<Health>, Error> {
        match need {
            Need::Kind(kind) => {
                let facts = self.kind_facts(&kind, family).await?;
                self.facts.kinds.insert(kind, facts);
            }
            Need::Objects(query) => match self.runtime.read(&query, &self.waker).await {
                Ok(found) if let Some(health) = found.iter().find_map(Object::why_unreadable) => {
                    return Ok(Some(self.give_up_on(query, health)));
                }
                Ok(found) => drop(self.facts.answers.insert(query, found)),
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(error) => {
                    let health = error.health().map_message(|cause| format!("reading {query}: {cause}"));
                    return Ok(Some(self.give_up_on(query, health)));
                }
            },
            Need::Live(address) => {
                let object = self.read_live(&address).await?;
                self.facts.live.insert(address, object);
            }
            // Only Corbel's own claims have such steps, and their pass runs them itself.
            Need::Steps(_) => return Ok(Some(Health::stalled(Reason::StepFailed, "no function can be run here"))),
        }
        Ok(None)
    }

    fn give_up_on(&mut self, query: Query, health: Health) -> Health {
        self.facts.unanswered.insert(query, health.clone());
        health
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
                Ok(KindFacts::Served {
                    namespaced: cache.api().is_namespaced(),
                    is_claim: family.is_nested(cache.api()),
                    children: family.children(&cache, &self.replies),
                })
            }
            Err(Error::NotServed(_) | Error::Invalid(_)) => Ok(KindFacts::NotServed),
            Err(error @ Error::Forbidden(_)) => Ok(KindFacts::Unreadable(error.health())),
            Err(error) => Err(error),
        }
    }

    /// This goes past the cache without updating it: the object may be another claim's, which must see its event.
    pub(super) async fn read_live(&self, address: &Address) -> Result<Option<Object>, Error> {
        match async { self.runtime.api(&address.type_ref).await?.get(&address.key).await }.await {
            // Nothing has an illegal name, or a kind that does not exist.
            Err(Error::Invalid(_) | Error::NotServed(_)) => Ok(None),
            result => result,
        }
    }
}
