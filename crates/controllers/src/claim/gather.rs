//! Answers the planner's needs from the cluster.

use corbel_api::{ClaimStatus, Health, Object, TypeRef};
use corbel_compose::{Address, KindFacts, Need, Plan};
use corbel_runtime::Error;
use rand::distr::{Alphanumeric, SampleString};

use super::pass::Pass;

/// Each round answers at least one need, and lookups are the only ones that come in chains.
const NEED_ROUND_LIMIT: usize = 256;
const SEED_LENGTH: usize = 48;

impl Pass<'_> {
    pub(super) async fn plan(&mut self) -> Result<Plan, Error> {
        // Children change with each round of writes; what belongs to others is read once a pass.
        self.facts.kinds.clear();
        let entropy = Alphanumeric.sample_string(&mut rand::rng(), SEED_LENGTH);
        let mut unreadable: Option<Health> = None;
        for _ in 0..NEED_ROUND_LIMIT {
            let program = self.composition.as_ref().map(|resolved| &resolved.revision.program);
            let planned = corbel_compose::plan(&corbel_compose::Pass {
                installation: self.controller.platform.runtime.installation_id(),
                claim: &self.claim,
                definition: Some(&self.controller.served.definition),
                program: unreadable.as_ref().map_or(program, Err),
                anchor: Some(&self.anchor),
                entropy: &entropy,
                facts: &self.facts,
            });
            let needs = match planned {
                Ok(plan) => return Ok(Plan { needs_retry: plan.needs_retry || unreadable.is_some(), ..plan }),
                Err(needs) => needs,
            };
            for need in needs {
                // Without its inputs nothing renders, but a deleted claim can still be torn down.
                unreadable = self.answer(need).await?.or(unreadable);
            }
        }
        Ok(self.unchanged(Health::stalled("TooManyLookups", "the composition's lookups do not come to an end")))
    }

    pub(super) fn unchanged(&self, health: Health) -> Plan {
        Plan::unchanged(&ClaimStatus::of(&self.claim), health)
    }

    /// Returns why the composition cannot render, if this need is the reason.
    async fn answer(&mut self, need: Need) -> Result<Option<Health>, Error> {
        match need {
            Need::Kind(kind) => {
                let facts = self.kind_facts(&kind).await?;
                self.facts.kinds.insert(kind, facts);
            }
            Need::Objects(query) => match self.controller.platform.runtime.read(&query, &self.waker).await {
                Ok(found) => drop(self.facts.answers.insert(query, found)),
                Err(error @ Error::Unavailable(_)) => return Err(error),
                Err(error) => return Ok(Some(error.health().map_message(|cause| format!("reading {query}: {cause}")))),
            },
            Need::Live(address) => {
                let object = self.read_live(&address).await?;
                self.facts.live.insert(address, object);
            }
        }
        Ok(None)
    }

    async fn kind_facts(&self, kind: &TypeRef) -> Result<KindFacts, Error> {
        match self.controller.children.cache(kind).await {
            Ok(cache) => Ok(KindFacts::Served {
                namespaced: cache.api().is_namespaced(),
                is_claim: self.controller.platform.is_defined(cache.api()),
                children: cache.marked(&self.id),
            }),
            Err(Error::NotServed(_) | Error::Invalid(_)) => Ok(KindFacts::NotServed),
            Err(error @ Error::Forbidden(_)) => Ok(KindFacts::Unreadable(error.health())),
            Err(error) => Err(error),
        }
    }

    /// This goes past the cache without updating it: the object may be another claim's, which must see its event.
    pub(super) async fn read_live(&self, address: &Address) -> Result<Option<Object>, Error> {
        let api = self.controller.platform.runtime.api(&address.type_ref).await?;
        match api.get(&address.key).await {
            // Nothing has an illegal name.
            Err(Error::Invalid(_)) => Ok(None),
            result => result,
        }
    }
}
