//! Which definition and composition a claim or composite has.

use corbel_api::{Object, TypeRef};
use corbel_compose::{Diagnostic, FieldPath, did_you_mean};
use corbel_crossplane::{Definition, Scope};
use corbel_plan::legacy::Wish;
use corbel_sim::Platform;
use serde_json::Value;

use crate::{
    document::Document,
    project::{Project, Role, composed_type},
};

impl Project {
    /// The XRD that defines a kind, as its composite or as its claim.
    pub(crate) fn xrd(&self, kind: &TypeRef) -> Option<&Definition> {
        self.xrds.iter().rev().find(|xrd| {
            xrd.claim_type.iter().chain([&xrd.composite_type]).any(|own| own.group_kind() == kind.group_kind())
        })
    }

    /// The XRD of one of Crossplane's claims or composites. Without one, the compositions tell what it would say.
    pub(crate) fn xrd_of(&self, object: &Object) -> Option<Definition> {
        let kind = object.type_ref();
        if self.is_claim(&kind) {
            return None;
        }
        self.xrd(&kind).cloned().or_else(|| self.assumed_xrd(object))
    }

    fn assumed_xrd(&self, object: &Object) -> Option<Definition> {
        let kind = object.type_ref();
        let compositions = self.all(Role::CrossplaneComposition).map(|it| (&it.object, composed_type(&it.object)));
        let compositions: Vec<_> =
            compositions.filter(|(_, of)| of.group() == kind.group() && self.xrd(of).is_none()).collect();
        let is_its_claim = |(composition, of): &&(&Object, TypeRef)| {
            ["X", "Composite"].iter().any(|prefix| of.kind.strip_prefix(prefix) == Some(&kind.kind))
                || object["spec"]["compositionRef"]["name"] == composition.name()
        };
        let own = compositions.iter().find(|(_, of)| of.kind == kind.kind);
        let (composition, composite_type) = own.or_else(|| compositions.iter().find(is_its_claim))?;
        // Claims and `resources` exist only in Crossplane 1, and namespaced composites only in Crossplane 2.
        let scope = match object.namespace() {
            _ if own.is_none() || composition["spec"]["pipeline"].is_null() => Scope::LegacyCluster,
            Some(_) => Scope::Namespaced,
            None if object["spec"]["crossplane"].is_object() => Scope::Cluster,
            None => Scope::LegacyCluster,
        };
        Some(Definition {
            object: Value::Null.into(),
            composite_type: composite_type.clone(),
            claim_type: own.is_none().then_some(kind),
            scope,
            default_composition: None,
            enforced_composition: None,
            connection_secret_keys: Vec::new(),
        })
    }

    /// The compositions for a definition's composites.
    pub(crate) fn compositions_of(&self, xrd: &Definition) -> Vec<&Document> {
        let mut compositions = self.distinct(Role::CrossplaneComposition);
        compositions.retain(|it| composed_type(&it.object).group_kind() == xrd.composite_type.group_kind());
        compositions
    }

    /// Selects as Crossplane does, but refuses where Crossplane would draw lots.
    pub(crate) fn select_composition(&self, object: &Object, xrd: &Definition) -> Result<&Document, Diagnostic> {
        let (own, kind) = (xrd.scope.machinery(object), &xrd.composite_type.kind);
        let (wish, all) = (Wish::of(xrd, object), self.compositions_of(xrd));
        let fitting = wish.among(xrd, all.clone(), |it| &it.object);
        let names =
            |documents: &[&Document]| documents.iter().map(|it| it.object.name().to_owned()).collect::<Vec<_>>();
        let message = match fitting[..] {
            [only] => return Ok(only),
            [] => wish.unmet(kind),
            _ => format!("several Compositions fit, and Crossplane would pick any: {}", names(&fitting).join(", ")),
        };
        let named = if let Wish::Named(name) = wish { name } else { "" };
        let help = did_you_mean(named, names(&all).iter().map(String::as_str));
        let help = help.unwrap_or_else(|| "give the file of the one composition that it should use".to_owned());
        let asked = ["compositionRef", "compositionSelector"].into_iter().find(|field| !own[field].is_null());
        let place = asked.map_or(FieldPath::root().key("kind"), |field| machinery_path(xrd).key(field));
        Err(Diagnostic::error(place, message).with_help(help))
    }
}

/// Where Crossplane's own fields are in a claim or composite.
pub(super) fn machinery_path(xrd: &Definition) -> FieldPath {
    let spec = FieldPath::spec();
    if xrd.scope == Scope::LegacyCluster { spec } else { spec.key("crossplane") }
}
