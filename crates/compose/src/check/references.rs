//! The types of references, and the ways in which they can be absent.

use std::borrow::Cow;

use corbel_api::TypeRef;
use serde_json::Value;

use super::{
    Checker,
    guards::Guess,
    types::{Case, Shape, Type, is_open},
};
use crate::{
    Diagnostic,
    diagnostic::choose_from,
    kinds::Kinds,
    program::Template,
    schema::{JUNCTORS, RULES, items, strings, unknown_field_help},
    syntax::{Expr, ExprKind, Field, Root, Variable},
};

const HANDLE_ABSENCE: &str = "give a fallback with `default`, leave it out with `optional`, or ask `present` first";

impl<'a> Checker<'a> {
    pub(super) fn reference(&mut self, expr: &'a Expr, root: Root, fields: &[String]) -> Type<'a> {
        let mut value = self.root(expr, root, fields);
        for (depth, name) in fields.iter().enumerate() {
            let parent = self.narrowed(value, root, &fields[..depth]);
            let is_optional;
            (value, is_optional) = self.step(expr, &parent, name);
            if is_optional
                && value.absent.is_empty()
                && self.allows(root, &fields[..=depth], &Guess::Absent)
                && !self.is_left_to_a_rule(&parent, root, &fields[..=depth])
            {
                value.absent.push(optional_field(expr, name, root == Root::Claim && fields[0] == "spec"));
            }
        }
        let mut value = self.narrowed(value, root, fields);
        value.cases.iter_mut().for_each(|case| case.origin = expr);
        value
    }

    /// The type of an expression, whatever the conditions around it say.
    pub(super) fn declared_type(&mut self, expr: &'a Expr) -> Type<'a> {
        let guards = std::mem::take(&mut self.guards);
        let declared = self.infer(expr);
        self.guards = guards;
        declared
    }

    /// The type of a field, and whether the field can be missing. It is an error if it always is.
    pub(super) fn step(&mut self, expr: &'a Expr, parent: &Type<'a>, name: &str) -> (Type<'a>, bool) {
        let fields: Vec<_> = parent.cases.iter().filter_map(|case| case.field(name)).collect();
        if let (Some(case), true) = (parent.cases.first(), fields.is_empty()) {
            let (message, help) = no_such_field(case, name);
            self.reject(expr, message, help);
            return (Type::of(Kinds::ANY, expr), false);
        }
        let is_optional = fields.len() < parent.cases.len() || fields.iter().any(|field| field.optional);
        let value: Type = fields.into_iter().map(|field| field.value).collect();
        let foreign = parent.foreign || value.foreign;
        (Type { absent: parent.absent.clone(), omitted: None, foreign, ..value }, is_optional && !foreign)
    }

    /// Drops the known values that the guards rule out.
    fn narrowed(&self, mut value: Type<'a>, root: Root, fields: &[String]) -> Type<'a> {
        let allows = |known: &Value| self.allows(root, fields, &Guess::Value(Cow::Borrowed(known)));
        // A branch that `values` switches off is still checked.
        if root == Root::Values || self.guards.is_empty() {
            return value;
        }
        let narrow = |case: Case<'a>| match &case.shape {
            Shape::Known(known) if !allows(known) => Vec::new(),
            Shape::Declared(schema) if case.constants().is_some() => {
                let left = items(&schema["enum"]).iter().filter(|known| allows(known));
                left.map(|known| Case { shape: Shape::Known(Cow::Borrowed(known)), ..case }).collect()
            }
            _ => vec![case],
        };
        value.cases = value.cases.into_iter().flat_map(narrow).collect();
        value
    }

    /// Whether the schema ties a field's presence to its neighbours, and a guard has asked about one of those.
    fn is_left_to_a_rule(&self, parent: &Type, root: Root, fields: &[String]) -> bool {
        let Some((name, prefix)) = fields.split_last() else { return false };
        let has_rule = |case: &Case| {
            let Shape::Declared(schema) = case.shape else { return false };
            let mut rules = items(&schema[RULES]).iter().filter_map(|rule| rule["rule"].as_str());
            let mut alternatives = JUNCTORS.iter().flat_map(|junctor| items(&schema[junctor]));
            rules.any(|rule| rule.contains(&format!("has(self.{name})")))
                || alternatives.any(|alternative| strings(&alternative["required"]).any(|field| field == name))
        };
        let reads_neighbour = |expr: &Expr| {
            matches!(&expr.kind, ExprKind::Reference(other, path)
                if *other == root && path.strip_prefix(prefix).and_then(<[_]>::first).is_some_and(|it| it != name))
        };
        parent.cases.iter().any(has_rule) && self.guards.iter().any(|(guard, _)| guard.any(reads_neighbour))
    }

    fn root(&mut self, expr: &'a Expr, root: Root, fields: &[String]) -> Type<'a> {
        let program = self.program;
        match root {
            Root::Claim => Type::new(Shape::Declared(&self.schemas.claim), expr),
            Root::Values => Type::new(Shape::Known(Cow::Borrowed(&program.values)), expr),
            Root::Lookup(at) => self.lookup_root(expr, at),
            Root::Own(at) => self.object(expr, &program.resources[at].type_ref),
            Root::Resource(at) => {
                let child = self.object(expr, &program.resources[at].type_ref);
                self.children(expr, at, child, fields)
            }
            Root::Connection(at) => {
                self.check_connection(expr, &program.resources[at], fields);
                let secret = Type { foreign: true, ..Type::map_of(Type::of(Kinds::STRING, expr), expr) };
                self.children(expr, at, secret, fields)
            }
            Root::Loop(depth, variable) => match (self.loops.get(depth), variable) {
                (Some(turn), Variable::Item) => turn.item.clone(),
                (Some(turn), Variable::Index) => turn.index.clone(),
                (Some(_), Variable::First | Variable::Last) => Type::of(Kinds::BOOLEAN, expr),
                (None, _) => Type::of(Kinds::ANY, expr),
            },
        }
    }

    fn object(&self, expr: &'a Expr, kind: &TypeRef) -> Type<'a> {
        Type { foreign: true, ..Type::new(Shape::Declared(self.schemas.of(kind)), expr) }
    }

    fn lookup_root(&mut self, expr: &'a Expr, at: usize) -> Type<'a> {
        let lookup = &self.program.lookups[at];
        let object = self.object(expr, &lookup.type_ref);
        let mut found = if lookup.object_name.is_some() { object } else { Type::list_of(object, expr) };
        if !self.allows(Root::Lookup(at), &[], &Guess::Absent) {
            return found;
        }
        if lookup.optional {
            let message = format!("{} can be absent, since the lookup `{}` is optional", expr.quoted(), lookup.name);
            found.absent.push(expr.site.error(message).with_help(HANDLE_ABSENCE));
        } else if !std::mem::replace(&mut self.is_in_lookup, true) {
            let loops = std::mem::take(&mut self.loops);
            found.absent = lookup.inputs().flat_map(|input| self.infer(input).absent).collect();
            (self.loops, self.is_in_lookup) = (loops, false);
        }
        found
    }

    /// What `resources.NAME` or `connections.NAME` is, given what one child's is.
    fn children(&mut self, expr: &'a Expr, at: usize, child: Type<'a>, fields: &[String]) -> Type<'a> {
        let template = &self.program.resources[at];
        let name = &template.name;
        let mut value = if template.for_each.is_some() { Type::map_of(child, expr) } else { child };
        if template.for_each.is_some()
            && fields.first().is_some_and(|it| ["metadata", "spec", "status"].contains(&&**it))
        {
            let help = format!("write `resources.{name}.KEY.…` for one, or `pluck resources.{name} 'PATH'` for all");
            self.reject(expr, format!("`{name}` has a child for each key"), help);
            return Type::of(Kinds::ANY, expr);
        }
        if let Some(when) = template.when.as_ref().filter(|_| !template.when_per_item)
            && [Root::Resource(at), Root::Connection(at)].iter().all(|root| self.allows(*root, &[], &Guess::Absent))
            && !self.implies(when)
        {
            let error = expr.site.error(format!("{} is absent when `{name}` is left out", expr.quoted()));
            let error = error.with_help(format!("repeat the `when` of `{name}` here, or use `default` or `optional`"));
            // Some other condition may imply it in a way that is not understood here.
            value.absent.push(if self.guards.is_empty() { error } else { error.into_warning() });
        }
        value
    }

    fn check_connection(&mut self, expr: &'a Expr, template: &Template, fields: &[String]) {
        let (name, schema) = (&template.name, self.schemas.of(&template.type_ref));
        if !template.is_secret() {
            let spec = schema["properties"].get("spec").unwrap_or(schema);
            if !is_open(spec) && spec["properties"].get("writeConnectionSecretToRef").is_none() {
                let message = format!("`{name}` is a {}, which has no connection Secret", template.type_ref.kind);
                self.reject(expr, message, format!("read its own fields, as `resources.{name}.…`"));
            }
        } else if let Some(key) = fields.get(usize::from(template.for_each.is_some()))
            && let Some(keys) = secret_keys(template).filter(|keys| !keys.is_empty() && !keys.contains(&key.as_str()))
        {
            let warning = expr.site.error(format!("the Secret `{name}` is given no key `{key}`")).into_warning();
            self.found.push(warning.with_help(choose_from(key, keys)));
        }
    }
}

/// The keys that a Secret's template writes, if they are all literal.
fn secret_keys(template: &Template) -> Option<Vec<&str>> {
    let mut keys = Vec::new();
    for part in ["data", "stringData"] {
        match template.body.field(&[part]) {
            Field::Unset => {}
            Field::Set(Expr { kind: ExprKind::Map(entries), .. }) if matches!(template.body.kind, ExprKind::Map(_)) => {
                keys.extend(entries.iter().map(|(key, _)| key.as_str()));
            }
            _ => return None,
        }
    }
    keys.into_iter().collect()
}

pub(super) fn optional_field(expr: &Expr, name: &str, is_declared: bool) -> Diagnostic {
    let error = expr.site.error(format!("{} can be absent, since `{name}` is optional", expr.quoted()));
    if is_declared {
        return error
            .with_help(format!("{HANDLE_ABSENCE}; or make `{name}` required or give it a default in the definition"));
    }
    error.with_help(HANDLE_ABSENCE)
}

/// A message and its help.
fn no_such_field(case: &Case, name: &str) -> (String, String) {
    let help = match (&case.shape, case.record()) {
        (Shape::Declared(schema), Some(_)) if name == "namespace" && schema["properties"]["uid"].is_object() => {
            "a cluster-scoped claim has no namespace".to_owned()
        }
        (Shape::Declared(schema), Some(_)) => unknown_field_help(schema, name),
        (_, Some(record)) => choose_from(name, record.fields.keys().map(String::as_str)),
        _ => {
            let help = match case.kinds() {
                _ if ["length", "size", "count"].contains(&name) => "use `len`".to_owned(),
                Kinds::LIST => format!("pick an item, as in `.[0].{name}`, or use `pluck` or a loop"),
                _ => format!("remove `.{name}`"),
            };
            return (format!("{} has no field `{name}`", case.kinds()), help);
        }
    };
    (format!("unknown field `{name}`"), help)
}
