//! What a provider on the kit does with its objects, and with what a record says is due.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use corbel_api::{Disposal, Expiry, Leftover, Object, Profile, Profiles, RetainedClaimSpec, Start, TypeRef, keys};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::{Cluster, view};
use crate::Address;

const FINALIZER: &str = "aws.corbel.dev/resource";

pub(super) fn is_managed(kind: &TypeRef) -> bool {
    kind.group() == "aws.corbel.dev"
}

pub(super) fn profile(kind: &TypeRef) -> Arc<Profile> {
    static KNOWN: Mutex<BTreeMap<TypeRef, Arc<Profile>>> = Mutex::new(BTreeMap::new());
    KNOWN.lock().unwrap().entry(kind.clone()).or_insert_with(|| Arc::new(describe(kind))).clone()
}

/// A `DBInstance` leaves a snapshot, and a `Database` is closed and kept.
fn describe(kind: &TypeRef) -> Profile {
    let annotations = match kind.kind.as_str() {
        "DBInstance" => json!({keys::STATEFUL: "true", keys::ON_CLAIM_DELETION: "Snapshot"}),
        "Database" => json!({keys::STATEFUL: "true", keys::ON_CLAIM_DELETION: "Keep"}),
        "DBSubnetGroup" => {
            json!({keys::STATEFUL: "false", keys::ON_CLAIM_DELETION: "Keep", keys::PROFILE: r#"{"replaceable":true}"#})
        }
        _ => json!({}),
    };
    Profiles::default().of(&kind.group_kind(), Some(&json!({"metadata": {"annotations": annotations}})))
}

pub(super) fn spec_of(record: &Value) -> RetainedClaimSpec {
    RetainedClaimSpec::deserialize(&record["spec"]).unwrap()
}

pub(super) fn address_of(item: &Leftover) -> Address {
    Address { type_ref: item.type_ref.clone(), key: item.object_key() }
}

impl Cluster {
    pub(super) fn reconcile_managed(&mut self, address: &Address) {
        let object = view(&self.objects[address]);
        let mut finalizers: Vec<&str> = object.finalizers().filter(|name| *name != FINALIZER).collect();
        if !object.is_deleting() {
            if !self.bring_about(address, &object) {
                return;
            }
            finalizers.push(FINALIZER);
        } else if object.has_finalizer(keys::COMPOSED_FINALIZER) {
            return;
        } else {
            self.wind_down(address, &object);
        }
        let stored = self.objects.get_mut(address).unwrap();
        stored["metadata"]["finalizers"] = json!(finalizers);
        if !object.is_deleting() {
            stored["status"] =
                json!({"externalName": object.name(), "conditions": [{"type": "Ready", "status": "True"}]});
        }
    }

    /// Says whether the resource exists now.
    fn bring_about(&mut self, address: &Address, object: &Object) -> bool {
        if self.cloud.contains_key(address) {
            return true;
        }
        let start = Start::of(object);
        let data = match start.copy {
            Some(copy) if object.kind() == "Database" => self.copies.remove(&copy),
            Some(copy) => self.copies.get(&copy).copied(),
            None if start.must_exist => None,
            None => Some(self.create_empty(address)),
        };
        self.cloud.extend(data.map(|data| (address.clone(), data)));
        self.judge_cloud();
        data.is_some()
    }

    fn wind_down(&mut self, address: &Address, object: &Object) {
        let disposal = Disposal::of(object);
        let is_released = object.is_released() && disposal != Some(Disposal::Close);
        if is_released || !object.has_finalizer(FINALIZER) {
            return;
        }
        let keeps_in_place = disposal == Some(Disposal::Close) && object.kind() != "Database";
        let mut copy = None;
        if !keeps_in_place && let Some(data) = self.cloud.remove(address) {
            assert!(self.doomed.contains(object.uid()), "no data lost: {address} is deprovisioned unasked");
            if disposal == Some(Disposal::Close) || object.kind() == "DBInstance" && disposal.is_none() {
                copy = Some(format!("copy-{}", object.uid()));
                self.copies.extend(copy.clone().map(|name| (name, data)));
            }
        }
        let is_its = |record: &&mut Value| record["metadata"]["name"].as_str() == object.annotation(keys::RETAINED_IN);
        let Some(record) = self.records.values_mut().find(is_its) else { return };
        let mut spec = spec_of(record);
        if let Some(item) = spec.resources.iter_mut().find(|item| item.uid == object.uid()) {
            item.external_name = (keeps_in_place || copy.is_some()).then(|| object.name().to_owned());
            item.copy = copy;
        }
        record["spec"] = json!(spec);
    }

    pub(super) fn dispose_of_what_is_due(&mut self) {
        for (at, record) in self.records.clone() {
            let mut spec = spec_of(&record);
            for item in spec.resources.extract_if(.., |item| item.expiry == Some(Expiry::Due)) {
                match &item.copy {
                    Some(copy) => drop(self.copies.remove(copy)),
                    None if self.objects.contains_key(&address_of(&item)) => {}
                    None => drop(self.cloud.remove(&address_of(&item))),
                }
            }
            self.records.get_mut(&at).unwrap()["spec"] = json!(spec);
        }
    }
}
