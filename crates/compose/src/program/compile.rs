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
        let root = FieldPath::root().key("spec");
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
            first_names: (spec.resources.iter())
                .filter_map(|resource| Some((resource.name.clone(), resource.previous_names.first()?.clone())))
                .collect(),
            uses_seed: false,
        };
        let seeded = program.expressions().any(uses_seed);
        let mut connections_read = BTreeSet::new();
        for expr in program.expressions() {
            expr.walk(&mut |expr| {
                if let ExprKind::Reference(Root::Connection(resource), _) = expr.kind {
                    connections_read.insert(spec.resources[resource].name.clone());
                } else if let Some(arguments) = expr.arguments_of(Form::ChildName) {
                    check_child_name(&mut parser, &program, expr, arguments);
                }
            });
        }
        connections_read.extend(spec.pipeline.iter().flat_map(|step| step.connections.clone()));
        (program.connections_read, program.uses_seed) = (connections_read, seeded);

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

fn uses_seed(expr: &Expr) -> bool {
    expr.any(|expr| expr.arguments_of(Form::GenerateSecret).is_some())
}

fn illegal(rule: &Rule, text: &str, path: FieldPath) -> Option<Diagnostic> {
    let error = || Diagnostic::error(path, format!("{text:?} is not a legal {}", rule.noun));
    (!(rule.allows)(text)).then(|| error().with_help(format!("use {}", rule.description)))
}

/// Parses a name, and judges it now if it is literal.
fn name(parser: &mut Parser, rule: &Rule, text: &str, path: FieldPath) -> Expr {
    let expr = parser.string(text, Site::value(path.clone()));
    parser.diagnostics.extend(expr.as_str().and_then(|literal| illegal(rule, literal, path)));
    expr
}

fn literal_type(parser: &mut Parser, fields: [Option<&str>; 2], path: &FieldPath) -> TypeRef {
    let mut field = |name: &str, value: Option<&str>| match value {
        Some(value) if !value.is_empty() && !value.contains("{{") => value.to_owned(),
        Some(value) if !value.is_empty() => {
            let help = "write one resource for each kind, and choose between them with `when`";
            parser.reject(&Site::value(path.key(name)), format!("`{name}` must be literal"), help);
            String::new()
        }
        _ => {
            parser.reject(
                &Site::value(path.clone()),
                format!("`{name}` is missing"),
                format!("add `{name}`, as a string"),
            );
            String::new()
        }
    };
    TypeRef::new(field("apiVersion", fields[0]), field("kind", fields[1]))
}

fn lookup(parser: &mut Parser, lookup_name: &str, spec: &LookupSpec, path: FieldPath) -> Lookup {
    parser.diagnostics.extend(illegal(&names::IDENTIFIER, lookup_name, path.clone()).map(Diagnostic::at_key));
    if spec.name.is_some() == spec.selector.is_some() {
        let help = "give `name` for one object, or `selector.matchLabels` for a list";
        parser.reject(&Site::value(path.clone()), "a lookup needs exactly one of `name` and `selector`", help);
    }
    let mut labels = Vec::new();
    for (key, value) in spec.selector.iter().flat_map(|selector| &selector.match_labels) {
        let path = path.key("selector").key("matchLabels").key(key);
        parser.diagnostics.extend(illegal(&names::LABEL_KEY, key, path.clone()).map(Diagnostic::at_key));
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

fn check_child_name(parser: &mut Parser, program: &Program, call: &Expr, arguments: &[Expr]) {
    let names = || program.resources.iter().map(|resource| resource.name.as_str());
    let Some(name) = arguments[0].as_str() else {
        if !matches!(arguments[0].kind, ExprKind::Invalid) {
            parser.reject(
                &arguments[0].site,
                "`childName` needs a resource's name in quotes",
                choose_from("", names()),
            );
        }
        return;
    };
    let Some(resource) = program.resources.iter().find(|resource| resource.name == name) else {
        parser.reject(&arguments[0].site, format!("there is no resource `{name}`"), choose_from(name, names()));
        return;
    };
    if matches!(resource.body.field(&["metadata", "name"]), Field::Set(_)) {
        let help = format!("repeat that name here, or refer to `resources.{name}.metadata.name`");
        parser.reject(&call.site, format!("`{name}` has no derived name, since its template gives one"), help);
    } else if resource.for_each.is_some() && arguments.len() == 1 {
        parser.reject(
            &call.site,
            format!("`{name}` has a child for each key"),
            format!("write `childName '{name}' KEY`"),
        );
    } else if resource.for_each.is_none() && arguments.len() == 2 {
        parser.reject(&call.site, format!("`{name}` has no `forEach`"), "remove the key");
    }
}

fn check_resource_names(program: &Program, errors: &mut Vec<Diagnostic>) {
    let resources = || program.resources.iter().zip(&program.spec.resources);
    let present = resources().map(|(template, spec)| (&spec.name, template.path.key("name")));
    let previous = resources().flat_map(|(template, spec)| {
        spec.previous_names.iter().enumerate().map(|(at, name)| (name, template.path.key("previousNames").index(at)))
    });
    let mut taken = BTreeMap::new();
    for (name, path) in present.chain(previous) {
        errors.extend(illegal(&names::IDENTIFIER, name, path.clone()));
        if let Some(first) = taken.insert(name, path.clone()) {
            let error = Diagnostic::error(path, format!("the name `{name}` is already used at {first}"));
            errors.push(error.with_help("give each resource names of its own, previous ones included"));
        }
    }
}

fn check_outputs(program: &Program, root: &FieldPath, errors: &mut Vec<Diagnostic>) {
    let spec = &program.spec;
    for key in spec.status.keys() {
        let error = |message: String| Diagnostic::error(root.key("status").key(key), message).at_key();
        if ClaimStatus::FIELDS.contains(&key.as_str()) {
            errors.push(error(format!("`status.{key}` is written by Corbel")).with_help("choose another name"));
        } else if key.starts_with('$') || key.contains("{{") {
            errors
                .push(error("the fields of `status` must be literal".to_owned()).with_help("move this under a field"));
        }
    }
    for key in spec.connection_details.keys().filter(|key| !key.starts_with('$') && !key.contains("{{")) {
        errors.extend(illegal(&names::SECRET_KEY, key, root.key("connectionDetails").key(key)).map(Diagnostic::at_key));
    }
}
