//! The objects, and the answers that they give to the planner.

use std::collections::BTreeMap;

use corbel_api::{Health, Object, Query, RetainedClaim, Scope, Selection, TypeRef, keys, naming::ClaimRef};
use corbel_compose::{Program, schema::with_spec_defaults};
use corbel_crossplane::{pipeline, step::Ambient};
use corbel_plan::{
    Address, Facts, KindFacts, Need,
    native::{self, Pass, Plan},
};
use serde_json::Value;

use crate::sources::{Before, Error, Platform, as_stored};

/// Each round answers one layer of lookups, or writes one layer of resources.
pub(crate) const ROUND_LIMIT: usize = 2048;

/// What has been written, over what was there before.
#[derive(Clone)]
pub struct Cluster<'a> {
    pub(crate) platform: &'a dyn Platform,
    pub(crate) before: &'a dyn Before,
    /// Nothing, for what is gone.
    pub(crate) written: BTreeMap<Address, Option<Object>>,
    /// How many objects have been created.
    pub(crate) created: u32,
}

/// What a claim is planned with, apart from the cluster.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// Names the installation in derived names.
    pub installation: &'a str,
    /// The name of the claim's composition.
    pub composition: &'a str,
    /// The erasures that it approves.
    pub approvals: &'a str,
    /// Its content, or why there is none.
    pub program: Result<&'a Program, &'a Health>,
}

impl<'a> Cluster<'a> {
    /// Nothing has been written yet.
    pub fn new(platform: &'a dyn Platform, before: &'a dyn Before) -> Self {
        Self { platform, before, written: BTreeMap::new(), created: 0 }
    }

    /// Calls `planner`, which plans for `owner`, until its needs are answered.
    pub fn plan<P>(
        &self,
        owner: &Object,
        facts: &mut Facts,
        planner: impl Fn(&Facts) -> Result<P, Vec<Need>>,
    ) -> Result<P, Error> {
        for _ in 0..ROUND_LIMIT {
            match planner(facts) {
                Ok(plan) => return Ok(plan),
                Err(needs) => needs.into_iter().try_for_each(|need| self.answer(owner, need, facts))?,
            }
        }
        Err(Error::EndlessLookups)
    }

    /// The plan of a claim at the start of 1970, so that the same inputs always give the same.
    pub(crate) fn plan_claim(
        &self,
        claim: &Object,
        setup: Setup<'_>,
        entropy: &str,
        facts: &mut Facts,
    ) -> Result<Plan, Error> {
        let Setup { installation, composition, approvals, program } = setup;
        let (definition, records) = (self.platform.definition(&claim.type_ref()), &|term: &str| self.records(term));
        let (anchor, now) = (None, Default::default());
        self.plan(claim, facts, |facts| {
            native::plan(&Pass {
                installation,
                claim,
                definition,
                composition,
                approvals,
                program,
                anchor,
                entropy,
                now,
                records,
                facts,
            })
        })
    }

    /// The answer to a query, by namespace and name. As in Crossplane, labels without a namespace select from all.
    pub fn find(&self, query: &Query) -> Result<Vec<Object>, Error> {
        let earlier = self.before.find(query)?.into_iter().filter(|it| !self.written.contains_key(&Address::of(it)));
        let mut found: Vec<Object> = earlier.map(|it| as_stored(self.platform, it.into_value())).collect();
        found.extend(self.written_of(&query.type_ref).filter(|object| selects(query, object)).cloned());
        found.sort_by_cached_key(Object::key);
        Ok(found)
    }

    /// The `RetainedClaim`s that have this term.
    pub(crate) fn records(&self, term: &str) -> Vec<Object> {
        let mut found = self.before.records(term);
        found.retain(|record| !self.written.contains_key(&Address::of(record)));
        let has_term = |it: &&Object| it.parse::<RetainedClaim>().is_ok_and(|it| it.spec.terms().contains(term));
        found.extend(self.written_of(&TypeRef::of::<RetainedClaim>()).filter(has_term).cloned());
        found
    }

    fn written_of(&self, kind: &TypeRef) -> impl Iterator<Item = &Object> {
        let is_of_kind = |at: &Address| at.type_ref.kind == kind.kind && at.type_ref.group() == kind.group();
        self.written.iter().filter(move |(at, _)| is_of_kind(at)).filter_map(|(_, object)| object.as_ref())
    }

    fn answer(&self, owner: &Object, need: Need, facts: &mut Facts) -> Result<(), Error> {
        let replies = &mut facts.replies;
        match need {
            Need::Kind(kind) => {
                facts.profiles.insert(kind.clone(), self.platform.profile(&kind));
                facts.kinds.insert(kind.clone(), self.kind_facts(owner, &kind)?);
            }
            Need::Objects(query) => {
                let mut found = self.find(&query)?;
                found.retain(|object| query.matches(object));
                found.sort_by(|a, b| a.name().cmp(b.name()));
                facts.answers.insert(query, found);
            }
            Need::Live(address) => drop(facts.live.insert(address.clone(), self.live(owner, address)?)),
            // What was there before is never stale here.
            Need::Search(kind) => {
                let id = ClaimRef::of(owner).id();
                let found = self.written_of(&kind).filter(|object| object.label(keys::CLAIM_ID) == Some(&id));
                facts.live.extend(found.map(|child| (Address::of(child), Some(child.clone()))));
                facts.searched.insert(kind);
            }
            Need::Functions => (replies.external, replies.ambient) = (self.platform.functions(), Some(Ambient::FIXED)),
            Need::Step(pipeline::Need::Objects(query)) => {
                drop(replies.objects.insert(query.clone(), self.find(&query)?))
            }
            Need::Step(pipeline::Need::Schema(kind)) => {
                replies.schemas.insert(kind.clone(), self.platform.schema(&kind).as_deref().cloned());
            }
            Need::Step(pipeline::Need::Call(call)) => {
                replies.calls.insert(call.tag.clone(), self.platform.call(&call).map_err(|error| error.to_string()));
            }
        }
        Ok(())
    }

    fn kind_facts(&self, owner: &Object, kind: &TypeRef) -> Result<KindFacts, Error> {
        let scope = self.platform.scope(kind).or(self.before.scope(kind)?);
        if scope.is_none() && self.before.knows_every_kind() {
            return Ok(KindFacts::NotServed);
        }
        let id = ClaimRef::of(owner).id();
        let mut children = self.before.children(kind, &id)?;
        children.retain(|child| !self.written.contains_key(&Address::of(child)));
        children.extend(self.written_of(kind).filter(|object| object.label(keys::CLAIM_ID) == Some(&id)).cloned());
        if let Some(schema) = self.platform.definition(kind).and_then(|_| self.platform.schema(kind)) {
            children.iter_mut().for_each(|claim| *claim = with_spec_defaults(&schema["properties"]["spec"], claim));
        }
        let namespaced = scope.map(|scope| scope == Scope::Namespaced);
        Ok(KindFacts::Served { namespaced, is_claim: self.platform.is_claim(kind), children })
    }

    /// Most such needs guard against stale caches and races, and would cost a preview a request for each claim. So of
    /// what was there before, only what the owner's records list is looked for.
    fn live(&self, owner: &Object, address: Address) -> Result<Option<Object>, Error> {
        if let Some(written) = self.written.get(&address) {
            return Ok(written.clone());
        }
        let records = self.records(&ClaimRef::of(owner).to_string());
        let mut items = records.iter().flat_map(|record| record["spec"]["resources"].as_array().into_iter().flatten());
        let is_listed =
            items.any(|item: &Value| item["kind"] == address.type_ref.kind && item["name"] == address.key.name);
        Ok(if is_listed { self.find(&Query::named(address.type_ref, address.key))?.pop() } else { None })
    }
}

pub(crate) fn selects(query: &Query, object: &Object) -> bool {
    match (&query.namespace, &query.selection) {
        (None, Selection::Labels(selector)) => selector.matches(object),
        _ => query.matches(object),
    }
}
