//! The children that a composite's `resourceRefs` name.

use std::collections::BTreeMap;

use corbel_api::{Health, Object, ObjectKey, TypeRef};
use corbel_crossplane::Definition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::subject::Subject;
use crate::{
    address::Address,
    facts::{Halt, KindFacts, Need, not_served},
};

/// An object that a composite refers to.
pub(super) struct Referenced {
    /// Its resource, if it is the composite's and that can be told.
    pub(super) name: Option<String>,
    /// The place of the reference in the list, by which resources without names are known.
    pub(super) position: usize,
    pub(super) address: Address,
    pub(super) object: Object,
}

impl Referenced {
    /// A reference proves nothing: it is stored before the object is created, and anyone may have come first.
    pub(super) fn is_anothers(&self, composite: &Object) -> bool {
        self.object.controller().is_some() && !self.object.is_controlled_by(composite)
    }
}

/// A composite's `resourceRefs`.
pub fn references<'a>(definition: &Definition, composite: &'a Object) -> &'a [Value] {
    definition.scope.machinery(composite)["resourceRefs"].as_array().map_or(&[], Vec::as_slice)
}

/// Where a reference or a body's `metadata` points, or why it points nowhere.
pub fn key_of(place: &Value, composite: &Object, is_namespaced: bool) -> Result<ObjectKey, &'static str> {
    let text = |field: &str| place[field].as_str().filter(|text| !text.is_empty());
    let namespace = match (is_namespaced, composite.namespace().or(text("namespace"))) {
        (true, None) => return Err("its kind is namespaced, and it has no `metadata.namespace`"),
        (true, namespace) => namespace,
        (false, _) if composite.namespace().is_some() => {
            return Err("its kind is cluster-scoped, which a namespaced composite may not compose");
        }
        (false, _) => None,
    };
    Ok(ObjectKey::new(namespace, text("name").ok_or("it has no name")?))
}

pub(super) fn reference_to(address: &Address, composite: &Object) -> Value {
    let mut reference = json!(address.type_ref);
    reference["name"] = json!(address.key.name);
    if let Some(namespace) = address.key.namespace.as_ref().filter(|_| composite.namespace().is_none()) {
        reference["namespace"] = json!(namespace);
    }
    reference
}

/// Whether a kind that has been asked for is namespaced, or why it cannot be used.
pub(super) fn is_namespaced(subject: Subject<'_>, kind: &TypeRef, place: &Value) -> Result<bool, Health> {
    match subject.facts.kinds.get(kind) {
        Some(KindFacts::Served { namespaced, .. }) => Ok(namespaced.unwrap_or(
            subject.object.namespace().is_some() || place["namespace"].as_str().is_some_and(|it| !it.is_empty()),
        )),
        Some(KindFacts::Unreadable(health)) => Err(health.clone()),
        Some(KindFacts::NotServed) | None => Err(not_served(kind)),
    }
}

/// The referenced objects that exist. One that no cache shows is looked for, since to miss it is to make it twice.
pub(super) fn gather(subject: Subject<'_>) -> Result<Vec<Referenced>, Halt> {
    gather_with(subject, |position, health| {
        Err(Halt::Retry(health.map_message(|cause| format!("resourceRefs[{position}]: {cause}"))))
    })
}

/// As [`gather`], without those whose kind is gone or cannot be read.
pub(super) fn gather_readable(subject: Subject<'_>) -> Result<Vec<Referenced>, Halt> {
    gather_with(subject, |_, _| Ok(()))
}

fn gather_with(
    subject: Subject<'_>,
    on_unreadable: impl Fn(usize, Health) -> Result<(), Halt>,
) -> Result<Vec<Referenced>, Halt> {
    let served = |kind: TypeRef| subject.facts.successors.get(&kind).cloned().unwrap_or(kind);
    let named = references(subject.definition, subject.object).iter().enumerate();
    let named: Vec<(usize, &Value, TypeRef)> = named
        .filter(|(_, reference)| reference["name"].as_str().is_some_and(|name| !name.is_empty()))
        .filter_map(|(position, reference)| Some((position, reference, served(TypeRef::deserialize(reference).ok()?))))
        .collect();
    subject.facts.require_kinds(named.iter().map(|(.., kind)| kind))?;
    let mut cached: BTreeMap<Address, &Object> = BTreeMap::new();
    for facts in subject.facts.kinds.values() {
        if let KindFacts::Served { children, .. } = facts {
            cached.extend(children.iter().map(|child| (Address::of(child), child)));
        }
    }

    let (mut found, mut needs) = (Vec::new(), Vec::new());
    for (position, reference, type_ref) in named {
        let is_namespaced = match is_namespaced(subject, &type_ref, reference) {
            Ok(is_namespaced) => is_namespaced,
            Err(health) => {
                on_unreadable(position, health)?;
                continue;
            }
        };
        let Ok(key) = key_of(reference, subject.object, is_namespaced) else { continue };
        let address = Address { type_ref, key };
        match subject.facts.live.get(&address).map(Option::as_ref).or_else(|| cached.get(&address).copied().map(Some)) {
            Some(object) => {
                found.extend(object.map(|object| Referenced { name: None, position, address, object: object.clone() }))
            }
            None => needs.push(Need::Live(address)),
        }
    }
    Halt::if_any(needs).map(|()| found)
}
