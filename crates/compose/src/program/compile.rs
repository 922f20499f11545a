//! Parses a composition, and finds the errors that need no schema.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{ClaimStatus, CompositionSpec, LookupSpec, ResourceSpec, TypeRef};
use serde_json::Value;

use super::{
    Lookup, Program, Template,
    names::{self, Rule},
    order, secrets,
};
use crate::{
    Diagnostic, FieldPath,
    diagnostic::choose_from,
    functions::Form,
    limits,
    syntax::{Expr, ExprKind, Field, Parser, Root, Site},
};

impl Program {
    /// Compiles as much as can be, so that the checker can go on past errors. Only an oversized spec gives nothing.
    pub(crate) fn compile_leniently(spec: &CompositionSpec) -> (Option<Self>, Vec<Diagnostic>) {
        let root = FieldPath::spec();
        if let Some(message) = oversize(spec) {
            return (None, vec![Diagnostic::error(root, message).with_help("split it into nested claims")]);
        }
        let mut parser = Parser::new(spec);
        let lookups =
            spec.lookups.iter().map(|(name, it)| lookup(&mut parser, name, it, root.key("lookups").key(name)));
        let lookups = lookups.collect();
        let resources = spec.resources.iter().enumerate();
        let resources = resources.map(|(at, it)| template(&mut parser, at, it, root.key("resources").index(at)));
        let mut program = Self {
            spec: spec.clone(),
            values: spec.values.clone().into(),
            lookups,
            resources: resources.collect(),
            connection_details: Some(&spec.connection_details)
                .filter(|details| !details.is_empty())
                .map(|details| parser.map(details, root.key("connectionDetails"))),
            status: parser.map(&spec.status, root.key("status")),
            order: Vec::new(),
            connections_read: BTreeSet::new(),
            resources_read: BTreeSet::new(),
            resources_described: BTreeSet::new(),
            uses_seed: false,
        };
        let seeded = program.expressions().any(uses_seed);
        let mut connections_read = BTreeSet::new();
        for expr in program.expressions() {
            expr.walk(&mut |expr| {
                if let ExprKind::Reference(Root::Connection(resource), _) = expr.kind {
                    connections_read.insert(spec.resources[resource].name.clone());
                } else if let Some(arguments) = expr.arguments_of(Form::ChildName) {
                    parser.diagnostics.extend(check_child_name(&program, expr, arguments));
                }
            });
        }
        connections_read.extend(spec.pipeline.iter().flat_map(|step| step.connections.clone()));
        (program.connections_read, program.uses_seed) = (connections_read, seeded);
        program.resources_read = resources_in(spec, program.expressions());
        program.resources_described = resources_in(spec, program.connection_details.iter());

        let mut errors = parser.diagnostics;
        check_resource_names(&program, &mut errors);
        check_outputs(&program, &root, &mut errors);
        errors.extend(spec.rollout.iter().flat_map(super::waves::check));
        order::arrange(&mut program, &mut errors);
        secrets::check(&program, &mut errors);
        errors.sort_by(|a, b| a.path.cmp(&b.path));
        (Some(program), errors)
    }
}

fn oversize(spec: &CompositionSpec) -> Option<String> {
    if spec.resources.len().max(spec.lookups.len()) > limits::ITEMS {
        return Some(format!("a composition is limited to {0} resources and {0} lookups", limits::ITEMS));
    }
    let bytes = serde_json::to_vec(spec).map_or(0, |json| json.len());
    (bytes > limits::COMPOSITION_BYTES)
        .then(|| format!("a composition is limited to {} bytes", limits::COMPOSITION_BYTES))
}

/// The names of the resources that `exprs` read, or whose connections they read.
fn resources_in<'a>(spec: &CompositionSpec, exprs: impl Iterator<Item = &'a Expr>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for expr in exprs {
        expr.walk(&mut |expr| {
            if let ExprKind::Reference(Root::Resource(at) | Root::Connection(at), _) = expr.kind {
                names.insert(spec.resources[at].name.clone());
            }
        });
    }
    names
}

fn uses_seed(expr: &Expr) -> bool {
    let forms = [Form::GenerateSecret, Form::GenerateCertificate, Form::Fingerprint];
    expr.any(|expr| forms.iter().any(|form| expr.arguments_of(*form).is_some()))
}

/// Parses a name, and judges it now if it is literal.
fn name(parser: &mut Parser, rule: &Rule, text: &str, path: FieldPath) -> Expr {
    let expr = parser.string(text, Site::value(path.clone()));
    parser.diagnostics.extend(expr.as_str().and_then(|literal| rule.violation(literal, &Site::value(path))));
    expr
}

fn literal_type(parser: &mut Parser, fields: [Option<&str>; 2], path: &FieldPath) -> TypeRef {
    let mut field = |name: &str, value: Option<&str>| {
        let (path, message, help) = match value.unwrap_or_default() {
            "" => (path.clone(), format!("`{name}` is missing"), format!("add `{name}`, as a string")),
            value if value.contains("{{") => {
                let help = "write one resource for each kind, and choose between them with `when`";
                (path.key(name), format!("`{name}` must be literal"), help.to_owned())
            }
            value => return value.to_owned(),
        };
        parser.reject(&Site::value(path), message, help);
        String::new()
    };
    TypeRef::new(field("apiVersion", fields[0]), field("kind", fields[1]))
}

fn lookup(parser: &mut Parser, lookup_name: &str, spec: &LookupSpec, path: FieldPath) -> Lookup {
    parser.diagnostics.extend(names::IDENTIFIER.violation(lookup_name, &Site::key(path.clone())));
    if spec.name.is_some() == spec.selector.is_some() {
        let help = "give `name` for one object, or `selector.matchLabels` for a list";
        parser.reject(&Site::value(path.clone()), "a lookup needs exactly one of `name` and `selector`", help);
    }
    let mut labels = Vec::new();
    for (key, value) in spec.selector.iter().flat_map(|selector| &selector.match_labels) {
        let path = path.key("selector").key("matchLabels").key(key);
        parser.diagnostics.extend(names::LABEL_KEY.violation(key, &Site::key(path.clone())));
        labels.push((key.clone(), name(parser, &names::LABEL_VALUE, value, path)));
    }
    Lookup {
        name: lookup_name.to_owned(),
        type_ref: literal_type(parser, [Some(&spec.api_version), Some(&spec.kind)], &path),
        object_name: spec.name.as_ref().map(|text| name(parser, &names::OBJECT, text, path.key("name"))),
        labels,
        namespace: spec.namespace.as_ref().map(|text| name(parser, &names::NAMESPACE, text, path.key("namespace"))),
        optional: spec.optional,
        path,
    }
}

fn template(parser: &mut Parser, position: usize, spec: &ResourceSpec, path: FieldPath) -> Template {
    let template_path = path.key("template");
    let type_fields = ["apiVersion", "kind"].map(|field| spec.template.get(field).and_then(Value::as_str));
    let type_ref = literal_type(parser, type_fields, &template_path);
    for (form, field) in [("$if", "when"), ("$each", "forEach")] {
        if spec.template.contains_key(form) {
            let error = Diagnostic::error(template_path.key(form), format!("`{form}` cannot govern a whole resource"));
            parser.diagnostics.push(error.at_key().with_help(format!("use `{field}`, beside `template`")));
        }
    }
    if spec.key.is_some() && spec.for_each.is_none() {
        parser.reject(&Site::value(path.key("key")), "`key` has no `forEach`", "add `forEach`, or remove `key`");
    }
    let for_each = spec.for_each.as_ref().map(|value| {
        let over = parser.tree(value, path.key("forEach"));
        parser.collection(over)
    });
    let condition = |parser: &mut Parser, value: &Option<Value>, field: &str| {
        let condition = parser.tree(value.as_ref()?, path.key(field));
        Some(parser.conditions(condition))
    };
    let when_per_item = for_each.is_some() && spec.when.as_ref().is_some_and(|when| parser.reads_loop(when, &[]));
    let when = |parser: &mut Parser| condition(parser, &spec.when, "when");
    let when = if when_per_item { parser.in_loop(&[], when) } else { when(parser) };
    let parts = |parser: &mut Parser| {
        let key = spec.key.as_ref().map(|text| parser.string(text, Site::value(path.key("key"))));
        let body = parser.map(&spec.template, template_path);
        parser.own = Some(position);
        let ready_when = condition(parser, &spec.ready_when, "readyWhen");
        parser.own = None;
        (key, body, ready_when)
    };
    let (key, body, ready_when) = if for_each.is_some() { parser.in_loop(&[], parts) } else { parts(parser) };
    if let Some(key) = key.as_ref().filter(|key| key.as_str().is_some() && for_each.is_some()) {
        parser.reject(&key.site, "this key is the same for every item", r#"derive it from the item: "{{item.name}}""#);
    }
    Template {
        name: spec.name.clone(),
        type_ref,
        when_per_item,
        literal_namespace: matches!(body.field(&["metadata", "namespace"]), Field::Set(it) if it.as_str().is_some()),
        uses_seed: uses_seed(&body),
        stateful: spec.stateful,
        depends_on: BTreeSet::new(),
        path,
        body,
        when,
        for_each,
        key,
        ready_when,
    }
}

fn check_child_name(program: &Program, call: &Expr, arguments: &[Expr]) -> Option<Diagnostic> {
    let names = program.resources.iter().map(|resource| resource.name.as_str());
    let Some(name) = arguments[0].as_str() else {
        let error = arguments[0].site.error("`childName` needs a resource's name in quotes");
        return (!matches!(arguments[0].kind, ExprKind::Invalid)).then(|| error.with_help(choose_from("", names)));
    };
    let Some(resource) = program.resources.iter().find(|resource| resource.name == name) else {
        let error = arguments[0].site.error(format!("there is no resource `{name}`"));
        return Some(error.with_help(choose_from(name, names)));
    };
    let (message, help) = match (&resource.for_each, arguments.len()) {
        _ if matches!(resource.body.field(&["metadata", "name"]), Field::Set(_)) => (
            format!("`{name}` has no derived name, since its template gives one"),
            format!("repeat that name here, or refer to `resources.{name}.metadata.name`"),
        ),
        (Some(_), 1) => (format!("`{name}` has a child for each key"), format!("write `childName '{name}' KEY`")),
        (None, 2) => (format!("`{name}` has no `forEach`"), "remove the key".to_owned()),
        _ => return None,
    };
    Some(call.site.error(message).with_help(help))
}

fn check_resource_names(program: &Program, errors: &mut Vec<Diagnostic>) {
    let resources = || program.resources.iter().zip(&program.spec.resources);
    let present = resources().map(|(template, spec)| (&spec.name, template.path.key("name")));
    let previous = resources().flat_map(|(template, spec)| {
        spec.previous_names.iter().enumerate().map(|(at, name)| (name, template.path.key("previousNames").index(at)))
    });
    let mut taken = BTreeMap::new();
    for (name, path) in present.chain(previous) {
        errors.extend(names::IDENTIFIER.violation(name, &Site::value(path.clone())));
        if let Some(first) = taken.insert(name, path.clone()) {
            let error = Diagnostic::error(path, format!("the name `{name}` is already used at {first}"));
            errors.push(error.with_help("give each resource names of its own, previous ones included"));
        }
    }
}

fn check_outputs(program: &Program, root: &FieldPath, errors: &mut Vec<Diagnostic>) {
    let spec = &program.spec;
    for key in spec.status.keys() {
        let site = Site::key(root.key("status").key(key));
        if ClaimStatus::FIELDS.contains(&key.as_str()) {
            errors.push(site.error(format!("`status.{key}` is written by Corbel")).with_help("choose another name"));
        } else if key.starts_with('$') || key.contains("{{") {
            errors.push(site.error("the fields of `status` must be literal").with_help("move this under a field"));
        }
    }
    for key in spec.connection_details.keys().filter(|key| !key.starts_with('$') && !key.contains("{{")) {
        errors.extend(names::SECRET_KEY.violation(key, &Site::key(root.key("connectionDetails").key(key))));
    }
}
