//! One claim, its children and the cloud behind them, and what users and other controllers do to them.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Object, ObjectKey, TypeRef, keys};
use corbel_plan::Address;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::Cluster;

/// A name that a composition and a stranger both want.
pub(super) const CONTESTED: &str = "contested";

pub(super) struct Model {
    pub(super) api: Cluster<'static>,
    /// The claim's name in Git, and the name that it had before.
    names: [&'static str; 2],
    pub(super) now: Timestamp,
    /// The objects as the controller last saw them.
    pub(super) seen: BTreeMap<Address, Object>,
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
    is_traced: bool,
}

impl Model {
    pub(super) fn new(is_traced: bool) -> Self {
        let (now, seen, fresh, cloud, copies, precious, released, doomed) = Default::default();
        let (api, names, is_namespace_deleted, is_crd_deleted) = (Cluster::empty(), ["a", ""], false, false);
        Self {
            api,
            names,
            now,
            seen,
            fresh,
            cloud,
            copies,
            precious,
            released,
            doomed,
            is_namespace_deleted,
            is_crd_deleted,
            is_traced,
        }
    }

    pub(super) fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            eprintln!("{}", line());
        }
    }

    pub(super) fn claim(&self) -> Option<Object> {
        self.api.get(&claim_address(self.names[0])).cloned()
    }

    /// The claim under its earlier name, until that is pruned.
    pub(super) fn old_claim(&self) -> Option<Object> {
        self.api.get(&claim_address(self.names[1])).cloned()
    }

    pub(super) fn records(&self) -> Vec<Object> {
        self.api.objects().filter(|object| object.kind() == "RetainedClaim").cloned().collect()
    }

    /// The children, and the strangers among them.
    pub(super) fn objects(&self) -> Vec<Object> {
        self.api.objects().filter(|object| !["RetainedClaim", "Box"].contains(&object.kind())).cloned().collect()
    }

    pub(super) fn apply_claim(&mut self, orphan: bool) {
        if !self.is_namespace_deleted && !self.is_crd_deleted {
            let mut spec = json!({"size": 1, "writeConnectionSecretToRef": {"name": "out"}});
            if self.is_renamed() {
                spec["movedFrom"] = json!({"name": "a"});
            }
            let metadata = json!({"name": self.names[0], "namespace": "team"});
            self.api.create(json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": spec}));
        }
        self.edit_claim(|claim| claim["spec"]["deletionPolicy"] = if orphan { "Orphan" } else { "Delete" }.into());
    }

    fn is_renamed(&self) -> bool {
        self.names[0] == "b"
    }

    /// The one edit that still means something to a deleted claim.
    pub(super) fn call_off_deletion(&mut self) {
        self.api.edit(&claim_address(self.names[0]), |claim| claim["spec"]["deletionPolicy"] = "Orphan".into());
    }

    /// Git gets the claim's new name. The old claim is pruned before, or stands until [`Model::prune_old_claim`].
    pub(super) fn rename(&mut self, prunes_first: bool) {
        if !self.is_renamed() && !self.is_namespace_deleted && !self.is_crd_deleted {
            self.names = ["b", "a"];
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
        self.names.reverse();
        let result = act(self);
        self.names.reverse();
        result
    }

    pub(super) fn let_days_pass(&mut self, days: i64) {
        self.now += SignedDuration::from_hours(24 * days);
    }

    pub(super) fn edit_claim(&mut self, edit: impl FnOnce(&mut Value)) {
        if self.claim().is_some_and(|claim| !claim.is_deleting()) {
            self.api.edit(&claim_address(self.names[0]), edit);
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
        let is_going = |object: &Object| object.is_deleting() && object.is_released();
        if self.cloud.keys().any(|at| self.released.contains(at) && self.api.get(at).is_none_or(is_going)) {
            return;
        }
        self.edit_claim(|claim| {
            if claim["metadata"]["annotations"][keys::CHILD_KINDS].is_string() {
                claim["status"] = Value::Null;
            }
        });
        self.fresh.clear();
        self.refresh_caches();
    }

    /// Only the cloud is left, and the claim is applied again.
    pub(super) fn rebuild(&mut self) {
        let (cloud, created) = (std::mem::take(&mut self.cloud), self.api.created);
        let released = cloud.keys().cloned().collect();
        *self = Self { released, cloud, names: self.names, now: self.now, ..Self::new(self.is_traced) };
        self.api.created = created;
        self.apply_claim(false);
    }

    pub(super) fn refresh_caches(&mut self) {
        self.seen = self.objects().into_iter().map(|object| (Address::of(&object), object)).collect();
    }

    pub(super) fn delete_claim(&mut self) {
        self.api.delete(&claim_address(self.names[0]));
    }

    /// The garbage collector takes the claim off its children at once, and deletes those that have no other owner.
    pub(super) fn delete_in_foreground(&mut self) {
        self.delete_claim();
        let Some(claim) = self.claim() else { return };
        for object in self.objects().iter().filter(|object| object.is_controlled_by(&claim)) {
            let others: Vec<&Value> = object.owner_references().iter().filter(|it| it["uid"] != claim.uid()).collect();
            assert!(!others.is_empty(), "deletion in order: {object:?} is left to the garbage collector");
            self.api.edit(&Address::of(object), |object| object["metadata"]["ownerReferences"] = json!(others));
        }
    }

    /// Its children are marked at once, and the claim only when the other controllers next act.
    pub(super) fn delete_namespace(&mut self) {
        self.is_namespace_deleted = true;
        self.objects().iter().for_each(|object| self.api.delete(&Address::of(object)));
    }

    pub(super) fn delete_crd(&mut self) {
        self.is_crd_deleted = true;
        self.prune_old_claim();
        self.delete_claim();
    }

    /// Only managed resources are guarded against this, so only those, and what holds no data, are deleted.
    pub(super) fn delete_child(&mut self, index: usize) {
        let is_fair = |it: &&Object| !it.is_released() && it.annotation(keys::RESOURCE_NAME) != Some("copy");
        if let Some(object) = self.objects().get(index).filter(is_fair) {
            self.api.delete(&Address::of(object));
        }
    }

    pub(super) fn approve(&mut self, index: usize) {
        let uid = json!(self.objects().get(index).map(Object::uid));
        self.edit_claim(|claim| claim["metadata"]["annotations"][keys::APPROVE_DELETION] = uid);
    }

    pub(super) fn plant_stranger(&mut self, wants_secret: bool) {
        let (api_version, kind, name) =
            if wants_secret { ("v1", "Secret", "out") } else { ("example.org/v1", "Part", CONTESTED) };
        if !self.is_namespace_deleted {
            self.api.create(
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "team"}}),
            );
        }
    }

    /// The providers and Kubernetes' own controllers act once. Says whether any had something to do.
    pub(super) fn provide(&mut self) -> bool {
        let before = self.state();
        let managed = self.objects().into_iter().filter(|object| object.type_ref().group() == "aws.corbel.dev");
        managed.for_each(|object| self.reconcile_managed(&object));
        self.dispose_of_what_is_due();
        self.judge_data();
        if self.is_namespace_deleted {
            self.delete_claim();
            self.prune_old_claim();
        }
        // What is gone is created again.
        let has_claim = self.claim().is_some() || self.old_claim().is_some();
        self.is_crd_deleted &= has_claim;
        self.is_namespace_deleted &= has_claim || !self.objects().is_empty();
        self.state() != before
    }

    /// All that is stored in the cluster.
    pub(super) fn state(&self) -> Vec<Object> {
        self.api.objects().cloned().collect()
    }
}

fn claim_address(name: &str) -> Address {
    Address { type_ref: TypeRef::new("example.org/v1", "Box"), key: ObjectKey::new(Some("team"), name) }
}
