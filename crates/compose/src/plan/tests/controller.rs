//! What the controller does with the planner in one pass, under a fault.

use std::{collections::BTreeSet, sync::LazyLock};

use corbel_api::{
    ClaimDefinitionSpec, ClaimStatus, CommonStatus, Health, Object, Reason, Selection, TypeRef, keys, naming::ClaimRef,
};
use json_patch::merge;
use serde_json::json;

use super::{
    Version,
    cluster::{Cluster, is_deleting, mark_deleted, view},
    provider::{profile, spec_of},
};
use crate::{Action, Address, Aside, Facts, KindFacts, Need, Pass, Plan, Write, expire, plan};

static DEFINITION: LazyLock<ClaimDefinitionSpec> = LazyLock::new(|| {
    let version = json!({"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {}}});
    let names = json!({"kind": "Box", "plural": "boxes"});
    serde_json::from_value(json!({"group": "example.org", "names": names, "versions": [version]})).unwrap()
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    /// The pass ends after this many writes, as by a kill or a lost reply.
    CrashAfter(usize),
    /// The caches do not show the objects that were created last, as if the replies had been lost.
    LostCreations,
    /// The caches do not show what others have done since the last pass.
    LaggingWatch,
    /// The API server refuses the write to a child that comes after this many.
    RefusalAfter(usize),
}

fn cluster_scoped(api_version: &str, kind: &str, name: &str, is_deleted: bool) -> Object {
    let metadata = json!({"name": name, "uid": name, "deletionTimestamp": is_deleted.then_some("now")});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).into()
}

impl Cluster {
    pub(super) fn settle(&mut self, version: &Version) {
        let is_quiet = (0..40).any(|_| {
            let has_old_written = self.as_old_claim(|cluster| cluster.pass(version, Fault::None));
            !(has_old_written | self.pass(version, Fault::None) | self.provide() | self.expire(usize::MAX))
        });
        assert!(is_quiet, "quiet at rest: the writes never end");
    }

    /// The controller of records makes at most this many writes. Says whether it made any.
    pub(super) fn expire(&mut self, mut allowance: usize) -> bool {
        let before = self.state();
        for address in self.records.keys().cloned().collect::<Vec<_>>() {
            let mut facts = Facts::default();
            for round in 0.. {
                assert!(round < 100, "an expiry never ends");
                let Some(record) = self.records.get(&address).map(view) else { break };
                match expire(&record, &|term| self.find_records(term), &facts, self.now) {
                    Err(needs) => needs.into_iter().for_each(|need| self.answer(need, &BTreeSet::new(), &mut facts)),
                    Ok(step) if step.actions.is_empty() || allowance == 0 => break,
                    Ok(step) => {
                        for action in step.actions.iter().take(allowance) {
                            self.judge_expiry(&record, action);
                            self.write(action, &mut facts);
                            allowance -= 1;
                        }
                        facts = Facts::default();
                    }
                }
            }
        }
        self.state() != before
    }

    fn find_records(&self, term: &str) -> Vec<Object> {
        self.records.values().filter(|record| spec_of(record).terms().contains(term)).map(view).collect()
    }

    /// Says whether it wrote anything.
    pub(super) fn pass(&mut self, version: &Version, fault: Fault) -> bool {
        let before = self.state();
        let mut allowance = if let Fault::CrashAfter(writes) = fault { writes } else { usize::MAX };
        let mut may_write = || allowance.checked_sub(1).inspect(|left| allowance = *left).is_some();
        if fault != Fault::LaggingWatch {
            self.seen.clone_from(&self.objects);
        }
        if fault != Fault::LostCreations {
            self.fresh.clear();
        }
        let (mut hidden, mut facts, mut writes) = (self.fresh.clone(), Facts::default(), 0);
        let anchor = cluster_scoped("v1", "Namespace", "team", self.is_namespace_deleted && fault == Fault::None);
        'rounds: for round in 0.. {
            assert!(round < 30, "a pass never ends");
            let Some(claim) = self.claim.as_ref().map(view) else { break };
            hidden.retain(|address| self.fresh.contains(address));
            let plan = self.plan(&claim, &anchor, version, &hidden, &mut facts);
            self.trace(|| format!("  {claim:?}: {:?}", plan.health));
            if plan.finished {
                self.claim.take_if(|_| may_write());
                break;
            }
            if !claim.is_deleting() && !claim.has_finalizer(keys::CLAIM_FINALIZER) && !may_write() {
                break;
            }
            self.record_intent(&plan);
            if plan.actions.is_empty() || plan.must_be_stored_first(&ClaimStatus::of(&claim)) {
                if !may_write() {
                    break;
                }
                let (resources, provenance) = (plan.inventory.clone(), plan.provenance.clone());
                let common = CommonStatus::derive(&claim, &plan.health, Default::default());
                self.claim.as_mut().unwrap()["status"] =
                    json!(ClaimStatus { common, resources, provenance, ..ClaimStatus::default() });
                if plan.health == Health::Ready {
                    self.use_data(&plan);
                }
            }
            for action in &plan.actions {
                let is_forbidden = self.is_namespace_deleted && matches!(action.write, Write::Create(_));
                if is_forbidden || fault == Fault::RefusalAfter(writes) {
                    facts.refused.insert(action.address.clone(), Health::stalled(Reason::Forbidden, "no"));
                } else if !may_write() || !self.meets_precondition(action) {
                    break 'rounds;
                } else {
                    self.judge(&claim, version, &plan, action);
                    self.write(action, &mut facts);
                }
                writes += 1;
            }
            if plan.actions.is_empty() {
                break;
            }
        }
        self.state() != before
    }

    fn record_intent(&mut self, plan: &Plan) {
        self.edit_claim(|claim| {
            claim["metadata"]["finalizers"] = json!([keys::CLAIM_FINALIZER]);
            if plan.status.is_some() {
                let kinds = plan.inventory.iter().map(|it| format!("{}/{}", it.type_ref.api_version, it.type_ref.kind));
                let kinds = Vec::from_iter(kinds.collect::<BTreeSet<_>>());
                claim["metadata"]["annotations"][keys::CHILD_KINDS] = kinds.join(",").into();
            }
        });
    }

    pub(super) fn plan(
        &self,
        claim: &Object,
        anchor: &Object,
        version: &Version,
        hidden: &BTreeSet<Address>,
        facts: &mut Facts,
    ) -> Plan {
        facts.kinds.clear();
        loop {
            let pass = Pass {
                installation: "test",
                claim,
                definition: Some(&DEFINITION),
                composition: "box",
                program: version.program.as_ref(),
                anchor: Some(anchor),
                entropy: "seed",
                now: self.now,
                records: &|term| self.find_records(term),
                facts,
            };
            let needs = match plan(&pass) {
                Ok(plan) => return plan,
                Err(needs) => needs,
            };
            needs.into_iter().for_each(|need| self.answer(need, hidden, facts));
        }
    }

    fn answer(&self, need: Need, hidden: &BTreeSet<Address>, facts: &mut Facts) {
        match need {
            Need::Kind(kind) => {
                facts.profiles.entry(kind.clone()).or_insert_with(|| profile(&kind));
                facts.kinds.insert(kind.clone(), self.cached(&kind, hidden));
            }
            Need::Live(address) => drop(facts.live.insert(address.clone(), self.live(&address))),
            Need::Objects(query) if matches!(query.selection, Selection::Name(_)) => {
                let claims = self.claim.iter().chain(&self.old_claim).map(view);
                let found = claims.filter(|claim| query.matches(claim)).collect();
                facts.answers.insert(query, found);
            }
            other => panic!("the model has no {other:?}"),
        }
    }

    fn live(&self, Address { type_ref, key }: &Address) -> Option<Object> {
        let own = |is_deleted| Some(cluster_scoped(&type_ref.api_version, &type_ref.kind, &key.name, is_deleted));
        match type_ref.kind.as_str() {
            "Namespace" => own(self.is_namespace_deleted),
            "CustomResourceDefinition" => own(self.is_crd_deleted),
            "Box" => self.claim.iter().chain(&self.old_claim).map(view).find(|claim| claim.key() == *key),
            _ => self.objects.get(&Address { type_ref: type_ref.clone(), key: key.clone() }).map(view),
        }
    }

    fn cached(&self, kind: &TypeRef, hidden: &BTreeSet<Address>) -> KindFacts {
        let shown = self.seen.iter().filter(|(address, _)| address.type_ref == *kind && !hidden.contains(address));
        let id = self.claim.as_ref().map(|claim| ClaimRef::of(&view(claim)).id());
        let children =
            shown.map(|(_, object)| view(object)).filter(|it| it.label(keys::CLAIM_ID) == id.as_deref()).collect();
        KindFacts::Served { namespaced: true, is_claim: false, children }
    }

    /// A merge patch names the version that was seen, and an apply or a deletion only the UID.
    fn meets_precondition(&self, Action { address, write, .. }: &Action) -> bool {
        let current = self.objects.get(address);
        match write {
            // Only this controller and the providers write records, and its cache shows both at once here.
            Write::Create(_) | Write::Aside(_) => true,
            Write::Adopt(seen, _) | Write::Release(seen, _) | Write::Delete(seen, Some(_)) => current == Some(seen),
            Write::Update(seen, _) | Write::Repair(seen, _) | Write::Delete(seen, None) => {
                current.is_some_and(|current| current["metadata"]["uid"] == seen.uid())
            }
        }
    }

    fn write_aside(&mut self, address: &Address, write: &Aside, facts: &mut Facts) {
        let target = match address.type_ref.kind.as_str() {
            "RetainedClaim" => self.records.get_mut(address),
            "Box" => self.claim.iter_mut().chain(&mut self.old_claim).find(|it| view(it).key() == address.key),
            _ => self.objects.get_mut(address),
        };
        match (write, target) {
            (Aside::Create(body), None) => drop(self.records.insert(address.clone(), body.clone())),
            (Aside::Patch(_, patch), Some(object)) => merge(object, patch),
            (Aside::Delete(_), Some(object)) => mark_deleted(object),
            (write, _) => panic!("{write:?} cannot be made"),
        }
        self.records.retain(|_, record| !is_deleting(record));
        self.collect();
        facts.live.insert(address.clone(), self.live(address));
    }

    fn write(&mut self, Action { address, write, .. }: &Action, facts: &mut Facts) {
        self.trace(|| format!("    {address}: {write:?}"));
        match (write, self.objects.get_mut(address)) {
            (Write::Aside(write), _) => return self.write_aside(address, write, facts),
            (Write::Create(_), Some(holder)) => return drop(facts.live.insert(address.clone(), Some(view(holder)))),
            (Write::Create(body), None) => {
                let mut object = body.clone();
                object["metadata"]["uid"] = self.uid().into();
                object["metadata"]["managedFields"] =
                    json!([{"manager": keys::FIELD_MANAGER, "operation": "Apply", "fieldsV1": {}}]);
                self.objects.insert(address.clone(), object);
            }
            (Write::Update(_, body) | Write::Repair(_, body), Some(object)) => {
                let (current, wanted) = (view(object), view(body));
                let added = wanted.finalizers().filter(|_| !is_deleting(&current));
                let finalizers: BTreeSet<&str> = current.finalizers().chain(added).collect();
                *object = body.clone();
                object["status"] = current["status"].clone();
                object["metadata"] = current["metadata"].clone();
                object["metadata"]["finalizers"] = json!(finalizers);
                for field in ["annotations", "ownerReferences"] {
                    object["metadata"][field] = body["metadata"][field].clone();
                }
                // An apply leaves what a merge patch has set.
                for key in [keys::RELEASED, keys::DISPOSAL, keys::RETAINED_IN] {
                    if let Some(value) = current.annotation(key) {
                        object["metadata"]["annotations"][key] = value.into();
                    }
                }
            }
            (Write::Adopt(_, patch) | Write::Release(_, patch), Some(object)) => merge(object, patch),
            (Write::Delete(_, patch), Some(object)) => {
                patch.iter().for_each(|patch| merge(object, patch));
                mark_deleted(object);
            }
            (_, None) => unreachable!("the precondition holds"),
        }
        self.collect();
        // The reply goes into the cache.
        facts.live.remove(address);
        self.seen.remove(address);
        self.seen.extend(self.objects.get(address).map(|object| (address.clone(), object.clone())));
        self.fresh.remove(address);
        self.fresh.extend(matches!(write, Write::Create(_)).then(|| address.clone()));
    }
}
