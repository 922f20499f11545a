//! Finds what is wrong with steps and compositions, including field paths that the schemas do not have.

use std::{collections::BTreeSet, sync::Arc};

use corbel_api::TypeRef;
use corbel_compose::{Diagnostic, FieldPath, Segment, did_you_mean, schema};
use serde_json::Value;

use crate::{
    Composition,
    composition::Mode,
    environment::{Environment, Label},
    functions::{BuiltIn, environment_configs, patch_and_transform},
    patch::{Patch, Side, Source},
    path::Path,
    pipeline::{Step, no_address},
    reader::{self, Dialect},
    template::{Check, Detail, Template},
};

/// What a check can know beyond the document.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    /// The schema of a kind, if there is one.
    pub schema: &'a dyn Fn(&TypeRef) -> Option<Arc<Value>>,
    /// The functions that have an address.
    pub external: &'a BTreeSet<String>,
}

/// Everything that is wrong with a Composition.
pub fn check_composition(object: &Value, known: Known<'_>) -> Vec<Diagnostic> {
    let (composition, found) = Composition::read_leniently(object);
    let mut checker = Checker { known, composite: &composition.composite_type, found };
    if let Some(environment) = &composition.environment {
        checker.environment(&environment.configs);
        environment.patches.iter().for_each(|patch| checker.patch(patch, None));
    }
    match &composition.mode {
        Mode::Resources(templates) => templates.iter().for_each(|template| checker.template(template)),
        Mode::Pipeline(steps) => checker.found.extend(check_steps(steps, &composition.composite_type, known)),
    }
    checker.found
}

/// Everything that is wrong with the steps at `spec.pipeline` of a composition for `composite`.
pub(crate) fn check_steps(steps: &[Step], composite: &TypeRef, known: Known<'_>) -> Vec<Diagnostic> {
    let mut all = Vec::new();
    for (position, step) in steps.iter().enumerate().filter(|(_, step)| !known.external.contains(&step.function)) {
        let place = FieldPath::spec().key("pipeline").index(position);
        let Some(built_in) = BuiltIn::recognise(&step.function, &step.input) else {
            all.push(Diagnostic::warning(place.key("functionRef").key("name"), no_address(&step.function)));
            continue;
        };
        let mut checker = Checker { known, composite, found: built_in.check(&step.input) };
        if built_in == BuiltIn::PatchAndTransform {
            let (input, _) = reader::read(&step.input, Dialect::Function, patch_and_transform::read);
            input.templates.iter().for_each(|template| checker.template(template));
            input.environment_patches.iter().chain(&input.secret_patches).for_each(|patch| checker.patch(patch, None));
        } else if built_in == BuiltIn::EnvironmentConfigs {
            checker.environment(&reader::read(&step.input, Dialect::Function, environment_configs::read).0);
        }
        all.extend(checker.found.into_iter().map(|found| schema::under(&place.key("input"), found)));
    }
    all
}

struct Checker<'a> {
    known: Known<'a>,
    composite: &'a TypeRef,
    found: Vec<Diagnostic>,
}

impl Checker<'_> {
    fn template(&mut self, template: &Template) {
        let kind = template.type_ref();
        if let Some((base, schema)) = template.base.as_ref().zip((self.known.schema)(&kind)) {
            // Patches may fill in what is missing or invalid, but cannot mend an unknown field.
            let unknown = schema::admit(&schema, base).1.into_iter().filter(|found| found.is_unknown_field);
            self.found.extend(unknown.map(|found| schema::under(&template.place.key("base"), found)));
        }
        template.patches.iter().for_each(|patch| self.patch(patch, Some(&kind)));
        for check in &template.checks {
            if let Check::Present(place, path) | Check::Equals(place, path, _) = check {
                self.path(&kind, path, place);
            }
        }
        for (_, detail) in &template.details {
            if let Detail::Field(place, path) = detail {
                self.path(&kind, path, place);
            }
        }
    }

    fn environment(&mut self, environment: &Environment) {
        for (_, label) in environment.sources.iter().flat_map(|source| source.labels()) {
            if let Label::Field { place, path, .. } = label {
                self.path(self.composite, path, place);
            }
        }
    }

    fn patch(&mut self, patch: &Patch, resource: Option<&TypeRef>) {
        let mut follow = |side: Side, path: &Path, place: &FieldPath| match side {
            Side::Composite => self.path(self.composite, path, place),
            Side::Resource => self.path(resource?, path, place),
            Side::Environment => None,
        };
        let source_place = patch.place.key("fromFieldPath");
        let given = match &patch.source {
            Source::Field(path) => follow(patch.from, path, &source_place),
            Source::Combine(paths, _) => {
                let variables = patch.place.key("combine").key("variables");
                for (position, path) in paths.iter().enumerate() {
                    follow(patch.from, path, &variables.index(position).key("fromFieldPath"));
                }
                Some("string".to_owned())
            }
        };
        let is_implied = matches!(&patch.source, Source::Field(path) if *path == patch.target);
        let place = if is_implied { source_place } else { patch.place.key("toFieldPath") };
        let wanted = follow(patch.to, &patch.target, &place);
        let is_number = |name: &str| matches!(name, "integer" | "number");
        if let (Some(given), Some(wanted), []) = (given, wanted, &patch.transforms[..])
            && given != wanted
            && !(is_number(&given) && is_number(&wanted))
        {
            let message = format!("`{}` has the type {wanted}, but the patch gives it the type {given}", patch.target);
            self.add(Diagnostic::warning(place, message).with_help("add a `convert` transform"));
        }
    }

    /// Follows a path through a kind's schema, and returns the type at its end if that is known.
    fn path(&mut self, kind: &TypeRef, path: &Path, place: &FieldPath) -> Option<String> {
        let (root, metadata) = ((self.known.schema)(kind), schema::object_meta_schema());
        let (mut schema, start) = match &path.segments[0] {
            Segment::Key(key) if key == "metadata" => (&*metadata, 1),
            Segment::Key(key) if key == "apiVersion" || key == "kind" => return None,
            _ => (root.as_deref()?, 0),
        };
        for (depth, segment) in path.segments.iter().enumerate().skip(start) {
            let fields = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            let parent =
                if depth == 0 { kind.kind.clone() } else { format!("`{}` of {}", path.prefix(depth), kind.kind) };
            let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
                || schema["x-kubernetes-embedded-resource"] == true
                || schema["additionalProperties"] == true;
            let mut refuse = |message: String, help: Option<String>| {
                let span = Some(path.spans[depth].clone());
                self.add(Diagnostic { span, help, ..Diagnostic::error(place.clone(), message) });
                None
            };
            schema = match (segment, schema["type"].as_str()?) {
                (Segment::Index(_), "array") => &schema["items"],
                (Segment::Key(key), "array") if key == "*" => &schema["items"],
                (Segment::Key(key), "object") if fields().any(|name| name == key) => &schema["properties"][key],
                (Segment::Key(_), "object") if schema["additionalProperties"].is_object() => {
                    &schema["additionalProperties"]
                }
                (Segment::Key(key), "object") if is_open || key == "*" => return None,
                (Segment::Key(key), "object") => {
                    return refuse(format!("{parent} has no field `{key}`"), did_you_mean(key, fields()));
                }
                (Segment::Key(_), "array") => {
                    return refuse(format!("{parent} is a list"), Some("take an item, as in `[0]`".to_owned()));
                }
                (Segment::Index(_), other) => {
                    return refuse(format!("{parent} is not a list, but has the type {other}"), None);
                }
                (Segment::Key(_), other) => {
                    let help = "write a key that has dots in brackets, as in `labels[example.org/team]`";
                    let message = format!("{parent} has no fields, but the type {other}");
                    return refuse(message, (start == 1).then(|| help.to_owned()));
                }
            };
        }
        schema["type"].as_str().map(str::to_owned)
    }

    /// A patch of a set is checked once for each resource that includes it.
    fn add(&mut self, diagnostic: Diagnostic) {
        if !self.found.contains(&diagnostic) {
            self.found.push(diagnostic);
        }
    }
}
