//! Gives the planner a composite or claim and what goes with it.

use std::collections::HashMap;

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_plan::{
    Facts, Need,
    legacy::{self, Plan, Subject},
};
use corbel_runtime::{Api, Cache, Error};
use serde::Deserialize;

use super::{Controller, Role, pass::Pass};
use crate::{
    crd_key,
    legacy::{Platform, selection::select},
    reconciler::Family,
};

impl Pass<'_> {
    pub(super) async fn gather_and_plan(&mut self) -> Result<Plan, Error> {
        let (controller, side, object) = (self.controller, self.side, &self.object);
        let (platform, definition) = (&*controller.platform, &controller.served.definition);
        let selected = (side.role == Role::Composite).then(|| select(platform, definition, object));
        let planner = |facts: &Facts| {
            let subject =
                Subject { object, definition, crd_name: &side.crd_name, schema: &side.schema, facts, sent: &self.sent };
            match &selected {
                Some(selected) => legacy::plan_composite(subject, selected.as_ref()),
                None => controller.plan_claim(subject),
            }
        };
        let family = Referenced { platform, composite: object, references: legacy::references(definition, object) };
        Ok(self.work.plan(&family, planner).await?.unwrap_or_else(Plan::blocked))
    }
}

impl Controller {
    fn plan_claim(&self, subject: Subject<'_>) -> Result<Plan, Vec<Need>> {
        let (claim, composites) = (subject.object, &self.composites.cache);
        let recorded = claim["spec"]["resourceRef"]["name"].as_str().map(str::to_owned);
        let name = recorded.or_else(|| self.bindings.composite_of(&claim.key())).unwrap_or_else(|| {
            legacy::new_composite_name(subject.definition, claim, |name| {
                composites.contains(&ObjectKey::new(None, name))
            })
        });
        legacy::plan_claim(subject, &name, composites.get(&ObjectKey::new(None, &name)).as_ref())
    }
}

/// A composite's children are the objects that its `resourceRefs` name.
struct Referenced<'a> {
    platform: &'a Platform,
    composite: &'a Object,
    references: &'a [serde_json::Value],
}

impl Family for Referenced<'_> {
    fn remembers(&self, kind: &TypeRef) -> bool {
        self.references.iter().any(|to| to["apiVersion"] == *kind.api_version && to["kind"] == *kind.kind)
    }

    fn children(&self, cache: &Cache, _: &HashMap<String, Object>) -> Vec<Object> {
        let api = cache.api();
        let of_kind =
            self.references.iter().filter(|to| TypeRef::deserialize(*to).is_ok_and(|kind| kind == *api.type_ref()));
        of_kind.filter_map(|to| cache.get(&legacy::key_of(to, self.composite, api.is_namespaced()).ok()?)).collect()
    }

    fn is_nested(&self, api: &Api) -> bool {
        self.platform.definitions.contains(&crd_key(api))
    }
}
