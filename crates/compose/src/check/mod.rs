//! Checks a composition against the schemas of its claim and its resources.
//!
//! Each expression gets a [`Type`]: the cases that its value can be, and whether it can be absent. The type of a whole
//! template is then fitted to its kind's schema. What cannot be known is let through, since an error stops a rollout.

mod calls;
mod fit;
mod guards;
mod infer;
mod merge;
mod references;
mod schemas;
mod types;

use std::{cell::Cell, collections::HashSet, sync::Arc};

use corbel_api::{ClaimDefinitionSpec, CompositionSpec, TypeRef};
use serde_json::Value;

use self::{
    guards::{Fact, Guard},
    infer::Loop,
    schemas::Schemas,
    types::Type,
};
use crate::{
    Diagnostic, FieldPath, Program, did_you_mean,
    functions::Form,
    kinds::Kinds,
    limits,
    program::{Lookup, Template},
    syntax::Expr,
};

/// Everything that is wrong or doubtful in a composition. `schemas` gives a kind's OpenAPI v3 schema, without `$ref`.
pub fn check(
    spec: &CompositionSpec,
    definition: Option<&ClaimDefinitionSpec>,
    schemas: &dyn Fn(&TypeRef) -> Option<Arc<Value>>,
) -> Vec<Diagnostic> {
    let (program, mut found) = Program::compile_leniently(spec);
    let Some(program) = program else { return found };
    let schemas = Schemas::gather(&program, definition, schemas, &mut found);
    let mut checker = Checker {
        program: &program,
        schemas: &schemas,
        loops: Vec::new(),
        guards: Vec::new(),
        tolerates_absence: false,
        is_in_lookup: false,
        steps: Cell::new(0),
        found,
    };
    checker.composition(definition);

    let (mut found, mut seen) = (checker.found, HashSet::new());
    found.retain(|diagnostic| seen.insert(diagnostic.clone()));
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

struct Checker<'a> {
    program: &'a Program,
    schemas: &'a Schemas,
    loops: Vec<Loop<'a>>,
    /// What holds wherever the present expression is evaluated.
    guards: Vec<Guard<'a>>,
    /// In `status`, what is absent is left out.
    tolerates_absence: bool,
    /// Whether a lookup's name is being read on behalf of a reference to that lookup.
    is_in_lookup: bool,
    steps: Cell<usize>,
    found: Vec<Diagnostic>,
}

impl<'a> Checker<'a> {
    fn composition(&mut self, definition: Option<&ClaimDefinitionSpec>) {
        let program = self.program;
        for template in program.resources.iter().filter(|template| !template.when_per_item) {
            template.when.iter().for_each(|when| self.assume_requirements(when));
        }
        for expr in program.lookups.iter().flat_map(Lookup::inputs) {
            self.text(expr);
        }
        for template in &program.resources {
            self.scoped(|checker| checker.resource(template));
        }
        self.connection_details(
            definition.map_or(&[], |definition| &definition.connection_secret_keys),
            definition.map_or(&[], |definition| &definition.optional_connection_secret_keys),
        );
        self.tolerates_absence = true;
        let status = self.infer(&program.status);
        self.fit(&status, &self.schemas.claim["properties"]["status"], &FieldPath::root().key("status"));
        if !self.spend(0) {
            let warning = Diagnostic::warning(FieldPath::spec(), "this composition is too large to be checked in full");
            self.found.push(warning.with_help("split it into nested claims"));
        }
    }

    /// A `require` that every claim passes through holds everywhere, since a refused claim gets no resources.
    fn assume_requirements(&mut self, when: &'a Expr) {
        let conditions = when.arguments_of(Form::And).unwrap_or(std::slice::from_ref(when));
        for condition in conditions.iter().take_while(|condition| condition.arguments_of(Form::Require).is_some()) {
            self.infer(condition);
            self.assume(condition, Fact::True);
        }
    }

    fn resource(&mut self, template: &'a Template) {
        let when = |checker: &mut Self, per_item: bool| {
            if let Some(when) = template.when.as_ref().filter(|_| template.when_per_item == per_item) {
                checker.infer(when);
                checker.assume(when, Fact::True);
            }
        };
        when(self, false);
        if let Some(over) = &template.for_each {
            let collection = self.enter_loop(over);
            self.demand(&collection);
            let lists = collection.only(|case| case.kinds() == Kinds::LIST);
            if template.key.is_none() && lists.items().misfit(Kinds::SCALAR).is_some() {
                let error = over.site.error("these items are maps or lists, so they cannot be their own keys");
                self.found.push(error.with_help(r#"add `key`, as in `key: "{{item.name}}"`"#));
            }
        }
        when(self, true);
        if let Some(key) = &template.key {
            self.demand_text(key);
        }
        let body = self.infer(&template.body);
        self.fit_object(&body, &template.type_ref);
        if let Some(ready_when) = &template.ready_when {
            self.infer(ready_when);
        }
    }

    fn connection_details(&mut self, promised: &[String], optional: &[String]) {
        let details = self.program.connection_details.as_ref().map(|details| self.infer(details)).unwrap_or_default();
        self.demand(&details);
        self.fit(&details, &self.schemas.texts, &FieldPath::root().key("connectionDetails"));
        if promised.is_empty() || !self.program.spec().pipeline.is_empty() {
            return;
        }
        let written = details.record();
        for key in promised {
            let error = match written.fields.get(key) {
                None if written.rest.is_none() => Diagnostic::error(
                    FieldPath::spec().key("connectionDetails"),
                    format!("the definition promises the connection key `{key}`, which is never written"),
                ),
                Some(field) if let Some(omission) = field.value.omitted => {
                    omission.site.error(format!("the definition promises the connection key `{key}` to every claim"))
                }
                _ => continue,
            };
            let help =
                format!("always write `{key}` under `connectionDetails`, or drop it from `connectionSecretKeys`");
            self.found.push(error.with_help(help));
        }
        for (key, field) in written.fields.iter().filter(|(key, _)| !promised.contains(key) && !optional.contains(key))
        {
            let help = did_you_mean(key, promised.iter().chain(optional).map(String::as_str));
            let help = help.unwrap_or_else(|| "add it to the definition's `connectionSecretKeys`".to_owned());
            let warning = field.key.site.error(format!("the connection key `{key}` is not published"));
            self.found.push(warning.into_warning().with_help(help));
        }
    }

    /// Forgets afterwards the loops and guards that `check` adds.
    fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let (loops, guards) = (self.loops.len(), self.guards.len());
        let result = check(self);
        self.loops.truncate(loops);
        self.guards.truncate(guards);
        result
    }

    /// Reports each way in which a value that is needed can be absent.
    fn demand(&mut self, value: &Type<'a>) {
        if !self.tolerates_absence {
            self.found.extend(value.absent.iter().cloned());
        }
    }

    fn demand_text(&mut self, expr: &'a Expr) {
        let text = self.text(expr);
        self.demand(&text);
    }

    fn reject(&mut self, expr: &Expr, message: impl Into<String>, help: impl Into<String>) {
        self.found.push(expr.site.error(message).with_help(help));
    }

    /// Whether the check may go on.
    fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get().saturating_add(steps));
        self.steps.get() <= limits::STEPS
    }
}
