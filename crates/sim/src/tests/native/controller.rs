//! What the controller does with the planner in one pass, under a fault.

use std::{collections::BTreeSet, sync::LazyLock};

use corbel_api::{ClaimDefinitionSpec, Health, Object, Reason, TypeRef, keys, naming::ClaimRef};
use corbel_plan::{
    Action, Address, Facts, KindFacts, Write,
    native::{Pass, Plan, expire, plan},
};
use serde_json::json;

use super::{Version, model::Model};
use crate::{
    Platform, merged,
    tests::{Fault, Kinds},
};

static DEFINITION: LazyLock<ClaimDefinitionSpec> = LazyLock::new(|| {
    let version = json!({"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {}}});
    let names = json!({"kind": "Box", "plural": "boxes"});
    serde_json::from_value(json!({"group": "example.org", "names": names, "versions": [version]})).unwrap()
});

const CHILD_KINDS: [(&str, &str); 5] = [
    ("v1", "Secret"),
    ("example.org/v1", "Part"),
    ("aws.corbel.dev/v1alpha1", "DBSubnetGroup"),
    ("aws.corbel.dev/v1alpha1", "DBInstance"),
    ("aws.corbel.dev/v1alpha1", "Database"),
];

fn cluster_scoped(api_version: &str, kind: &str, name: &str, is_deleted: bool) -> Object {
    let metadata = json!({"name": name, "uid": name, "deletionTimestamp": is_deleted.then_some("now")});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}).into()
}

impl Model {
    pub(super) fn settle(&mut self, version: &Version) {
        let is_quiet = (0..40).any(|_| {
            let has_old_written = self.as_old_claim(|model| model.pass(version, Fault::None));
            !(has_old_written | self.pass(version, Fault::None) | self.provide() | self.expire(usize::MAX))
        });
        assert!(is_quiet, "quiet at rest: the writes never end");
    }

    /// The controller of records makes at most this many writes. Says whether it made any.
    pub(super) fn expire(&mut self, mut allowance: usize) -> bool {
        let before = self.state();
        for address in self.records().iter().map(Address::of) {
            for round in 0.. {
                assert!(round < 100, "an expiry never ends");
                let Some(record) = self.api.get(&address).cloned() else { break };
                let planner = |facts: &Facts| expire(&record, &|term| self.api.records(term), facts, self.now);
                let step = self.api.plan(&record, &mut Facts::default(), planner).unwrap();
                if step.actions.is_empty() || allowance == 0 {
                    break;
                }
                for action in step.actions.iter().take(allowance) {
                    self.judge_expiry(&record, action);
                    self.write(action, &mut Facts::default());
                    allowance -= 1;
                }
            }
        }
        self.state() != before
    }

    /// Says whether it wrote anything.
    pub(super) fn pass(&mut self, version: &Version, fault: Fault) -> bool {
        let (before, mut may_write) = (self.state(), fault.lifeline());
        if fault != Fault::LaggingWatch {
            self.refresh_caches();
        }
        if fault != Fault::LostCreations {
            self.fresh.clear();
        }
        let (mut hidden, mut facts, mut writes) = (self.fresh.clone(), Facts::default(), 0);
        facts.is_first_pass = self.claim().is_some_and(|claim| !claim.has_finalizer(keys::CLAIM_FINALIZER));
        let anchor = cluster_scoped("v1", "Namespace", "team", self.is_namespace_deleted && fault == Fault::None);
        'rounds: for round in 0.. {
            assert!(round < 30, "a pass never ends");
            let Some(claim) = self.claim() else { break };
            let address = Address::of(&claim);
            hidden.retain(|address| self.fresh.contains(address));
            let plan = self.plan(&claim, &anchor, version, &hidden, &mut facts);
            self.trace(|| format!("  {claim:?}: {:?}", plan.health));
            if plan.finished {
                if may_write() {
                    self.api.remove(&address);
                }
                break;
            }
            if let Some(patch) = plan.metadata_patch(&claim, None, &facts) {
                if !claim.has_finalizer(keys::CLAIM_FINALIZER) && !may_write() {
                    break;
                }
                self.api.edit(&address, |claim| *claim = merged(claim.take(), &patch));
            }
            if plan.actions.is_empty() || plan.must_be_stored_first(&claim, &facts) {
                if !may_write() {
                    break;
                }
                self.api.edit(&address, |stored| stored["status"] = plan.status_of(&claim, None, Default::default()));
                if plan.health == Health::Ready {
                    self.use_data(&plan);
                }
            }
            for action in &plan.actions {
                let is_forbidden = self.is_namespace_deleted && matches!(action.write, Write::Create(_));
                if is_forbidden || fault == Fault::RefusalAfter(writes) {
                    facts.refused.insert(action.address.clone(), Health::stalled(Reason::Forbidden, "no"));
                } else if !may_write() || !self.api.meets_precondition(action) {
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

    /// Children are answered from the caches, which may be behind, and all else from the cluster.
    pub(super) fn plan(
        &self,
        claim: &Object,
        anchor: &Object,
        version: &Version,
        hidden: &BTreeSet<Address>,
        facts: &mut Facts,
    ) -> Plan {
        let id = ClaimRef::of(claim).id();
        for kind in CHILD_KINDS.map(|(api_version, kind)| TypeRef::new(api_version, kind)) {
            let shown = self.seen.iter().filter(|(address, _)| address.type_ref == kind && !hidden.contains(address));
            let children =
                shown.map(|(_, it)| it).filter(|it| it.label(keys::CLAIM_ID) == Some(&id)).cloned().collect();
            facts.profiles.insert(kind.clone(), Kinds.profile(&kind));
            facts.kinds.insert(kind, KindFacts::Served { namespaced: Some(true), is_claim: false, children });
        }
        let namespace = cluster_scoped("v1", "Namespace", "team", self.is_namespace_deleted);
        let crd = cluster_scoped(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "boxes.example.org",
            self.is_crd_deleted,
        );
        facts.live.extend([namespace, crd].map(|object| (Address::of(&object), Some(object))));
        let planner = |facts: &Facts| {
            plan(&Pass {
                installation: "test",
                claim,
                definition: Some(&DEFINITION),
                composition: "box",
                approvals: "",
                program: version.program.as_ref(),
                anchor: Some(anchor),
                entropy: "seed",
                now: self.now,
                records: &|term| self.api.records(term),
                facts,
            })
        };
        self.api.plan(claim, facts, planner).unwrap()
    }

    fn write(&mut self, action: &Action, facts: &mut Facts) {
        let Action { address, write, .. } = action;
        self.trace(|| format!("    {address}: {write:?}"));
        let is_taken = matches!(write, Write::Create(_)) && self.api.get(address).is_some();
        self.api.write(action);
        let reply = self.api.get(address).cloned();
        if is_taken || matches!(write, Write::Aside(_)) {
            facts.live.insert(address.clone(), reply);
            return;
        }
        // The reply goes into the cache.
        facts.live.remove(address);
        self.seen.remove(address);
        self.seen.extend(reply.map(|object| (address.clone(), object)));
        self.fresh.remove(address);
        self.fresh.extend(matches!(write, Write::Create(_)).then(|| address.clone()));
    }
}
