//! Finds the native claims that a change can reach.

use std::collections::BTreeMap;

use corbel_api::{ClaimDefinitionSpec, ClaimSpec, KindProfile, Object, Query, TypeRef, naming::ClaimRef};
use corbel_sim::{
    Error, Platform,
    made_up::{blur, without_unknown},
    merged,
};
use serde_json::{Value, json};

use super::comparison::Comparison;
use crate::project::{Role, composed_type, definition_spec};

/// One claim, before and after.
pub(super) struct Subject {
    pub(super) stored: Option<Object>,
    /// What the files or its parent make of it, under each guess; nothing, if they leave it as it is.
    pub(super) applied: Option<[Object; 2]>,
    pub(super) is_deleted: bool,
}

impl Subject {
    /// What is known of its spec, unless that is all. The name of its Secret is derived, and decides nothing.
    pub(super) fn known_parameters(&self) -> Option<Value> {
        let [first, second] = self.applied.as_ref()?;
        let secret = json!({"writeConnectionSecretToRef": first["spec"]["writeConnectionSecretToRef"]});
        let known = merged(without_unknown(&blur(&first["spec"], &second["spec"])), &secret);
        Some(known).filter(|known| *known != first["spec"])
    }
}

/// By depth of nesting.
pub(super) type Subjects = BTreeMap<(u32, ClaimRef), Subject>;

impl Comparison<'_> {
    pub(super) fn subjects(&self) -> Result<Subjects, Error> {
        let mut subjects = Subjects::new();
        let is_replaced = self.snapshot.existing.is_replaced();
        let definitions = self.before.all(Role::Definition).filter_map(|document| definition_spec(&document.object));
        for kind in
            definitions.filter_map(|definition| definition.type_ref()).filter(|kind| is_replaced || self.reaches(kind))
        {
            for claim in self.snapshot.all(&kind)?.values().filter(|claim| !claim.is_deleting()) {
                let is_deleted = is_replaced && depth_of(claim) == 0;
                let subject = Subject { stored: Some(claim.clone()), applied: None, is_deleted };
                subjects.insert((depth_of(claim), ClaimRef::of(claim)), subject);
            }
        }
        for claim in self.proposed.iter().filter(|object| self.after.definition(&object.type_ref()).is_some()) {
            let stored = self.stored_claim(claim)?;
            let place = (stored.as_ref().map_or(0, depth_of), ClaimRef::of(claim));
            subjects
                .insert(place, Subject { stored, applied: Some([claim.clone(), claim.clone()]), is_deleted: false });
        }
        // A claim that the files replace by another is not deleted with its resources.
        for claim in self.proposed.iter().filter(|_| is_replaced) {
            let source = ClaimSpec::of(claim).ok().and_then(|spec| spec.source(&ClaimRef::of(claim)));
            if let Some(place) =
                source.map(|source| (0, source)).filter(|it| subjects.get(it).is_some_and(|it| it.is_deleted))
            {
                subjects.remove(&place);
            }
        }
        Ok(subjects)
    }

    /// Whether the files hold a kind's definition, one of its compositions, or something that those may look up.
    fn reaches(&self, kind: &TypeRef) -> bool {
        let (kind, compositions) = (kind.group_kind(), self.after.compositions_for(&kind.group_kind()));
        let is_looked_up = |object: &Object| {
            let mut lookups = compositions.iter().flat_map(|it| it.object["spec"]["lookups"].as_object()).flatten();
            lookups.any(|(_, lookup)| lookup["kind"] == object.kind())
        };
        self.proposed.iter().any(|object| match Role::of(object) {
            Role::Definition => definition_spec(object).is_some_and(|definition| definition.group_kind() == kind),
            Role::Composition => composed_type(object).group_kind() == kind,
            _ if object.type_ref() == TypeRef::of::<KindProfile>() => true,
            // A pipeline's steps ask for what they like.
            _ => is_looked_up(object) || compositions.iter().any(|it| it.object["spec"]["pipeline"].is_array()),
        })
    }

    pub(super) fn stored_claim(&self, claim: &Object) -> Result<Option<Object>, Error> {
        let Some(kind) = self.before.definition(&claim.type_ref()).and_then(ClaimDefinitionSpec::type_ref) else {
            return Ok(None);
        };
        Ok(self.snapshot.find(&Query::named(kind, claim.key()))?.pop())
    }
}

fn depth_of(claim: &Object) -> u32 {
    corbel_plan::Ancestry::of(claim).depth() as u32
}
