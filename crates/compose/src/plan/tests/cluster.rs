//! One claim, its children and the cloud behind them, and what users and other controllers do to them.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Object, keys};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::provider::is_managed;
use crate::Address;

/// A name that a composition and a stranger both want.
pub(super) const CONTESTED: &str = "contested";

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) claim: Option<Value>,
    /// The claim under its earlier name, until that is pruned.
    pub(super) old_claim: Option<Value>,
    /// Whether Git has the claim under its second name.
    is_renamed: bool,
    pub(super) records: BTreeMap<Address, Value>,
    pub(super) now: Timestamp,
    pub(super) objects: BTreeMap<Address, Value>,
    /// The objects as the controller last saw them.
    pub(super) seen: BTreeMap<Address, Value>,
    /// What the latest pass that wrote anything created.
    pub(super) fresh: BTreeSet<Address>,
    /// The managed resources that exist in the cloud, each with a number that stands for its data.
    pub(super) cloud: BTreeMap<Address, u32>,
    /// Snapshots and closed databases.
    pub(super) copies: BTreeMap<String, u32>,
    /// The data that an application has used, and that nobody has given up.
    pub(super) precious: BTreeMap<Address, u32>,
    /// The resources that may be left running with no record.
    pub(super) released: BTreeSet<Address>,
    /// The UIDs of the objects whose deletion was in order.
    pub(super) doomed: BTreeSet<String>,
    pub(super) is_namespace_deleted: bool,
    pub(super) is_crd_deleted: bool,
    pub(super) uids: u32,
    pub(super) is_traced: bool,
}

pub(super) fn view(value: &Value) -> Object {
    value.clone().into()
}

pub(super) fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub(super) fn mark_deleted(object: &mut Value) {
    object["metadata"]["deletionTimestamp"] = "now".into();
}

impl Cluster {
    pub(super) fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            eprintln!("{}", line());
        }
    }

    pub(super) fn uid(&mut self) -> String {
        self.uids += 1;
        format!("uid-{}", self.uids)
    }

    pub(super) fn apply_claim(&mut self, orphan: bool) {
        if self.claim.is_none() && !self.is_namespace_deleted && !self.is_crd_deleted {
            let metadata =
                json!({"name": if self.is_renamed { "b" } else { "a" }, "namespace": "team", "uid": self.uid()});
            let mut spec = json!({"size": 1, "writeConnectionSecretToRef": {"name": "out"}});
            if self.is_renamed {
                spec["movedFrom"] = json!({"name": "a"});
            }
            self.claim =
                Some(json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": spec}));
        }
        self.edit_claim(|claim| claim["spec"]["deletionPolicy"] = if orphan { "Orphan" } else { "Delete" }.into());
    }

    /// The one edit that still means something to a deleted claim.
    pub(super) fn call_off_deletion(&mut self) {
        self.claim.iter_mut().for_each(|claim| claim["spec"]["deletionPolicy"] = "Orphan".into());
    }

    /// Git gets the claim's new name. The old claim is pruned before, or stands until [`Cluster::prune_old_claim`].
    pub(super) fn rename(&mut self, prunes_first: bool) {
        if !self.is_renamed && !self.is_namespace_deleted && !self.is_crd_deleted {
            (self.is_renamed, self.old_claim) = (true, self.claim.take());
            if prunes_first {
                self.prune_old_claim();
            }
            self.apply_claim(false);
        }
    }

    pub(super) fn prune_old_claim(&mut self) {
        self.as_old_claim(Self::delete_claim);
    }

    pub(super) fn as_old_claim<T>(&mut self, act: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.claim, &mut self.old_claim);
        let result = act(self);
        std::mem::swap(&mut self.claim, &mut self.old_claim);
        result
    }

    pub(super) fn let_days_pass(&mut self, days: i64) {
        self.now += SignedDuration::from_hours(24 * days);
    }

    pub(super) fn edit_claim(&mut self, edit: impl FnOnce(&mut Value)) {
        if let Some(claim) = self.claim.as_mut().filter(|claim| !is_deleting(claim)) {
            edit(claim);
        }
    }

    /// The finalizer stays: without it a deletion is one by force, which promises nothing.
    pub(super) fn replace_claim(&mut self) {
        self.edit_claim(|claim| {
            // Losing both records before a pass has rendered is a documented limit.
            if !claim["status"]["resources"].is_null() {
                claim["metadata"]["annotations"] = json!({});
            }
        });
    }

    /// A backup has the annotations that a pass puts back after a PUT.
    pub(super) fn restore(&mut self) {
        // Losing a store's object and the status that names it, both, is a documented limit.
        let is_going = |object: &Value| is_deleting(object) && view(object).is_released();
        if self.cloud.keys().any(|at| self.released.contains(at) && self.objects.get(at).is_none_or(is_going)) {
            return;
        }
        self.edit_claim(|claim| {
            if claim["metadata"]["annotations"][keys::CHILD_KINDS].is_string() {
                claim["status"] = Value::Null;
            }
        });
        self.restart();
    }

    /// Only the cloud is left, and the claim is applied again.
    pub(super) fn rebuild(&mut self) {
        let cloud = std::mem::take(&mut self.cloud);
        let (released, Self { uids, is_renamed, now, .. }) = (cloud.keys().cloned().collect(), &*self);
        *self = Self {
            released,
            cloud,
            uids: *uids,
            is_renamed: *is_renamed,
            now: *now,
            is_traced: self.is_traced,
            ..Self::default()
        };
        self.apply_claim(false);
    }

    fn restart(&mut self) {
        self.fresh.clear();
        self.seen.clone_from(&self.objects);
    }

    pub(super) fn delete_claim(&mut self) {
        self.edit_claim(mark_deleted);
        self.claim.take_if(|claim| !view(claim).has_finalizer(keys::CLAIM_FINALIZER));
    }

    /// The garbage collector takes the claim off its children at once, and deletes those that have no other owner.
    pub(super) fn delete_in_foreground(&mut self) {
        self.delete_claim();
        let Some(claim) = self.claim.as_ref().map(view) else { return };
        for object in self.objects.values_mut() {
            let Some(owners) = object["metadata"].get_mut("ownerReferences").and_then(Value::as_array_mut) else {
                continue;
            };
            if owners.extract_if(.., |owner| owner["uid"] == claim.uid()).count() > 0 && owners.is_empty() {
                panic!("deletion in order: {:?} is left to the garbage collector", view(object));
            }
        }
    }

    /// Its children are marked at once, and the claim only when the other controllers next act.
    pub(super) fn delete_namespace(&mut self) {
        self.is_namespace_deleted = true;
        self.objects.values_mut().for_each(mark_deleted);
        self.collect();
    }

    pub(super) fn delete_crd(&mut self) {
        self.is_crd_deleted = true;
        self.prune_old_claim();
        self.delete_claim();
    }

    /// Only managed resources are guarded against this, so only those, and what holds no data, are deleted.
    pub(super) fn delete_child(&mut self, index: usize) {
        let is_fair = |object: &Object| !object.is_released() && object.annotation(keys::RESOURCE_NAME) != Some("copy");
        if let Some(object) = self.objects.values_mut().nth(index).filter(|object| is_fair(&view(object))) {
            mark_deleted(object);
            self.collect();
        }
    }

    pub(super) fn approve(&mut self, index: usize) {
        let uid = self.objects.values().nth(index).map_or(Value::Null, |object| object["metadata"]["uid"].clone());
        self.edit_claim(|claim| claim["metadata"]["annotations"][keys::APPROVE_DELETION] = uid);
    }

    pub(super) fn plant_stranger(&mut self, wants_secret: bool) {
        let (api_version, kind, name) =
            if wants_secret { ("v1", "Secret", "out") } else { ("example.org/v1", "Part", CONTESTED) };
        let metadata = json!({"name": name, "namespace": "team", "uid": self.uid()});
        let stranger = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        if !self.is_namespace_deleted {
            self.objects.entry(Address::of(&view(&stranger))).or_insert(stranger);
        }
    }

    /// The providers and Kubernetes' own controllers act once. Says whether any had something to do.
    pub(super) fn provide(&mut self) -> bool {
        let before = self.state();
        let managed: Vec<Address> = self.objects.keys().filter(|at| is_managed(&at.type_ref)).cloned().collect();
        managed.iter().for_each(|address| self.reconcile_managed(address));
        self.collect();
        self.dispose_of_what_is_due();
        self.judge_data();
        if self.is_namespace_deleted {
            self.delete_claim();
            self.prune_old_claim();
        }
        // What is gone is created again.
        let has_claim = self.claim.is_some() || self.old_claim.is_some();
        self.is_crd_deleted &= has_claim;
        self.is_namespace_deleted &= has_claim || !self.objects.is_empty();
        self.state() != before
    }

    /// All that is stored in the cluster.
    pub(super) fn state(&self) -> impl PartialEq + use<> {
        (self.claim.clone(), self.old_claim.clone(), self.objects.clone(), self.records.clone())
    }

    pub(super) fn collect(&mut self) {
        self.objects.retain(|_, object| !is_deleting(object) || object["metadata"]["finalizers"][0].is_string());
    }
}
