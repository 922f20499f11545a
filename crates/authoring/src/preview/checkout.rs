//! A checkout of files, standing in for the cluster that applying them would give.

use std::collections::BTreeMap;

use corbel_api::{Object, Query, Scope, TypeRef};
use corbel_plan::Address;
use corbel_sim::{Error, made_up::is_planned, merged};
use serde_json::Value;

use super::{
    comparison::{Comparison, Obstacle, Setting},
    existing::Existing,
};
use crate::document::Document;

/// The objects of some files, and the children that their claims would have.
#[derive(Default)]
pub struct Checkout {
    objects: BTreeMap<Address, Object>,
    is_replaced: bool,
}

impl Checkout {
    /// Composes every claim among the documents. `is_replaced` says that a whole other checkout will be proposed.
    pub fn settle(documents: Vec<Document>, is_replaced: bool, setting: Setting<'_>) -> Result<Self, Obstacle> {
        let nothing = Self::default();
        let comparison = Comparison::new(documents, &nothing, setting)?;
        let mut objects: BTreeMap<Address, Object> =
            comparison.proposed.iter().map(|it| (Address::of(it), it.clone())).collect();
        comparison.native_claims(&mut |object| {
            // A nested claim keeps the status that was made up for its parent to read.
            let address = Address::of(&object);
            let earlier = objects.remove(&address).filter(is_planned);
            let kept = earlier.map(|earlier| Object::from(merged(earlier.into_value(), &object)));
            objects.insert(address, kept.unwrap_or(object));
        })?;
        Ok(Self { objects, is_replaced })
    }

    fn of_kind(&self, kind: &TypeRef) -> impl Iterator<Item = &Object> {
        let is_of_kind = |at: &Address| at.type_ref.kind == kind.kind && at.type_ref.group() == kind.group();
        self.objects.iter().filter(move |(at, _)| is_of_kind(at)).map(|(_, object)| object)
    }
}

impl Existing for Checkout {
    /// A kind that the files do not define is taken to be namespaced.
    fn scope(&self, _: &TypeRef) -> Result<Option<Scope>, Error> {
        Ok(Some(Scope::Namespaced))
    }

    fn crd(&self, _: &TypeRef) -> Option<Object> {
        None
    }

    fn list(&self, kind: &TypeRef, label: Option<&str>) -> Result<Vec<Object>, Error> {
        let has_label = |object: &&Object| label.is_none_or(|label| object.label(label).is_some());
        Ok(self.of_kind(kind).filter(has_label).cloned().collect())
    }

    fn find(&self, query: &Query) -> Result<Vec<Object>, Error> {
        Ok(self.of_kind(&query.type_ref).filter(|object| query.matches(object)).cloned().collect())
    }

    fn refusal(&self, _: &Value) -> Result<Option<String>, Error> {
        Ok(None)
    }

    fn is_replaced(&self) -> bool {
        self.is_replaced
    }
}
