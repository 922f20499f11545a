//! The preview for Crossplane's claims and composites: one pass over each, with the old files and with the new.

use std::collections::BTreeMap;

use corbel_api::{InventoryEntry, Object, ObjectKey, Query, ResourceId, ResourceState, TypeRef};
use corbel_crossplane::keys;
use corbel_plan::{Address, without_secret_values};
use corbel_sim::{Error, merged};
use serde_json::{Value, json};

use super::{
    comparison::Comparison,
    diff::{HELD, finished, touched, within},
    outcome::{Change, ClaimPreview, Class},
};
use crate::rendered::Rendered;

const NESTING_LIMIT: usize = 8;

impl Comparison<'_> {
    pub(super) fn crossplane_claims(&self) -> Result<Vec<ClaimPreview>, Error> {
        let is_replaced = self.snapshot.existing.is_replaced();
        // Composites nest, and pipelines ask for what they like, so any of Crossplane's files can reach any of them.
        let reaches_all = is_replaced || self.proposed.iter().any(|it| it.type_ref().group() == keys::GROUP);
        let mut subjects: BTreeMap<Address, [Option<Object>; 2]> = BTreeMap::new();
        for xrd in self.before.xrds.iter().filter(|_| reaches_all) {
            for kind in xrd.claim_type.iter().chain([&xrd.composite_type]) {
                for stored in self.snapshot.all(kind)?.values().filter(|object| is_topmost(object)) {
                    subjects
                        .insert(Address::of(stored), [Some(stored.clone()), (!is_replaced).then(|| stored.clone())]);
                }
            }
        }
        for object in self.proposed.iter().filter(|object| self.after.xrd_of(object).is_some()) {
            let stored = self.snapshot.find(&Query::named(object.type_ref(), object.key()))?.pop();
            subjects.insert(Address::of(object), [stored, Some(object.clone())]);
        }
        let examine = |(address, [old, new]): (Address, [Option<Object>; 2])| {
            let mut family = Vec::new();
            old.iter().try_for_each(|stored| self.gather(stored, 0, &mut family))?;
            let mut preview = self.crossplane_claim(&address, old, new, &family)?;
            self.hide_secrets(&mut preview, &family);
            Ok(preview)
        };
        subjects.into_iter().map(examine).collect()
    }

    fn crossplane_claim(
        &self,
        address: &Address,
        old: Option<Object>,
        new: Option<Object>,
        family: &[Object],
    ) -> Result<ClaimPreview, Error> {
        let today = old.as_ref().and_then(|claim| self.before.render_composite(claim, family.to_vec(), &[]));
        let earlier = today.as_ref().map_or(&[][..], |today| &today.resources);
        let after = new.as_ref().and_then(|claim| self.after.render_composite(claim, family.to_vec(), earlier));
        let (kind, claim) = (address.type_ref.kind.clone(), address.key.to_string());
        let mut preview = ClaimPreview { kind, claim, ..ClaimPreview::default() };
        preview.is_held_back =
            family.iter().any(|it| it.is_paused() || it["spec"]["compositionUpdatePolicy"] == "Manual");
        let known = today.as_ref().map(problems).unwrap_or_default();
        preview.problems = after.iter().flat_map(problems).filter(|problem| !known.contains(problem)).collect();
        if new.as_ref().is_some_and(Object::is_paused) || after.as_ref().is_some_and(|after| !after.errors.is_empty()) {
            return Ok(preview);
        }

        let mut add = |resource: &str, kind: &TypeRef, name: &str, changes: Vec<Change>| {
            let name = Some(name.to_owned()).filter(|name| !name.is_empty());
            let named = |change: Change| Change { resource: resource.to_owned(), name: name.clone(), ..change };
            preview.changes.extend(finished(kind, changes).into_iter().map(named));
        };
        let mut old_bodies: BTreeMap<&ResourceId, Object> =
            earlier.iter().map(|(id, body)| (id, body.clone().into())).collect();
        // What did not get written today is yet to be.
        old_bodies.retain(|id, _| state_of(today.as_ref(), &id.name).is_none());
        let new_bodies: BTreeMap<_, _> =
            after.iter().flat_map(|it| &it.resources).map(|(id, body)| (id, body)).collect();
        for (id, body) in new_bodies {
            let (old, body) = (old_bodies.remove(id), Object::from(body.clone()));
            // Only a creation waits for a held resource, and a checkout has no children to show what is none.
            let is_withheld =
                state_of(after.as_ref(), &id.name).is_some_and(|it| it == ResourceState::Failed || old.is_none());
            if is_withheld || old.as_ref() == Some(&body) {
                continue;
            }
            let mut existing = family.iter().chain(old_bodies.values());
            let stored = existing.find(|it| !it.name().is_empty() && Address::of(it) == Address::of(&body));
            let is_merged = after.as_ref().is_some_and(|after| after.merged.contains(id));
            let stored =
                stored.map(|it| if is_merged { within(it, &body) } else { touched(it, &body, keys::COMPOSED_MANAGER) });
            let (old, new) = match (old, stored) {
                // A field that an earlier merge has set is still there, and one that this leaves out stays.
                (Some(old), stored) if is_merged => {
                    let old = merged(stored.unwrap_or_else(|| json!({})), &old);
                    (old.clone(), merged(old, &body))
                }
                (Some(old), _) => (old.into_value(), Value::clone(&body)),
                (None, Some(stored)) => (stored, Value::clone(&body)),
                (None, None) => {
                    let created = Change { class: Class::Create, to: Value::clone(&body), ..Change::default() };
                    add(&id.name, &body.type_ref(), body.name(), vec![created]);
                    continue;
                }
            };
            if old != new {
                add(&id.name, &body.type_ref(), body.name(), self.update(&body.type_ref(), &old, &new)?);
            }
        }
        let deletion = |body: Option<&Object>| {
            let is_managed = body.is_some_and(|body| body["spec"].get("forProvider").is_some());
            let note = is_managed.then(|| "Crossplane's API holds nothing back".to_owned());
            Change { class: Class::Delete, note, ..Change::default() }
        };
        for entry in after.iter().flat_map(|after| &after.unsettled) {
            let body = old_bodies.remove(&entry.id());
            let change = match entry.state {
                _ if state_of(today.as_ref(), &entry.resource) == Some(entry.state) => continue,
                ResourceState::Held => Change { class: Class::Held, note: Some(HELD.to_owned()), ..Change::default() },
                ResourceState::Deleting => deletion(body.as_ref()),
                _ => continue,
            };
            add(&entry.resource, &entry.type_ref, entry.name.as_deref().unwrap_or_default(), vec![change]);
        }
        // The garbage collector takes all that is below a deleted composite.
        for (id, body) in &old_bodies {
            let mut above = id.name.match_indices('/').map(|(at, _)| &id.name[..at]);
            if after.is_none() || above.any(|name| state_of(after.as_ref(), name) == Some(ResourceState::Deleting)) {
                add(&id.name, &body.type_ref(), body.name(), vec![deletion(Some(body))]);
            }
        }
        Ok(preview)
    }

    /// Nothing checks where Crossplane's compositions put a secret value, so every text is searched for them.
    fn hide_secrets(&self, preview: &mut ClaimPreview, family: &[Object]) {
        fn hide(value: &mut Value, secret: &Value) {
            match value {
                Value::String(text) => *text = without_secret_values(text, secret),
                Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secret)),
                Value::Object(fields) => fields.values_mut().for_each(|field| hide(field, secret)),
                _ => {}
            }
        }
        for secret in family.iter().chain(&self.proposed).filter(|object| object.type_ref() == TypeRef::secret()) {
            let secret = corbel_sim::as_stored(&self.after, Value::clone(secret));
            let notes = preview.changes.iter_mut().filter_map(|change| change.note.as_mut());
            notes.chain(&mut preview.problems).for_each(|text| *text = without_secret_values(text, &secret));
            let values = preview.changes.iter_mut().flat_map(|change| [&mut change.from, &mut change.to]);
            values.for_each(|value| hide(value, &secret));
        }
    }

    /// Adds an object, its connection Secret, and all that it refers to as a claim or a composite.
    fn gather(&self, object: &Object, depth: usize, family: &mut Vec<Object>) -> Result<(), Error> {
        family.push(object.clone());
        let spec = &object["spec"];
        let find = |kind: TypeRef, reference: &Value| match reference["name"].as_str() {
            Some(name) => {
                let key = ObjectKey::new(reference["namespace"].as_str().or(object.namespace()), name);
                self.snapshot.find(&Query::named(kind, key))
            }
            None => Ok(Vec::new()),
        };
        family.extend(find(TypeRef::secret(), &spec["writeConnectionSecretToRef"])?);
        let lists =
            [&spec["resourceRefs"], &spec["crossplane"]["resourceRefs"]].into_iter().filter_map(Value::as_array);
        let is_composed = self.before.xrd(&object.type_ref()).is_some() && depth < 2 * NESTING_LIMIT;
        for reference in lists.flatten().chain([&spec["resourceRef"]]).filter(|_| is_composed) {
            let Some((version, kind)) = reference["apiVersion"].as_str().zip(reference["kind"].as_str()) else {
                continue;
            };
            find(TypeRef::new(version, kind), reference)?
                .iter()
                .try_for_each(|child| self.gather(child, depth + 1, family))?;
        }
        Ok(())
    }
}

/// A claim, or a composite that has neither a claim nor a parent.
fn is_topmost(object: &Object) -> bool {
    object["spec"]["claimRef"].is_null()
        && object.label(keys::COMPOSITE).is_none_or(|root| root == object.name())
        && !object.is_deleting()
}

fn problems(rendered: &Rendered) -> Vec<String> {
    // What has rendered waits only for a held resource, which is a change of its own.
    let is_problem = |entry: &&InventoryEntry| match entry.state {
        ResourceState::Waiting => rendered.resources.iter().all(|(id, _)| *id != entry.id()),
        state => state == ResourceState::Failed,
    };
    let left_out = rendered.unsettled.iter().filter(is_problem);
    let left_out = left_out.map(|entry| format!("{}: {}", entry.resource, entry.message));
    rendered.errors.iter().map(|error| error.message.clone()).chain(left_out).collect()
}

/// What the planner says of a resource that it does not simply write.
fn state_of(rendered: Option<&Rendered>, resource: &str) -> Option<ResourceState> {
    rendered?.unsettled.iter().find(|entry| entry.resource == resource).map(|entry| entry.state)
}
