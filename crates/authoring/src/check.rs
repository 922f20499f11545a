//! Everything that can be found wrong with files before they are applied.

use std::collections::HashSet;

use corbel_api::{CompositionSpec, GroupKind, Object, ResourceSpec, Scope, TypeRef};
use corbel_compose::{Diagnostic, FieldPath, did_you_mean, schema};
use corbel_sim::Platform;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    document::Document,
    project::{Project, Role, definition_spec},
    report::Report,
};

impl Project {
    /// Checks every document.
    pub fn check(&self) -> Vec<Report> {
        let mut reports = self.conflicts(|_| true);
        let mut unchecked = HashSet::new();
        for document in &self.documents {
            let type_ref = document.object.type_ref();
            let found = self.check_document(document);
            let is_crossplanes = matches!(Role::of(&document.object), Role::Xrd | Role::CrossplaneComposition)
                || self.check_crossplane_object(&document.object).is_some();
            let lacks_schema =
                !is_crossplanes && self.kinds.schema(&type_ref).is_none() && !found.iter().any(Report::is_error);
            if !lacks_schema || unchecked.insert(type_ref) {
                reports.extend(found);
            }
            let doubts = [self.missing_composition(&document.object), self.needless_namespace(&document.object)];
            reports.extend(doubts.iter().flatten().map(|doubt| document.report(doubt)));
        }
        reports
    }

    pub(crate) fn check_document(&self, document: &Document) -> Vec<Report> {
        let object = &document.object;
        let found = match Role::of(object) {
            Role::Crd => Vec::new(),
            Role::Definition => schema::check_definition(object),
            Role::Composition => self.check_composition(object).1,
            Role::Xrd => self.check_xrd(object),
            Role::CrossplaneComposition => self.check_crossplane_composition(object),
            Role::Other => self.check_crossplane_object(object).unwrap_or_else(|| {
                let ignored = self.xrd_of(object).map(|xrd| self.check_composite(object, &xrd));
                [self.admit(object).1, ignored.unwrap_or_default()].concat()
            }),
        };
        document.reports(&found)
    }

    /// The object as the API server would store it, and why it might not.
    pub(crate) fn admit(&self, object: &Object) -> (Value, Vec<Diagnostic>) {
        match self.kinds.schema(&object.type_ref()) {
            Some(schema) => schema::admit(&schema, object),
            None => (Value::clone(object), vec![self.kinds.unknown(&object.type_ref())]),
        }
    }

    pub(crate) fn check_composition(&self, composition: &Object) -> (Option<CompositionSpec>, Vec<Diagnostic>) {
        let (admitted, mut found) = self.admit(composition);
        let spec = match CompositionSpec::deserialize(&admitted["spec"]) {
            Ok(spec) => spec,
            Err(error) => {
                if !found.iter().any(Diagnostic::is_error) {
                    found.push(Diagnostic::error(FieldPath::spec(), error.to_string()));
                }
                return (None, found);
            }
        };
        let schemas = |type_ref: &TypeRef| self.kinds.schema(type_ref);
        found.extend(corbel_compose::check(&spec, self.definition(&spec.composite_type_ref), &schemas));
        self.explain_unknown_kinds(&spec, &mut found);
        found.extend(self.undescribed_kinds(&spec));
        found.extend(self.knowing(|known| corbel_crossplane::check_pipeline(&spec, known)));
        (Some(spec), found)
    }

    /// Warnings for resources of which nobody has said whether they hold data, and that would therefore be pruned.
    fn undescribed_kinds(&self, spec: &CompositionSpec) -> Vec<Diagnostic> {
        let is_undescribed = |resource: &ResourceSpec| {
            let kind = resource.type_ref();
            // Corbel describes all its own kinds, so any other in its groups is a misspelling.
            let is_custom = !kind.kind.is_empty()
                && !kind.group().ends_with(".corbel.dev")
                && schema::builtin_scope(&kind).is_none()
                && !self.is_claim(&kind);
            resource.stateful.is_none() && is_custom && {
                let profile = self.profile(&kind);
                profile.traits.stateful.is_none() && !profile.manages(&resource.template.clone().into())
            }
        };
        let warning = |(at, resource): (usize, &ResourceSpec)| {
            let path = FieldPath::spec().key("resources").index(at).key("name");
            let kind = resource.type_ref().group_kind();
            let message = format!("nothing says whether {kind} holds data, so it is deleted without asking");
            Diagnostic::warning(path, message)
                .with_help("set `stateful` on the resource, or describe the kind in a KindProfile")
        };
        spec.resources.iter().enumerate().filter(|(_, resource)| is_undescribed(resource)).map(warning).collect()
    }

    /// Replaces the checker's bare warnings of kinds without a schema, since only the project knows what was meant.
    fn explain_unknown_kinds(&self, spec: &CompositionSpec, found: &mut [Diagnostic]) {
        let root = FieldPath::spec();
        let resources = spec.resources.iter().enumerate();
        let resources = resources.map(|(at, it)| (it.type_ref(), root.key("resources").index(at).key("template")));
        let lookups = spec.lookups.iter();
        let lookups =
            lookups.map(|(name, it)| (TypeRef::new(&it.api_version, &it.kind), root.key("lookups").key(name)));
        let claim = (spec.composite_type_ref.clone(), root.key("compositeTypeRef"));
        for (kind, path) in resources.chain(lookups).chain([claim]) {
            if let Some(warning) = found.iter_mut().find(|it| !it.is_error() && it.path == path.key("kind")) {
                *warning = schema::under(&path, self.kinds.unknown(&kind));
            }
        }
    }

    fn needless_namespace(&self, object: &Object) -> Option<Diagnostic> {
        object.namespace().filter(|_| self.kinds.scope(&object.type_ref()) == Some(Scope::Cluster))?;
        let message = format!("{} is cluster-scoped, so its namespace is ignored", object.kind());
        Some(Diagnostic::warning(FieldPath::root().key("metadata").key("namespace"), message).with_help("remove it"))
    }

    /// A warning where a definition or a claim names a composition that looks like a slip for one of the files'.
    fn missing_composition(&self, object: &Object) -> Option<Diagnostic> {
        let (kind, field): (GroupKind, _) = match definition_spec(object) {
            Some(definition) => (definition.group_kind(), "defaultCompositionRef"),
            None => (object.type_ref().group_kind(), "compositionRef"),
        };
        let name = object["spec"][field]["name"].as_str()?;
        let names: Vec<&str> = self.compositions_for(&kind).iter().map(|document| document.object.name()).collect();
        if names.is_empty() || names.contains(&name) {
            return None;
        }
        let help =
            did_you_mean(name, names.iter().copied()).unwrap_or_else(|| format!("they have {}", names.join(", ")));
        let path = FieldPath::spec().key(field).key("name");
        let message = format!("the files have no composition `{name}` for {}", kind.kind);
        Some(Diagnostic::warning(path, message).with_help(help))
    }
}
