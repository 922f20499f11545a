//! The kinds that a composition writes and reads, in Corbel's format or Crossplane's.

use std::collections::BTreeMap;

use corbel_api::{Composition, CompositionRevision, GroupKind, Object, Profiles, TypeRef};
use corbel_authoring::Document;
use corbel_compose::{Diagnostic, FieldPath, schema};
use corbel_crossplane::functions::BuiltIn;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::{
    COMPOSE, FOR_CORE, READ,
    rules::{RBAC_GROUP, Rules, Verbs},
};
use crate::commands::export::definitions::{self, Crd};

/// The name of a composition, or of the one that a revision belongs to.
pub(super) fn name_of(object: &Object) -> Option<&str> {
    match (object.type_ref().group(), object.kind()) {
        ("corbel.dev" | corbel_crossplane::keys::GROUP, "Composition") => Some(object.name()),
        ("corbel.dev", "CompositionRevision") => Some(object["spec"]["compositionName"].as_str().unwrap_or_default()),
        _ => None,
    }
}

/// What is known about kinds.
pub(super) struct Survey {
    own: Vec<Crd>,
    plurals: BTreeMap<GroupKind, String>,
    profiles: Profiles,
}

impl Survey {
    pub(super) fn new(defined: &[Crd], documents: &[Document]) -> Self {
        let own = definitions::own();
        let given = documents.iter().filter(|document| document.object.kind() == "CustomResourceDefinition");
        let given: Vec<Crd> = given.map(|document| Crd(document.object.clone())).collect();
        let profiles = Profiles::new(documents.iter().map(|document| &document.object));
        let shipped: Vec<Crd> = crate::offline::known_crds().into_iter().map(Crd).collect();
        let known = shipped.iter().chain(&given).chain(defined).filter(|crd| is_plain(crd.plural()));
        Self { plurals: known.map(|crd| (crd.group_kind(), crd.plural().to_owned())).collect(), own, profiles }
    }

    /// Adds what a composition or revision needs to `rules`. Returns its mistakes, and what cannot be known.
    pub(super) fn add_needs(&self, object: &Object, rules: &mut Rules) -> Vec<Diagnostic> {
        let mut walk = Walk { plurals: &self.plurals, profiles: &self.profiles, rules, found: self.mistakes(object) };
        if !walk.found.is_empty() {
            return walk.found;
        }
        let (mut spec, mut path) = (&object["spec"], FieldPath::root().key("spec"));
        if object.type_ref() == TypeRef::of::<CompositionRevision>() {
            (spec, path) = (&spec["composition"], path.key("composition"));
        }
        walk.resources(spec, &path);
        for (name, lookup) in spec["lookups"].as_object().into_iter().flatten() {
            walk.kind(READ, lookup, &path.key("lookups").key(name));
        }
        items(spec, &path, "pipeline").for_each(|(step, path)| walk.step(step, &path));
        walk.found
    }

    /// Only the form is checked, so that the roles can be printed without a composition's definition.
    fn mistakes(&self, object: &Object) -> Vec<Diagnostic> {
        let is_native =
            [TypeRef::of::<Composition>(), TypeRef::of::<CompositionRevision>()].contains(&object.type_ref());
        let mut found = match self.own.iter().filter_map(Crd::stored).find(|(kind, _)| *kind == object.type_ref()) {
            Some((_, structural)) if is_native => schema::admit(structural, object).1,
            _ if object.type_ref().group() == "corbel.dev" => {
                vec![Diagnostic::error(FieldPath::root().key("apiVersion"), "this version is not served")]
            }
            _ => corbel_crossplane::Composition::read(object).1,
        };
        found.retain(Diagnostic::is_error);
        found
    }
}

struct Walk<'a> {
    plurals: &'a BTreeMap<GroupKind, String>,
    profiles: &'a Profiles,
    rules: &'a mut Rules,
    found: Vec<Diagnostic>,
}

impl Walk<'_> {
    fn resources(&mut self, parent: &Value, path: &FieldPath) {
        for (resource, path) in items(parent, path, "resources") {
            // A patch-and-transform resource without a base changes what an earlier step has made.
            for field in ["template", "base"].into_iter().filter(|field| resource[*field].is_object()) {
                self.kind(COMPOSE, &resource[field], &path.key(field));
                self.volume_claims(&resource[field]);
                self.grants(&resource[field], &path.key(field));
            }
        }
    }

    fn step(&mut self, step: &Value, path: &FieldPath) {
        for (required, path) in items(&step["requirements"], &path.key("requirements"), "requiredResources") {
            self.kind(READ, required, &path);
        }
        let function = step["functionRef"]["name"].as_str().unwrap_or_default();
        match BuiltIn::recognise(function, &step["input"]) {
            Some(BuiltIn::PatchAndTransform) => self.resources(&step["input"], &path.key("input")),
            Some(BuiltIn::AutoReady | BuiltIn::EnvironmentConfigs) => {}
            Some(BuiltIn::GoTemplating | BuiltIn::Sequencer | BuiltIn::ExtraResources) | None => {
                let message = format!("the kinds that {function} composes or reads are known only when it runs");
                let help = format!("grant them in a ClusterRole with the label {FOR_CORE}=true");
                self.found.push(Diagnostic::warning(path.key("functionRef").key("name"), message).with_help(help));
            }
        }
    }

    fn kind(&mut self, verbs: Verbs, object: &Value, path: &FieldPath) {
        let literal = |field: &str| object[field].as_str().filter(|text| is_plain(text));
        let (Some(api_version), Some(kind)) = (literal("apiVersion"), literal("kind")) else {
            let field = if literal("kind").is_some() { "apiVersion" } else { "kind" };
            return self.found.push(Diagnostic::error(path.key(field), format!("`{field}` must be a literal name")));
        };
        let kind = TypeRef::new(api_version, kind);
        let plural = self.plurals.get(&kind.group_kind()).cloned().unwrap_or_else(|| {
            let guess = ApiResource::from_gvk(&GroupVersionKind::gvk(kind.group(), kind.version(), &kind.kind)).plural;
            if schema::builtin_scope(&kind).is_none() {
                let doubt = Diagnostic::warning(path.key("kind"), format!("the plural of {kind} is guessed: {guess}"));
                self.found.push(doubt.with_help("give its definition or CRD as well"));
            }
            guess
        });
        self.rules.allow(verbs, kind.group(), &plural);
    }

    /// Corbel makes again the PersistentVolumeClaims that a kind's controller had made, to give it back its volumes.
    fn volume_claims(&mut self, child: &Value) {
        let profile = self.profiles.of(&Object::from(child.clone()).type_ref().group_kind(), None);
        if profile.traits.volume_claims.is_some() && profile.holds_data(child) {
            self.rules.allow(&["get", "list", "watch", "create"], "", "persistentvolumeclaims");
        }
    }

    /// Kubernetes lets nobody hand out rights that they lack, except with the verbs `bind` and `escalate`.
    fn grants(&mut self, child: &Value, path: &FieldPath) {
        if !child["apiVersion"].as_str().is_some_and(|version| version.starts_with(RBAC_GROUP)) {
            return;
        }
        let roles = |kind: &Value| match kind.as_str() {
            Some("Role") => &["roles"][..],
            Some("ClusterRole") => &["clusterroles"],
            _ => &["clusterroles", "roles"],
        };
        let (verbs, kind, name, field): (Verbs, _, _, _) = match child["kind"].as_str() {
            Some("Role" | "ClusterRole") => (&["escalate"], &child["kind"], None, "kind"),
            _ => {
                let name = child["roleRef"]["name"].as_str().filter(|name| !name.contains("{{"));
                (&["bind"], &child["roleRef"]["kind"], name, "roleRef")
            }
        };
        roles(kind).iter().for_each(|resource| self.rules.allow_named(verbs, RBAC_GROUP, resource, name));
        if name.is_none() {
            let message = format!(
                "this needs `{}` on all {}, which lets Corbel grant any right",
                verbs[0],
                roles(kind).join(" and ")
            );
            let help = "bind a role by its literal name, or add resourceNames to the printed rule";
            self.found.push(Diagnostic::warning(path.key(field), message).with_help(help));
        }
    }
}

fn items<'a>(
    parent: &'a Value,
    path: &FieldPath,
    field: &str,
) -> impl Iterator<Item = (&'a Value, FieldPath)> + use<'a> {
    let path = path.key(field);
    parent[field].as_array().into_iter().flatten().enumerate().map(move |(index, item)| (item, path.index(index)))
}

/// Neither an expression nor a wildcard, which would go into a rule as it is.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-./".contains(c))
}
