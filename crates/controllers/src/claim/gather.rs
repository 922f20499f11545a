//! Gives the planner a claim and what goes with it.

use std::collections::HashMap;

use corbel_api::{ClaimStatus, Health, LabelSelector, Object, defaults, keys};
use corbel_compose::schema::with_spec_defaults;
use corbel_plan::{
    Facts,
    native::{self, Plan},
};
use corbel_runtime::{Api, Cache, Error};
use rand::distr::{Alphanumeric, SampleString};

use super::pass::Pass;
use crate::{Platform, crd_key, reconciler::Family};

const SEED_LENGTH: usize = 48;

impl Pass<'_> {
    pub(super) async fn gather_and_plan(&mut self) -> Result<Plan, Error> {
        let (platform, entropy) =
            (&*self.controller.platform, Alphanumeric.sample_string(&mut rand::rng(), SEED_LENGTH));
        let planner = |facts: &Facts| {
            native::plan(&native::Pass {
                installation: platform.runtime.installation_id(),
                claim: &self.claim,
                definition: Some(&self.controller.served.definition),
                composition: self.composition.as_ref().map_or("", |resolved| resolved.binding.composition.as_str()),
                approvals: self.composition.as_ref().map_or("", |resolved| &resolved.approvals),
                program: self.composition.as_ref().map(|resolved| &resolved.revision.program),
                anchor: Some(&self.anchor),
                entropy: &entropy,
                now: jiff::Timestamp::now(),
                records: &|term| platform.records.find(term),
                facts,
            })
        };
        let planned =
            self.work.plan(&Marked { platform, id: &self.id, namespace: self.claim.namespace() }, planner).await?;
        Ok(planned.unwrap_or_else(|health| self.unchanged(health)))
    }

    pub(super) fn unchanged(&self, health: Health) -> Plan {
        Plan::unchanged(&ClaimStatus::of(&self.claim), health)
    }
}

pub(super) fn marked_with(id: &str) -> LabelSelector {
    LabelSelector { match_labels: [(keys::CLAIM_ID.to_owned(), id.to_owned())].into() }
}

/// A claim's children are the objects that carry its id.
struct Marked<'a> {
    platform: &'a Platform,
    id: &'a str,
    namespace: Option<&'a str>,
}

impl Family for Marked<'_> {
    fn children(&self, cache: &Cache, decoded: &HashMap<String, Object>) -> Vec<Object> {
        cache.marked_reusing(self.id, decoded)
    }

    async fn search(&self, api: &Api) -> Result<Vec<Object>, Error> {
        api.list(self.namespace, Some(&marked_with(self.id))).await
    }

    fn is_nested(&self, api: &Api) -> bool {
        self.platform.is_defined(api)
    }

    fn fill_defaults(&self, api: &Api, objects: &mut [Object]) {
        let crd = self.platform.crds.get(&crd_key(api));
        if let Some(schema) = crd.and_then(|crd| defaults::withheld_from(&crd, api.type_ref().version())) {
            objects.iter_mut().for_each(|claim| *claim = with_spec_defaults(&schema["properties"]["spec"], claim));
        }
    }
}
