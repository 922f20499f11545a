//! One claim, its children and the cloud behind them, and what users and other controllers do to them.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{Object, keys};
use serde_json::{Value, json};

use crate::{Address, is_managed_kind};

/// A name that a composition and a stranger both want.
pub(super) const CONTESTED: &str = "contested";
const PROVIDER_FINALIZER: &str = "aws.corbel.dev/resource";

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) claim: Option<Value>,
    pub(super) objects: BTreeMap<Address, Value>,
    /// The objects as the controller last saw them.
    pub(super) seen: BTreeMap<Address, Value>,
    /// What the latest pass that wrote anything created.
    pub(super) fresh: BTreeSet<Address>,
    /// The managed resources that exist in the cloud.
    pub(super) cloud: BTreeSet<Address>,
    /// Those that may be left running there.
    pub(super) released: BTreeSet<Address>,
    /// The UIDs of the objects whose deletion was in order.
    pub(super) doomed: BTreeSet<String>,
    pub(super) is_namespace_deleted: bool,
    pub(super) is_crd_deleted: bool,
    uids: u32,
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
    pub(super) fn uid(&mut self) -> String {
        self.uids += 1;
        format!("uid-{}", self.uids)
    }

    pub(super) fn apply_claim(&mut self, orphan: bool) {
        if self.claim.is_none() && !self.is_namespace_deleted && !self.is_crd_deleted {
            let metadata = json!({"name": "a", "namespace": "team", "uid": self.uid()});
            let spec = json!({"size": 1, "writeConnectionSecretToRef": {"name": "out"}});
            self.claim =
                Some(json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": spec}));
        }
        self.edit_claim(|claim| claim["spec"]["deletionPolicy"] = if orphan { "Orphan" } else { "Delete" }.into());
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
        *self = Self { released: cloud.clone(), cloud, uids: self.uids, ..Self::default() };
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
        let before = (self.claim.clone(), self.objects.clone());
        for (address, object) in before.1.iter().filter(|(address, _)| is_managed_kind(&address.type_ref)) {
            let object = view(object);
            let mut finalizers: Vec<&str> = object.finalizers().filter(|name| *name != PROVIDER_FINALIZER).collect();
            if !object.is_deleting() {
                self.cloud.insert(address.clone());
                self.judge_cloud();
                finalizers.push(PROVIDER_FINALIZER);
            } else if object.has_finalizer(keys::COMPOSED_FINALIZER) {
                continue;
            } else if !object.is_released() && self.cloud.remove(address) {
                assert!(self.doomed.contains(object.uid()), "no data lost: {address} is deprovisioned unasked");
            }
            self.objects.get_mut(address).unwrap()["metadata"]["finalizers"] = json!(finalizers);
        }
        self.collect();
        if self.is_namespace_deleted {
            self.delete_claim();
        }
        // What is gone is created again.
        self.is_crd_deleted &= self.claim.is_some();
        self.is_namespace_deleted &= self.claim.is_some() || !self.objects.is_empty();
        self.claim != before.0 || self.objects != before.1
    }

    pub(super) fn collect(&mut self) {
        self.objects.retain(|_, object| !is_deleting(object) || object["metadata"]["finalizers"][0].is_string());
    }
}
