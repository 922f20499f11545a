//! Calls the planner until its needs are answered.

use std::collections::HashMap;

use corbel_api::{Health, Object, ObjectKey, Reason, TypeRef};
use corbel_crossplane::pipeline::Replies;
use corbel_runtime::{Api, Cache, Error};
use serde::Deserialize;

use super::{Role, pass::Pass};
use crate::{
    crd_key,
    legacy::{
        Platform,
        plan::{self, Halt, Plan, Subject},
        selection::{Selected, select},
    },
    reconciler::{Family, NEED_ROUND_LIMIT},
};

impl Pass<'_> {
    pub(super) async fn gather_and_plan(&mut self) -> Result<Plan, Error> {
        if let Some(health) = self.object.why_unreadable().filter(|_| !self.object.is_deleting()) {
            return Ok(Plan::blocked(health));
        }
        // Children change with each round of writes; what belongs to others is read once a pass.
        self.work.facts.kinds.clear();
        let (platform, definition) = (&*self.controller.platform, &self.controller.served.definition);
        let selected = (self.side.role == Role::Composite).then(|| select(platform, definition, &self.object));
        let has_pipeline = selected.iter().flatten().any(|selected| selected.composition.is_pipeline());
        if has_pipeline && self.steps.is_none() && !self.object.is_deleting() {
            match self.work.find_functions(&platform.functions).await {
                Err(refusal @ Error::Forbidden(_)) => return Ok(Plan::retrying(refusal.health())),
                steps => self.steps = Some(steps?),
            }
        }
        for _ in 0..NEED_ROUND_LIMIT {
            let mut unreadable = None;
            match self.plan_once(selected.as_ref()) {
                Ok(plan) => return Ok(plan),
                Err(Halt::Blocked(health)) => unreadable = Some(health),
                Err(Halt::Cluster(needs)) => {
                    let family = Referenced {
                        platform,
                        composite: &self.object,
                        references: plan::references(definition, &self.object),
                    };
                    for need in needs {
                        unreadable = self.work.answer(need, &family).await?.or(unreadable);
                    }
                }
                Err(Halt::Steps(needs)) => {
                    let steps = self.steps.get_or_insert_default();
                    for need in needs {
                        unreadable = self.work.answer_step(need, &platform.functions, steps).await?.or(unreadable);
                    }
                }
            }
            if let Some(health) = unreadable {
                return Ok(Plan::retrying(health));
            }
        }
        Ok(Plan::blocked(Health::stalled(
            Reason::TooManyLookups,
            "the composition's requirements do not come to an end",
        )))
    }

    fn plan_once(&self, selected: Option<&Result<Selected, Health>>) -> Result<Plan, Halt> {
        let subject = Subject {
            object: &self.object,
            definition: &self.controller.served.definition,
            crd_name: &self.side.crd_name,
            schema: &self.side.schema,
            facts: &self.work.facts,
            sent: &self.sent,
        };
        if let Some(selected) = selected {
            let none = Replies::default();
            return plan::composite(
                subject,
                selected.as_ref(),
                self.steps.as_ref().map_or(&none, |steps| &steps.replies),
            );
        }
        let composites = &self.controller.composites.cache;
        let recorded = self.object["spec"]["resourceRef"]["name"].as_str().map(str::to_owned);
        let name =
            recorded.or_else(|| self.controller.bindings.composite_of(&self.object.key())).unwrap_or_else(|| {
                plan::new_composite_name(&self.object, |name| composites.contains(&ObjectKey::new(None, name)))
            });
        plan::claim(subject, &name, composites.get(&ObjectKey::new(None, &name)).as_ref())
    }
}

/// A composite's children are the objects that its `resourceRefs` name.
struct Referenced<'a> {
    platform: &'a Platform,
    composite: &'a Object,
    references: &'a [serde_json::Value],
}

impl Family for Referenced<'_> {
    fn children(&self, cache: &Cache, _: &HashMap<String, Object>) -> Vec<Object> {
        let api = cache.api();
        let of_kind =
            self.references.iter().filter(|to| TypeRef::deserialize(*to).is_ok_and(|kind| kind == *api.type_ref()));
        of_kind.filter_map(|to| cache.get(&plan::key_of(to, self.composite, api.is_namespaced()).ok()?)).collect()
    }

    fn is_nested(&self, api: &Api) -> bool {
        self.platform.definitions.contains(&crd_key(api))
    }
}
