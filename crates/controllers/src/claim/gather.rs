//! Calls the planner until its needs are answered.

use std::collections::HashMap;

use corbel_api::{ClaimStatus, Health, Object, Reason};
use corbel_compose::{Need, Plan};
use corbel_runtime::{Api, Cache, Error};
use rand::distr::{Alphanumeric, SampleString};

use super::pass::Pass;
use crate::{
    Platform,
    reconciler::{Family, NEED_ROUND_LIMIT},
};

const SEED_LENGTH: usize = 48;

impl Pass<'_> {
    pub(super) async fn gather_and_plan(&mut self) -> Result<Plan, Error> {
        // Children change with each round of writes; what belongs to others is read once a pass.
        self.work.facts.kinds.clear();
        let entropy = Alphanumeric.sample_string(&mut rand::rng(), SEED_LENGTH);
        let mut unreadable: Option<Health> = None;
        for _ in 0..NEED_ROUND_LIMIT {
            let program = self.composition.as_ref().map(|resolved| &resolved.revision.program);
            let planned = corbel_compose::plan(&corbel_compose::Pass {
                installation: self.controller.platform.runtime.installation_id(),
                claim: &self.claim,
                definition: Some(&self.controller.served.definition),
                composition: self.composition.as_ref().map_or("", |resolved| resolved.binding.composition.as_str()),
                program: unreadable.as_ref().map_or(program, Err),
                anchor: Some(&self.anchor),
                entropy: &entropy,
                now: jiff::Timestamp::now(),
                records: &|term| self.controller.platform.records.find(term),
                facts: &self.work.facts,
            });
            let needs = match planned {
                Ok(plan) => return Ok(Plan { needs_retry: plan.needs_retry || unreadable.is_some(), ..plan }),
                Err(needs) => needs,
            };
            for need in needs {
                if let Need::Steps(draft) = need {
                    self.run_steps(*draft).await?;
                    continue;
                }
                let family = Marked { platform: &self.controller.platform, id: &self.id };
                // Without its inputs nothing renders, but a deleted claim can still be torn down.
                unreadable = self.work.answer(need, &family).await?.or(unreadable);
            }
        }
        Ok(self.unchanged(Health::stalled(Reason::TooManyLookups, "the composition's lookups do not come to an end")))
    }

    pub(super) fn unchanged(&self, health: Health) -> Plan {
        Plan::unchanged(&ClaimStatus::of(&self.claim), health)
    }
}

/// A claim's children are the objects that carry its id.
struct Marked<'a> {
    platform: &'a Platform,
    id: &'a str,
}

impl Family for Marked<'_> {
    fn children(&self, cache: &Cache, decoded: &HashMap<String, Object>) -> Vec<Object> {
        cache.marked_reusing(self.id, decoded)
    }

    fn is_nested(&self, api: &Api) -> bool {
        self.platform.is_defined(api)
    }
}
