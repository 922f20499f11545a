//! What a provider on the kit does with its objects, and with what a record says is due.

use corbel_api::{Disposal, Expiry, Leftover, Object, RetainedClaimSpec, Start, keys};
use corbel_plan::Address;
use serde::Deserialize;
use serde_json::json;

use super::model::Model;

const FINALIZER: &str = "aws.corbel.dev/resource";

pub(super) fn spec_of(record: &Object) -> RetainedClaimSpec {
    RetainedClaimSpec::deserialize(&record["spec"]).unwrap()
}

pub(super) fn address_of(item: &Leftover) -> Address {
    Address { type_ref: item.type_ref.clone(), key: item.object_key() }
}

impl Model {
    pub(super) fn reconcile_managed(&mut self, object: &Object) {
        let address = &Address::of(object);
        let mut finalizers: Vec<&str> = object.finalizers().filter(|name| *name != FINALIZER).collect();
        if !object.is_deleting() {
            if !self.bring_about(address, object) {
                return;
            }
            finalizers.push(FINALIZER);
        } else if object.has_finalizer(keys::COMPOSED_FINALIZER) {
            return;
        } else {
            self.wind_down(address, object);
        }
        self.api.edit(address, |stored| {
            stored["metadata"]["finalizers"] = json!(finalizers);
            if !object.is_deleting() {
                stored["status"] =
                    json!({"externalName": object.name(), "conditions": [{"type": "Ready", "status": "True"}]});
            }
        });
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
        let is_its = |record: &Object| Some(record.name()) == object.annotation(keys::RETAINED_IN);
        let Some(record) = self.records().into_iter().find(is_its) else { return };
        let mut spec = spec_of(&record);
        if let Some(item) = spec.resources.iter_mut().find(|item| item.uid == object.uid()) {
            item.external_name = (keeps_in_place || copy.is_some()).then(|| object.name().to_owned());
            item.copy = copy;
        }
        self.api.edit(&Address::of(&record), |record| record["spec"] = json!(spec));
    }

    pub(super) fn dispose_of_what_is_due(&mut self) {
        for record in self.records() {
            let mut spec = spec_of(&record);
            for item in spec.resources.extract_if(.., |item| item.expiry == Some(Expiry::Due)) {
                match &item.copy {
                    Some(copy) => drop(self.copies.remove(copy)),
                    None if self.api.get(&address_of(&item)).is_some() => {}
                    None => drop(self.cloud.remove(&address_of(&item))),
                }
            }
            self.api.edit(&Address::of(&record), |record| record["spec"] = json!(spec));
        }
    }
}
