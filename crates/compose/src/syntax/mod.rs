//! The one tree that YAML forms and Handlebars strings are both parsed into.

mod reference;
mod source;
mod text;
mod tree;

use std::{ops::Range, sync::Arc};

use corbel_api::CompositionSpec;
use serde_json::Value;

pub(crate) use self::reference::split_path;
use crate::{
    Diagnostic, FieldPath,
    functions::{Form, Function},
};

/// A template, or any part of one.
#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) site: Site,
}

#[derive(Clone, Debug)]
pub(crate) enum ExprKind {
    /// Stands for something that did not parse, so that the rest can still be checked.
    Invalid,
    Literal(Value),
    Reference(Root, Vec<String>),
    /// Parts that are written one after the other into a string.
    Text(Vec<Expr>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Each(Box<Each>),
    Call(&'static Function, Vec<Expr>),
}

/// A loop.
#[derive(Clone, Debug)]
pub(crate) struct Each {
    pub(crate) over: Expr,
    pub(crate) body: Expr,
    pub(crate) yields: Yields,
}

/// What a loop makes of its bodies.
#[derive(Clone, Debug)]
pub(crate) enum Yields {
    Text,
    List,
    /// A map with these keys.
    Map(Expr),
}

/// Where a reference starts. Resources and lookups are numbered as the composition lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    Claim,
    Values,
    Lookup(usize),
    Resource(usize),
    Connection(usize),
    /// `self`: the child whose `readyWhen` this is.
    Own(usize),
    /// A variable of one of the enclosing loops, the outermost being 0.
    Loop(usize, Variable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variable {
    Item,
    Index,
    First,
    Last,
}

/// Where an expression is written.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub(crate) path: Arc<FieldPath>,
    in_key: bool,
    /// The string, and the expression's bytes within it.
    excerpt: Option<(Arc<str>, Range<usize>)>,
}

impl Site {
    pub(crate) fn value(path: FieldPath) -> Self {
        Self { path: Arc::new(path), in_key: false, excerpt: None }
    }

    pub(crate) fn key(path: FieldPath) -> Self {
        Self { in_key: true, ..Self::value(path) }
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Diagnostic {
        let span = self.excerpt.as_ref().map(|(_, span)| span.clone());
        Diagnostic { in_key: self.in_key, span, ..Diagnostic::error((*self.path).clone(), message) }
    }

    /// The expression as it is written, unless it is a YAML tree.
    pub(crate) fn text(&self) -> Option<&str> {
        self.excerpt.as_ref().and_then(|(source, span)| source.get(span.clone()))
    }

    fn expr(&self, kind: ExprKind) -> Expr {
        Expr { kind, site: self.clone() }
    }
}

/// What is known of a field of a template without rendering it.
pub(crate) enum Field<'a> {
    Unset,
    Set(&'a Expr),
    Computed,
}

impl Expr {
    pub(crate) fn as_str(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Literal(value) => value.as_str(),
            _ => None,
        }
    }

    /// The expression in a message.
    pub(crate) fn quoted(&self) -> String {
        self.site.text().map_or_else(|| "the value".to_owned(), |text| format!("`{text}`"))
    }

    /// The arguments, if this is a call of that form.
    pub(crate) fn arguments_of(&self, form: Form) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Call(function, arguments) if function.form() == Some(form) => Some(arguments),
            _ => None,
        }
    }

    /// Whether this loop's results become items of the list that it stands in.
    pub(crate) fn is_spliced(&self) -> bool {
        match &self.kind {
            ExprKind::Each(each) => matches!(each.yields, Yields::List),
            ExprKind::If { then, .. } => then.is_spliced(),
            _ => false,
        }
    }

    pub(crate) fn children(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Invalid | ExprKind::Literal(_) | ExprKind::Reference(..) => Vec::new(),
            ExprKind::Text(parts) | ExprKind::List(parts) | ExprKind::Call(_, parts) => parts.iter().collect(),
            ExprKind::Map(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
            ExprKind::If { condition, then, otherwise } => {
                [&**condition, then].into_iter().chain(otherwise.as_deref()).collect()
            }
            ExprKind::Each(each) => match &each.yields {
                Yields::Map(key) => vec![&each.over, key, &each.body],
                Yields::Text | Yields::List => vec![&each.over, &each.body],
            },
        }
    }

    /// Visits this expression and all within it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    pub(crate) fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }

    /// The expression that has the last word on the scalar at `path`.
    pub(crate) fn field(&self, path: &[&str]) -> Field<'_> {
        let Some((name, rest)) = path.split_first() else { return Field::Set(self) };
        if let Some(layers) = self.arguments_of(Form::Merge) {
            let mut fields = layers.iter().rev().map(|layer| layer.field(path));
            return fields.find(|field| !matches!(field, Field::Unset)).unwrap_or(Field::Unset);
        }
        let ExprKind::Map(entries) = &self.kind else { return Field::Computed };
        match entries.iter().find(|(key, _)| key.as_str() == Some(name)) {
            Some((_, value)) => value.field(rest),
            None if entries.iter().all(|(key, _)| key.as_str().is_some()) => Field::Unset,
            None => Field::Computed,
        }
    }
}

/// Parses the templates of one composition, and collects what is wrong with them.
pub(crate) struct Parser<'a> {
    spec: &'a CompositionSpec,
    /// The names of each enclosing loop's item and index.
    loops: Vec<[String; 2]>,
    /// The resource that `self` means, if any.
    pub(crate) own: Option<usize>,
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(spec: &'a CompositionSpec) -> Self {
        Self { spec, loops: Vec::new(), own: None, diagnostics: Vec::new() }
    }

    /// Parses with a loop's variables in scope: `item` and `index`, unless `names` gives others.
    pub(crate) fn in_loop<T>(&mut self, names: &[&str], parse: impl FnOnce(&mut Self) -> T) -> T {
        let name = |position: usize, usual: &str| names.get(position).map_or(usual, |name| name).to_owned();
        // A renamed item leaves an outer loop's `index` in sight, as it does its `item`.
        self.loops.push([name(0, "item"), name(1, if names.is_empty() { "index" } else { "" })]);
        let parsed = parse(self);
        self.loops.pop();
        parsed
    }

    /// Whether a condition that stands beside a loop reads its variables. If not, it is asked once, before the loop.
    pub(crate) fn reads_loop(&mut self, condition: &Value, names: &[&str]) -> bool {
        let (depth, reported) = (self.loops.len(), self.diagnostics.len());
        let parsed = self.in_loop(names, |parser| parser.tree(condition, FieldPath::root()));
        let is_broken = self.diagnostics.drain(reported..).next().is_some();
        is_broken || parsed.any(|expr| matches!(expr.kind, ExprKind::Reference(Root::Loop(at, _), _) if at == depth))
    }

    pub(crate) fn reject(&mut self, site: &Site, message: impl Into<String>, help: impl Into<String>) -> Expr {
        self.diagnostics.push(site.error(message).with_help(help));
        site.expr(ExprKind::Invalid)
    }
}
