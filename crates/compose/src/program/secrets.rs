//! Proves that secret values reach nothing but a Secret's data and the connection details.

use corbel_api::TypeRef;

use super::{Program, Template};
use crate::{
    Diagnostic,
    functions::Form,
    syntax::{Expr, ExprKind, Root, Variable, Yields, split_path},
};

/// What a Secret shows without giving anything away. Its annotations may hold a copy of its data.
const PUBLIC_METADATA: [&str; 6] = ["name", "namespace", "uid", "labels", "resourceVersion", "creationTimestamp"];

/// The secret part of a value.
#[derive(Clone, Copy)]
struct Taint<'a> {
    /// The expression that brought it in.
    source: &'a Expr,
    /// How many levels of maps and lists lie above it. Their keys and lengths are not secret.
    depth: usize,
    /// Whether it is a whole Secret object, rather than a secret value.
    object: bool,
}

impl Taint<'_> {
    fn mixed(self) -> Self {
        Self { depth: 0, object: false, ..self }
    }

    fn has_public_shape(self) -> bool {
        self.depth > 0 || self.object
    }

    fn item(self) -> Self {
        if self.depth > 0 { Self { depth: self.depth - 1, ..self } } else { self.mixed() }
    }

    fn at(self, fields: &[String]) -> Option<Self> {
        let fields_below = fields.get(self.depth..).unwrap_or_default();
        let taint = Self { depth: self.depth.saturating_sub(fields.len()), ..self };
        match fields_below.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => Some(taint),
            _ if !self.object => Some(taint),
            ["apiVersion" | "kind" | "type" | "immutable", ..] => None,
            ["metadata", field, ..] if PUBLIC_METADATA.contains(&field) => None,
            ["data"] => Some(Self { depth: 1, object: false, ..self }),
            _ => Some(self.mixed()),
        }
    }
}

struct Flow<'a, 'e> {
    program: &'a Program,
    /// The taint of each enclosing loop's collection.
    loops: Vec<Option<Taint<'a>>>,
    errors: &'e mut Vec<Diagnostic>,
}

pub(super) fn check(program: &Program, errors: &mut Vec<Diagnostic>) {
    let mut flow = Flow { program, loops: Vec::new(), errors };
    for expr in program.lookups.iter().flat_map(|lookup| lookup.inputs()) {
        flow.public(expr, "a lookup");
    }
    for resource in &program.resources {
        flow.resource(resource);
    }
    if let Some(details) = &program.connection_details {
        flow.taint(details);
    }
    flow.public(&program.status, "the claim's status");
}

impl<'a> Flow<'a, '_> {
    fn resource(&mut self, resource: &'a Template) {
        if !resource.when_per_item {
            self.public_condition(resource.when.as_ref(), "`when`");
        }
        if let Some(over) = &resource.for_each {
            let taint = self.taint(over);
            self.report(taint.filter(|taint| taint.depth == 0), "`forEach`");
            self.loops.push(taint.filter(|taint| taint.depth > 0));
        }
        if resource.when_per_item {
            self.public_condition(resource.when.as_ref(), "`when`");
        }
        self.public_condition(resource.ready_when.as_ref(), "`readyWhen`");
        if let Some(key) = &resource.key {
            self.public(key, "`key`");
        }
        if resource.is_secret() {
            self.secret(&resource.body);
        } else {
            self.public(&resource.body, &format!("a resource of kind {}", resource.type_ref.kind));
        }
        self.loops.clear();
    }

    fn secret(&mut self, body: &'a Expr) {
        const PLACE: &str = "a Secret, outside `data` and `stringData`";
        match &body.kind {
            ExprKind::Map(entries) => {
                for (key, value) in entries {
                    self.public(key, "a key");
                    match key.as_str() {
                        Some("data" | "stringData") => drop(self.taint(value)),
                        _ => self.public(value, PLACE),
                    }
                }
            }
            ExprKind::If { condition, then, otherwise } => {
                self.public_condition(Some(condition), PLACE);
                [then].into_iter().chain(otherwise).for_each(|arm| self.secret(arm));
            }
            _ => match body.arguments_of(Form::Merge) {
                Some(layers) => layers.iter().for_each(|layer| self.secret(layer)),
                None => self.public(body, PLACE),
            },
        }
    }

    /// Reports each secret within `expr`.
    fn public(&mut self, expr: &'a Expr, place: &str) {
        if matches!(expr.kind, ExprKind::Map(_) | ExprKind::List(_)) || expr.arguments_of(Form::Merge).is_some() {
            return expr.children().into_iter().for_each(|child| self.public(child, place));
        }
        let taint = self.taint(expr);
        self.report(taint, place);
    }

    fn public_condition(&mut self, condition: Option<&'a Expr>, place: &str) {
        let taint = condition.and_then(|condition| self.condition(condition));
        self.report(taint, place);
    }

    fn report(&mut self, taint: Option<Taint>, place: &str) {
        let Some(Taint { source, .. }) = taint else { return };
        let error = source.site.error(format!("{} is secret, and would reach {place}", source.quoted()));
        let help = "secret values may go only into a Secret's `data` or `stringData` and into `connectionDetails`; \
                    refer to that Secret by name";
        self.errors.push(error.with_help(help));
    }

    /// Whether a Secret exists, and which keys it has, is not secret.
    fn condition(&mut self, expr: &'a Expr) -> Option<Taint<'a>> {
        self.taint(expr).filter(|taint| !taint.has_public_shape())
    }

    fn any(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Option<Taint<'a>> {
        exprs.into_iter().fold(None, |found, expr| found.or(self.taint(expr))).map(Taint::mixed)
    }

    fn taint(&mut self, expr: &'a Expr) -> Option<Taint<'a>> {
        match &expr.kind {
            ExprKind::Invalid | ExprKind::Literal(_) => None,
            ExprKind::Reference(root, fields) => self.root(expr, *root)?.at(fields),
            ExprKind::Text(parts) | ExprKind::List(parts) => self.any(parts),
            ExprKind::Map(entries) => {
                entries.iter().for_each(|(key, _)| self.public(key, "a key"));
                self.any(entries.iter().map(|(_, value)| value))
            }
            ExprKind::If { condition, then, otherwise } => {
                self.condition(condition).or(self.any([&**then].into_iter().chain(otherwise.as_deref())))
            }
            ExprKind::Each(each) => {
                let over = self.taint(&each.over);
                self.loops.push(over);
                if let Yields::Map(key) = &each.yields {
                    self.public(key, "a key");
                }
                let body = self.any([&each.body]);
                self.loops.pop();
                body.or(over.filter(|taint| !taint.has_public_shape()))
            }
            ExprKind::Call(function, arguments) => self.call(expr, function.name, function.form(), arguments),
        }
    }

    fn root(&self, source: &'a Expr, root: Root) -> Option<Taint<'a>> {
        let taint = |depth: usize, object: bool| Taint { source, depth, object };
        let keyed = |resource: usize| usize::from(self.program.resources[resource].for_each.is_some());
        match root {
            Root::Claim | Root::Values => None,
            Root::Connection(at) => Some(taint(keyed(at) + 1, false)),
            Root::Resource(at) => self.program.resources[at].is_secret().then(|| taint(keyed(at), true)),
            Root::Own(at) => self.program.resources[at].is_secret().then(|| taint(0, true)),
            Root::Lookup(at) => {
                let lookup = &self.program.lookups[at];
                (lookup.type_ref == TypeRef::secret()).then(|| taint(usize::from(lookup.object_name.is_none()), true))
            }
            Root::Loop(depth, variable) => {
                let over = Taint { source, ..self.loops.get(depth).copied().flatten()? };
                if variable == Variable::Item {
                    Some(over.item())
                } else {
                    Some(over).filter(|it| !it.has_public_shape())
                }
            }
        }
    }

    fn call(&mut self, call: &'a Expr, name: &str, form: Option<Form>, arguments: &'a [Expr]) -> Option<Taint<'a>> {
        match form {
            Some(Form::GenerateSecret | Form::GenerateCertificate) => {
                self.any(arguments).or(Some(Taint { source: call, depth: 0, object: false }))
            }
            Some(Form::Fingerprint) => self.any(arguments).and(None),
            Some(Form::Fail | Form::Require) => {
                let (condition, message) = arguments.split_at(usize::from(form == Some(Form::Require)));
                message.iter().for_each(|part| self.public(part, "a message"));
                condition.first().and_then(|condition| self.condition(condition))
            }
            Some(Form::And | Form::Or | Form::Not | Form::Present) => {
                arguments.iter().fold(None, |found, argument| found.or(self.condition(argument)))
            }
            Some(Form::Optional) => self.taint(&arguments[0]),
            Some(Form::Default) => {
                let (first, rest) = (self.taint(&arguments[0]), self.any(&arguments[1..]));
                rest.or(first)
            }
            Some(Form::Lookup) => {
                let (table, keys) = (self.taint(&arguments[0]), self.any(&arguments[1..]));
                keys.or(table.map(|table| arguments[1..].iter().fold(table, |taint, _| taint.item())))
            }
            Some(Form::Get) if let Some(path) = arguments[1].as_str() => {
                self.taint(&arguments[0])?.at(&split_path(path))
            }
            Some(Form::Pluck) if let Some(path) = arguments[1].as_str() => {
                self.taint(&arguments[0])?.item().at(&split_path(path)).map(Taint::mixed)
            }
            None if ["len", "keys"].contains(&name) => self.condition(&arguments[0]),
            None if ["first", "last"].contains(&name) => self.taint(&arguments[0]).map(Taint::item),
            _ => self.any(arguments),
        }
    }
}
