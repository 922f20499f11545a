//! One claim, its children, and the cloud behind them. Each write is judged as it is made.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{ClaimStatus, Object, TypeRef, keys};
use serde_json::{Value, json};

use crate::{Action, Address, Facts, KindFacts, Need, Pass, Plan, Program, Write, is_managed_kind, plan};

/// A name that a composition and a stranger both want.
pub(super) const CONTESTED: &str = "contested";
const PROVIDER_FINALIZER: &str = "aws.corbel.dev/resource";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    /// The pass ends after this many writes, as by a kill or a lost reply.
    CrashAfter(usize),
    /// The caches do not show the objects that were created last, as if the replies had been lost.
    StaleCache,
}

#[derive(Default)]
pub(super) struct Cluster {
    claim: Option<Value>,
    objects: BTreeMap<Address, Value>,
    /// What the latest pass that wrote anything created.
    fresh: BTreeSet<Address>,
    /// The managed resources that exist in the cloud.
    cloud: BTreeSet<Address>,
    /// Those that a claim may have left running there on purpose.
    released: BTreeSet<Address>,
    uids: u32,
}

fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        match value {
            Value::Null => drop(target.as_object_mut().unwrap().remove(key)),
            value => merge(&mut target[key], value),
        }
    }
}

fn view(value: &Value) -> Object {
    value.clone().into()
}

fn is_stateful(object: &Object) -> bool {
    object.annotation(keys::STATEFUL) == Some("true")
}

impl Cluster {
    fn uid(&mut self) -> String {
        self.uids += 1;
        format!("uid-{}", self.uids)
    }

    pub(super) fn apply_claim(&mut self, orphan: bool) {
        if self.claim.is_none() {
            let metadata = json!({"name": "a", "namespace": "team", "uid": self.uid()});
            let spec = json!({"size": 1, "writeConnectionSecretToRef": {"name": "out"}});
            self.claim =
                Some(json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": spec}));
        }
        self.edit_claim(|claim| claim["spec"]["deletionPolicy"] = if orphan { "Orphan" } else { "Delete" }.into());
    }

    pub(super) fn edit_claim(&mut self, edit: impl FnOnce(&mut Value)) {
        self.claim
            .iter_mut()
            .filter(|claim| !view(claim).is_deleting())
            .take(1)
            .zip([edit])
            .for_each(|(claim, edit)| edit(claim));
    }

    /// The finalizer stays: without it a deletion is one by force, which promises nothing.
    pub(super) fn replace_claim(&mut self) {
        self.edit_claim(|claim| {
            // Losing both records between two passes is a documented limit.
            if !claim["status"].is_null() {
                claim["metadata"]["annotations"] = json!({});
            }
        });
    }

    /// A backup has the annotations that a pass puts back after a PUT.
    pub(super) fn restore(&mut self) {
        self.edit_claim(|claim| {
            if claim["metadata"]["annotations"][keys::CHILD_KINDS].is_string() {
                claim["status"] = Value::Null;
            }
        });
        self.fresh.clear();
    }

    pub(super) fn delete_claim(&mut self) {
        self.edit_claim(|claim| claim["metadata"]["deletionTimestamp"] = "now".into());
        self.claim.take_if(|claim| !view(claim).has_finalizer(keys::CLAIM_FINALIZER));
    }

    /// Only managed resources are guarded against this, so only those, and what holds no data, are deleted.
    pub(super) fn delete_child(&mut self, index: usize) {
        let is_fair = |object: &Object| {
            object.has_finalizer(keys::COMPOSED_FINALIZER)
                || !is_stateful(object) && !is_managed_kind(&object.type_ref())
        };
        if let Some(address) =
            self.objects.iter().nth(index).filter(|(_, it)| is_fair(&view(it))).map(|(at, _)| at.clone())
        {
            self.delete(&address);
        }
    }

    pub(super) fn approve(&mut self, index: usize) {
        let uid = self.objects.values().nth(index).map_or(Value::Null, |object| object["metadata"]["uid"].clone());
        self.edit_claim(|claim| claim["metadata"]["annotations"][keys::APPROVE_DELETION] = uid);
    }

    pub(super) fn plant_stranger(&mut self) {
        let metadata = json!({"name": CONTESTED, "namespace": "team", "uid": self.uid()});
        let stranger = json!({"apiVersion": "example.org/v1", "kind": "Part", "metadata": metadata});
        self.objects.entry(Address::of(&view(&stranger))).or_insert(stranger);
    }

    /// The providers' controllers act once. Says whether any had something to do.
    pub(super) fn provide(&mut self) -> bool {
        let before = self.objects.clone();
        for (address, object) in self.objects.iter_mut().filter(|(address, _)| is_managed_kind(&address.type_ref)) {
            let seen = view(object);
            let mut finalizers: Vec<&str> = seen.finalizers().filter(|name| *name != PROVIDER_FINALIZER).collect();
            if !seen.is_deleting() {
                self.cloud.insert(address.clone());
                finalizers.push(PROVIDER_FINALIZER);
            } else if seen.has_finalizer(keys::COMPOSED_FINALIZER) {
                continue;
            } else if !seen.is_released() {
                self.cloud.remove(address);
            }
            object["metadata"]["finalizers"] = json!(finalizers);
        }
        self.collect();
        self.objects != before
    }

    fn delete(&mut self, address: &Address) {
        self.objects.get_mut(address).unwrap()["metadata"]["deletionTimestamp"] = "now".into();
        self.collect();
    }

    fn collect(&mut self) {
        self.objects.retain(|_, object| !view(object).is_deleting() || view(object).finalizers().next().is_some());
    }

    pub(super) fn settle(&mut self, program: &Program) {
        let is_quiet = (0..40).any(|_| !(self.pass(program, Fault::None) | self.provide()));
        assert!(is_quiet, "quiet at rest: the writes never end");
    }

    /// What the controller does in one pass. Says whether it wrote anything.
    pub(super) fn pass(&mut self, program: &Program, fault: Fault) -> bool {
        let before = (self.claim.clone(), self.objects.clone());
        let mut allowance = if let Fault::CrashAfter(writes) = fault { writes } else { usize::MAX };
        let mut may_write = || allowance.checked_sub(1).inspect(|left| allowance = *left).is_some();
        let mut hidden = if fault == Fault::StaleCache { self.fresh.clone() } else { BTreeSet::new() };
        let mut live = BTreeSet::new();
        self.fresh.clone_from(&hidden);
        'rounds: for round in 0.. {
            assert!(round < 30, "a pass never ends");
            let Some(claim) = self.claim.as_ref().map(view) else { break };
            hidden.retain(|address| self.fresh.contains(address));
            let plan = self.plan(&claim, program, &hidden, &mut live);
            if plan.finished {
                self.claim.take_if(|_| may_write());
                break;
            }
            if !claim.is_deleting() && !claim.has_finalizer(keys::CLAIM_FINALIZER) && !may_write() {
                break;
            }
            self.edit_claim(|claim| {
                let kinds: BTreeSet<String> = plan
                    .inventory
                    .iter()
                    .map(|it| format!("{}/{}", it.type_ref.api_version, it.type_ref.kind))
                    .collect();
                claim["metadata"]["finalizers"] = json!([keys::CLAIM_FINALIZER]);
                claim["metadata"]["annotations"][keys::CHILD_KINDS] = Vec::from_iter(kinds).join(",").into();
            });
            if plan.actions.is_empty() || plan.actions.iter().any(|action| matches!(action.write, Write::Create(_))) {
                if !may_write() {
                    break;
                }
                self.claim.as_mut().unwrap()["status"] =
                    json!(ClaimStatus { resources: plan.inventory, ..ClaimStatus::default() });
            }
            for action in &plan.actions {
                if !may_write() {
                    break 'rounds;
                }
                self.write(&claim, action, &mut live);
            }
            if plan.actions.is_empty() {
                break;
            }
        }
        before != (self.claim.clone(), self.objects.clone())
    }

    fn plan(
        &self,
        claim: &Object,
        program: &Program,
        hidden: &BTreeSet<Address>,
        live: &mut BTreeSet<Address>,
    ) -> Plan {
        let mut facts = Facts::default();
        loop {
            facts.live = live.iter().map(|address| (address.clone(), self.objects.get(address).map(view))).collect();
            let pass = Pass {
                installation: "test",
                claim,
                definition: None,
                program: Ok(program),
                anchor: None,
                entropy: "seed",
                facts: &facts,
            };
            let needs = match plan(&pass) {
                Ok(plan) => return plan,
                Err(needs) => needs,
            };
            for need in needs {
                match need {
                    Need::Kind(kind) => drop(facts.kinds.insert(kind.clone(), self.cached(&kind, hidden))),
                    Need::Live(address) => drop(live.insert(address)),
                    other => panic!("the model has no {other:?}"),
                }
            }
        }
    }

    fn cached(&self, kind: &TypeRef, hidden: &BTreeSet<Address>) -> KindFacts {
        let shown = self.objects.iter().filter(|(address, _)| address.type_ref == *kind && !hidden.contains(address));
        let children =
            shown.map(|(_, object)| view(object)).filter(|object| object.label(keys::CLAIM_ID).is_some()).collect();
        KindFacts::Served { namespaced: true, is_claim: false, children }
    }

    fn write(&mut self, claim: &Object, Action { address, write, .. }: &Action, live: &mut BTreeSet<Address>) {
        let current = self.objects.get(address).map(view);
        if !matches!(write, Write::Create(_)) {
            assert!(current.as_ref().unwrap().label(keys::CLAIM_ID).is_some(), "only what is ours: {write:?}");
            // The reply to a write goes into the cache.
            self.fresh.remove(address);
        }
        match write {
            Write::Create(_) if current.is_some() => drop(live.insert(address.clone())),
            Write::Create(body) => {
                let mut object = body.clone();
                object["metadata"]["uid"] = self.uid().into();
                object["metadata"]["managedFields"] =
                    json!([{"manager": keys::FIELD_MANAGER, "operation": "Apply", "fieldsV1": {}}]);
                self.objects.insert(address.clone(), object);
                self.fresh.insert(address.clone());
            }
            Write::Update(child, body) | Write::Repair(child, body) => {
                let (object, mut metadata) = (self.objects.get_mut(address).unwrap(), child["metadata"].clone());
                let finalizers: BTreeSet<String> =
                    child.finalizers().chain(view(body).finalizers()).map(str::to_owned).collect();
                (metadata["annotations"], metadata["finalizers"]) =
                    (body["metadata"]["annotations"].clone(), json!(finalizers));
                *object = body.clone();
                object["metadata"] = metadata;
            }
            Write::Adopt(_, patch) | Write::Release(_, patch) => {
                merge(self.objects.get_mut(address).unwrap(), patch);
                self.released.insert(address.clone());
                self.collect();
            }
            Write::Delete(child, patch) => {
                self.judge_deletion(claim, child);
                patch.iter().for_each(|patch| merge(self.objects.get_mut(address).unwrap(), patch));
                self.delete(address);
            }
        }
    }

    fn judge_deletion(&self, claim: &Object, child: &Object) {
        let is_approved = claim.annotation(keys::APPROVE_DELETION) == Some(child.uid());
        let is_deprovisioning = claim.is_deleting() && claim["spec"]["deletionPolicy"] == "Delete";
        let was_held = ClaimStatus::of(claim)
            .resources
            .iter()
            .any(|it| it.uid.as_deref() == Some(child.uid()) && json!(it.state) == "Held");
        assert!(
            !is_stateful(child) || is_approved || (is_deprovisioning && !was_held),
            "no data lost: {child:?} is deleted"
        );

        let name = json!(child.annotation(keys::RESOURCE_NAME)).to_string();
        let mut others = self.objects.values().map(view).filter(|other| !other.is_released());
        let dependent =
            others.find(|other| other.annotation(keys::DEPENDS_ON).is_some_and(|names| names.contains(&name)));
        assert!(dependent.is_none(), "deletion in order: {child:?} goes before {dependent:?}");
    }

    pub(super) fn assert_inventory_is_whole(&self) {
        let Some(claim) = self.claim.as_ref().map(view) else { return };
        let recorded: BTreeSet<Address> =
            ClaimStatus::of(&claim).resources.iter().filter_map(Address::recorded_in).collect();
        for (address, object) in self.objects.iter().map(|(address, object)| (address, view(object))) {
            let is_ours = object.label(keys::CLAIM_ID).is_some() && !object.is_released();
            assert!(!is_ours || recorded.contains(address), "exactly once: {address} is not in the inventory");
        }
    }

    pub(super) fn assert_only_released_is_left(&self) {
        assert_eq!(self.claim, None, "deletion finishes");
        for object in self.objects.values().map(view) {
            assert!(
                object.is_released() || object.label(keys::CLAIM_ID).is_none(),
                "nothing leaks: {object:?} is left"
            );
        }
        assert!(self.cloud.is_subset(&self.released), "nothing leaks: the cloud has {:?}", self.cloud);
    }
}
