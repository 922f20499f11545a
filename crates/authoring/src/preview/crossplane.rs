//! The preview for Crossplane's claims and composites: one pass over each, with the old files and with the new.

use std::collections::BTreeMap;

use corbel_api::{Object, ObjectKey, Query, ResourceState, TypeRef};
use corbel_compose::{Address, without_secret_values};
use corbel_crossplane::keys;
use serde_json::Value;

use super::{
    Change, ClaimPreview, Class, Comparison,
    diff::{HELD, finished},
};
use crate::{Project, Rendered};

const NESTING_LIMIT: usize = 8;

impl Comparison<'_> {
    pub(super) fn crossplane_claims(&self) -> Result<Vec<ClaimPreview>, String> {
        let is_replaced = self.snapshot.existing.is_replaced();
        // Composites nest, and pipelines ask for what they like, so any of Crossplane's files can reach any of them.
        let reaches_all =
            is_replaced || self.proposed.iter().any(|it| it.type_ref().group() == "apiextensions.crossplane.io");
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
    ) -> Result<ClaimPreview, String> {
        let render =
            |project: &Project, claim: &Option<Object>| project.render_composite(claim.as_ref()?, family.to_vec());
        let (today, after) = (render(&self.before, &old), render(&self.after, &new));
        let mut preview = ClaimPreview {
            kind: address.type_ref.kind.clone(),
            claim: address.key.to_string(),
            ..ClaimPreview::default()
        };
        preview.is_held_back =
            family.iter().any(|it| it.is_paused() || it["spec"]["compositionUpdatePolicy"] == "Manual");
        let known = today.as_ref().map(problems).unwrap_or_default();
        preview.problems = after.iter().flat_map(problems).filter(|problem| !known.contains(problem)).collect();
        if new.as_ref().is_some_and(Object::is_paused) || after.as_ref().is_some_and(|after| !after.errors.is_empty()) {
            return Ok(preview);
        }

        let bodies = |rendered: &Option<Rendered>| -> BTreeMap<String, Object> {
            rendered
                .iter()
                .flat_map(|it| &it.resources)
                .map(|(id, body)| (id.to_string(), body.clone().into()))
                .collect()
        };
        let (mut old_bodies, new_bodies) = (bodies(&today), bodies(&after));
        let mut add = |resource: &str, kind: TypeRef, name: &str, changes: Vec<Change>| {
            let named = |change: Change| Change {
                resource: resource.to_owned(),
                name: Some(name.to_owned()).filter(|it| !it.is_empty()),
                ..change
            };
            preview.changes.extend(finished(&kind, changes).into_iter().map(named));
        };
        for (resource, body) in &new_bodies {
            let changes = match old_bodies.remove(resource) {
                Some(old) if old == *body => continue,
                Some(old) => self.update(&body.type_ref(), &old, body)?,
                None => vec![Change { class: Class::Create, to: Value::clone(body), ..Change::default() }],
            };
            add(resource, body.type_ref(), body.name(), changes);
        }
        let unsettled = || after.iter().flat_map(|after| &after.unsettled);
        let is_kept =
            |resource: &str| unsettled().any(|it| it.resource == resource && it.state != ResourceState::Deleting);
        for (resource, body) in old_bodies.iter().filter(|(resource, _)| !is_kept(resource)) {
            let change = match corbel_crossplane::is_described_as_stateful(&self.after.profile(&body.type_ref()), body)
            {
                true if after.is_some() => {
                    Change { class: Class::Held, note: Some(HELD.to_owned()), ..Change::default() }
                }
                _ => {
                    let note = Some("Crossplane's API holds nothing back".to_owned());
                    let note = note.filter(|_| body["spec"].get("forProvider").is_some());
                    Change { class: Class::Delete, note, ..Change::default() }
                }
            };
            add(resource, body.type_ref(), body.name(), vec![change]);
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
            let secret = self.after.as_stored(Value::clone(secret));
            let notes = preview.changes.iter_mut().filter_map(|change| change.note.as_mut());
            notes.chain(&mut preview.problems).for_each(|text| *text = without_secret_values(text, &secret));
            preview
                .changes
                .iter_mut()
                .flat_map(|change| [&mut change.from, &mut change.to])
                .for_each(|value| hide(value, &secret));
        }
    }

    /// Adds an object, its connection Secret, and all that it refers to as a claim or a composite.
    fn gather(&self, object: &Object, depth: usize, family: &mut Vec<Object>) -> Result<(), String> {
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
    let left_out = rendered.unsettled.iter().filter(|entry| entry.state != ResourceState::Deleting);
    let left_out = left_out.map(|entry| format!("{}: {}", entry.resource, entry.message));
    rendered.errors.iter().map(|error| error.message.clone()).chain(left_out).collect()
}
