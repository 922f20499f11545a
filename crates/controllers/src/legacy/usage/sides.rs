//! The objects that a Usage's `of` and `by` stand for.

use corbel_api::{LabelSelector, Object, ObjectKey, Query, Selection, TypeRef};
use corbel_crossplane::keys::USABLE_FROM;
use corbel_runtime::Error;
use serde::Deserialize;

use super::Pass;

impl Pass<'_> {
    /// The object that `spec.of` or `spec.by` names or selects.
    pub(super) async fn find(&self, side: &str) -> Result<Option<Object>, Error> {
        if let Some((kind, key)) = target(&self.usage, side) {
            return Ok(self.runtime.read(&Query::named(kind, key), self.waker).await?.pop());
        }
        let given = &self.usage["spec"][side];
        let (selector, reference) = (&given["resourceSelector"], &given["resourceRef"]);
        let labels = if selector["matchLabels"].is_null() {
            Ok(LabelSelector::default())
        } else {
            Deserialize::deserialize(selector)
        };
        let is_well_formed = selector.is_object() && (reference.is_null() || reference.is_object());
        let (Ok(type_ref), Ok(labels), true) = (TypeRef::deserialize(given), labels, is_well_formed) else {
            let needs = "apiVersion, kind, and resourceRef.name or a resourceSelector";
            return Err(Error::Invalid(format!("spec.{side} needs {needs}")));
        };
        let query =
            Query { type_ref, namespace: namespace_of(&self.usage, side), selection: Selection::Labels(labels) };
        let controller = |object: &Object| object.controller().map(|owner| owner["uid"].clone());
        let is_sibling =
            |object: &Object| controller(object).is_some() && controller(object) == controller(&self.usage);
        let found = self.runtime.read(&query, self.waker).await?;
        Ok(found.into_iter().find(|object| selector["matchControllerRef"] != true || is_sibling(object)))
    }
}

/// A tenant's Usage would otherwise hold up the deletion of anything in the cluster.
pub(super) fn is_in_reach(usage: &Object, used: &Object) -> bool {
    let mut admitted = used.annotation(USABLE_FROM).into_iter().flat_map(|namespaces| namespaces.split(','));
    usage.namespace().is_none_or(|own| used.namespace() == Some(own) || admitted.any(|other| other.trim() == own))
}

pub(super) fn target(usage: &Object, side: &str) -> Option<(TypeRef, ObjectKey)> {
    let given = &usage["spec"][side];
    let name = given["resourceRef"]["name"].as_str().filter(|name| !name.is_empty())?;
    Some((TypeRef::deserialize(given).ok()?, ObjectKey { namespace: namespace_of(usage, side), name: name.to_owned() }))
}

/// Only what a namespaced Usage protects may be in another namespace.
pub(super) fn namespace_of(usage: &Object, side: &str) -> Option<String> {
    let given = &usage["spec"][side];
    let named = given["resourceRef"]["namespace"].as_str().or(given["resourceSelector"]["namespace"].as_str());
    usage.namespace().map(|own| named.filter(|_| side == "of").unwrap_or(own).to_owned())
}
