//! What the conditions around an expression rule out.
//!
//! A field can be absent, or have some value, unless supposing so would turn one of those conditions the other way.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{
    Checker,
    types::{Case, Shape},
};
use crate::{
    FieldPath,
    eval::{is_truthy, part_at},
    functions::{self, Body, Form, Function, scalar_text},
    kinds::Kinds,
    limits,
    schema::{apply_defaults, violations},
    syntax::{Expr, ExprKind, Root, split_path},
};

/// Known values are copied, and passed to functions, only up to this size.
const FOLDED_BYTES: usize = 16 << 10;

pub(super) type Guard<'a> = (&'a Expr, Fact);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fact {
    True,
    False,
    Present,
    Absent,
}

/// What an expression comes to.
#[derive(Clone)]
pub(super) enum Guess<'v> {
    Unknown,
    Absent,
    /// Present, and taken to be true.
    Something,
    Value(Cow<'v, Value>),
}

/// Evaluation without a claim, supposing what one reference comes to.
#[derive(Clone, Copy)]
struct Trial<'t, 'a> {
    checker: &'t Checker<'a>,
    supposed: Option<(Root, &'t [String], &'t Guess<'t>)>,
    /// Whether a resource is taken to be absent where its `when` is false. One level keeps cycles harmless.
    follows_when: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn assume(&mut self, expr: &'a Expr, fact: Fact) {
        if let ExprKind::Call(function, arguments) = &expr.kind {
            match (function.form(), fact) {
                (Some(Form::And), Fact::True) | (Some(Form::Or), Fact::False) => {
                    return arguments.iter().for_each(|argument| self.assume(argument, fact));
                }
                (Some(Form::Not), Fact::True) => return self.assume(&arguments[0], Fact::False),
                (Some(Form::Not), Fact::False) | (Some(Form::Require), _) => {
                    return self.assume(&arguments[0], Fact::True);
                }
                (Some(Form::Present), Fact::True) | (Some(Form::Optional), Fact::Present) => {
                    return self.assume(&arguments[0], Fact::Present);
                }
                (Some(Form::Present), Fact::False) => return self.assume(&arguments[0], Fact::Absent),
                _ => {}
            }
        }
        self.guards.push((expr, fact));
    }

    /// Whether the guards leave it possible that a reference comes to `guess`.
    pub(super) fn allows(&self, root: Root, fields: &[String], guess: &Guess) -> bool {
        Trial { supposed: Some((root, fields, guess)), ..self.trial() }.is_consistent()
    }

    /// Whether the guards can hold, which they cannot in a branch that `values` switches off.
    pub(super) fn is_reachable(&self) -> bool {
        self.trial().is_consistent()
    }

    /// Whether a guard has asked for this very value.
    pub(super) fn is_guarded(&self, expr: &Expr) -> bool {
        self.trial().is_assumed(expr, Fact::True) || self.trial().is_assumed(expr, Fact::Present)
    }

    /// The value of an expression that is the same for every claim, if it is small.
    pub(super) fn constant(&self, expr: &Expr) -> Option<Value> {
        self.trial().guess(expr).value().filter(|value| self.is_small(&[value])).map(Cow::into_owned)
    }

    /// Whether a condition is true wherever the guards hold.
    pub(super) fn implies(&mut self, condition: &'a Expr) -> bool {
        if self.trial().truth(condition) == Some(true) {
            return true;
        } else if let Some(parts) = condition.arguments_of(Form::And) {
            return parts.iter().all(|part| self.implies(part));
        } else if condition.arguments_of(Form::Or).is_some_and(|parts| parts.iter().any(|part| self.implies(part))) {
            return true;
        }
        let mut read = None;
        condition.walk(&mut |expr| {
            if let ExprKind::Reference(Root::Claim, fields) = &expr.kind {
                read.get_or_insert((expr, fields));
            }
        });
        let Some((reference, fields)) = read else { return false };
        let declared = self.declared_type(reference);
        let mut guesses: Vec<Guess> = match declared.constants() {
            Some(values) => values.into_iter().map(|value| Guess::Value(Cow::Borrowed(value))).collect(),
            None if declared.kinds() == Kinds::BOOLEAN => [true, false].map(Guess::from).into(),
            None => vec![
                Guess::Something,
                declared.cases.iter().find_map(empty_value).map_or(Guess::Something, |it| Some(it).into()),
            ],
        };
        guesses.extend((!declared.absent.is_empty()).then_some(Guess::Absent));
        guesses.iter().all(|guess| {
            let trial = Trial { supposed: Some((Root::Claim, fields, guess)), ..self.trial() };
            trial.truth(condition) == Some(true) || !trial.is_consistent()
        })
    }

    /// Runs a function on known values, if they are of its types and small.
    pub(super) fn run(&self, function: &Function, values: &[&Value]) -> Option<Result<Value, functions::Problem>> {
        let Body::Plain(run) = function.body else { return None };
        let fit = values.iter().enumerate().all(|(at, value)| function.accepts(at).includes(Kinds::of(value)));
        (fit && self.is_small(values)).then(|| run(values))
    }

    fn is_small(&self, values: &[&Value]) -> bool {
        let bytes: usize = values.iter().map(|value| limits::size(value)).sum();
        self.spend(bytes / limits::BYTES_PER_STEP) && bytes <= FOLDED_BYTES
    }

    fn trial(&self) -> Trial<'_, 'a> {
        Trial { checker: self, supposed: None, follows_when: true }
    }
}

impl<'t> Trial<'t, '_> {
    /// Once the check has run out of steps, nothing more is held to be possible, and so nothing more is reported.
    fn is_consistent(self) -> bool {
        self.checker.spend(1)
            && self.checker.guards.iter().all(|(expr, fact)| match fact {
                Fact::True => self.truth(expr) != Some(false),
                Fact::False => self.truth(expr) != Some(true),
                Fact::Present => !matches!(self.guess(expr), Guess::Absent),
                Fact::Absent => matches!(self.guess(expr), Guess::Absent | Guess::Unknown),
            })
    }

    fn is_assumed(self, expr: &Expr, fact: Fact) -> bool {
        let guards = &self.checker.guards;
        self.checker.spend(guards.len() / 8) && guards.iter().any(|guard| guard.1 == fact && is_same(guard.0, expr))
    }

    fn truth(self, expr: &'t Expr) -> Option<bool> {
        match self.guess(expr) {
            Guess::Absent => Some(false),
            Guess::Something => Some(true),
            Guess::Value(value) => Some(is_truthy(&value)),
            Guess::Unknown => self.is_assumed(expr, Fact::False).then_some(false),
        }
    }

    fn guess(self, expr: &'t Expr) -> Guess<'t> {
        let owned =
            |expr: &'t Expr| self.guess(expr).value().filter(|it| self.checker.is_small(&[it])).map(Cow::into_owned);
        let guess = match &expr.kind {
            _ if !self.checker.spend(1) => return Guess::Unknown,
            ExprKind::Literal(value) => Guess::Value(Cow::Borrowed(value)).at::<&str>(&[]),
            ExprKind::Reference(root, fields) => self.reference(*root, fields),
            ExprKind::List(items) => items.iter().map(owned).collect::<Option<Value>>().into(),
            ExprKind::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| Some((key.as_str()?, owned(value)?)));
                entries.collect::<Option<Value>>().into()
            }
            ExprKind::If { condition, then, otherwise } => match self.truth(condition) {
                Some(true) => self.guess(then),
                Some(false) => otherwise.as_deref().map_or(Guess::Absent, |otherwise| self.guess(otherwise)),
                None => Guess::Unknown,
            },
            ExprKind::Call(function, arguments) => self.call(function, arguments),
            ExprKind::Invalid | ExprKind::Text(_) | ExprKind::Each(_) => Guess::Unknown,
        };
        match guess {
            Guess::Unknown if self.is_assumed(expr, Fact::True) => Guess::Something,
            Guess::Unknown if self.is_assumed(expr, Fact::Absent) => Guess::Absent,
            guess => guess,
        }
    }

    fn reference(self, root: Root, fields: &[String]) -> Guess<'t> {
        let program = self.checker.program;
        match root {
            _ if let Some((supposed, prefix, guess)) = self.supposed
                && let Some(rest) = fields.strip_prefix(prefix).filter(|_| supposed == root) =>
            {
                guess.clone().at(rest)
            }
            Root::Values => Guess::Value(Cow::Borrowed(&program.values)).at(fields),
            Root::Resource(at) | Root::Connection(at) if self.follows_when && !program.resources[at].when_per_item => {
                let when = program.resources[at].when.as_ref();
                let is_wanted = when.and_then(|when| Self { follows_when: false, ..self }.truth(when));
                if is_wanted == Some(false) { Guess::Absent } else { Guess::Unknown }
            }
            _ => Guess::Unknown,
        }
    }

    fn call(self, function: &Function, exprs: &'t [Expr]) -> Guess<'t> {
        let text = |expr: &'t Expr| Some(scalar_text(&*self.guess(expr).value()?)?.into_owned());
        match function.form() {
            Some(form @ (Form::And | Form::Or)) => {
                let (decisive, truths) = (form == Form::Or, exprs.iter().map(|expr| self.truth(expr)));
                let truths: Vec<Option<bool>> = truths.collect();
                let decided = truths.contains(&Some(decisive)).then_some(decisive);
                decided.or((!truths.contains(&None)).then_some(!decisive)).into()
            }
            Some(Form::Not) => self.truth(&exprs[0]).map(|truth| !truth).into(),
            Some(Form::Require) => true.into(),
            Some(Form::Present) => match self.guess(&exprs[0]) {
                Guess::Unknown => self.is_assumed(&exprs[0], Fact::Present).then_some(true).into(),
                guess => (!matches!(guess, Guess::Absent)).into(),
            },
            Some(form @ (Form::Eq | Form::Ne)) => {
                let same = match (self.guess(&exprs[0]), self.guess(&exprs[1])) {
                    (Guess::Value(a), Guess::Value(b)) => Some(functions::equal(&a, &b)),
                    (Guess::Absent, Guess::Absent) => Some(true),
                    (Guess::Unknown, _) | (_, Guess::Unknown) => None,
                    (Guess::Absent, _) | (_, Guess::Absent) => Some(false),
                    _ => None,
                };
                same.map(|same| same == (form == Form::Eq)).into()
            }
            Some(Form::Default | Form::Optional) => {
                let mut guesses = exprs.iter().map(|expr| self.guess(expr));
                guesses.find(|guess| !matches!(guess, Guess::Absent)).unwrap_or(Guess::Absent)
            }
            Some(Form::Get) if let Some(path) = exprs[1].as_str() => self.guess(&exprs[0]).at(&split_path(path)),
            Some(Form::Lookup) if let Some(keys) = exprs[1..].iter().map(text).collect::<Option<Vec<_>>>() => {
                match &exprs[0].kind {
                    ExprKind::Reference(root, fields) => self.reference(*root, &[&fields[..], &keys].concat()),
                    _ => self.guess(&exprs[0]).at(&keys),
                }
            }
            None if function.name == "contains"
                && let (ExprKind::Reference(root, fields), Some(key)) = (&exprs[0].kind, exprs[1].as_str())
                && let Some((supposed, absent, Guess::Absent)) = self.supposed
                && (supposed, absent.split_last()) == (*root, Some((&key.to_owned(), fields))) =>
            {
                false.into()
            }
            _ => {
                let guesses: Vec<Guess> = exprs.iter().map(|expr| self.guess(expr)).collect();
                let skips_absent = function.name == "concat" || function.form() == Some(Form::Merge);
                if !skips_absent && guesses.iter().any(|guess| matches!(guess, Guess::Absent)) {
                    return Guess::Absent;
                }
                let values: Option<Vec<Cow<Value>>> = guesses.into_iter().map(Guess::value).collect();
                let run = |values: Vec<Cow<Value>>| {
                    self.checker.run(function, &values.iter().map(|value| &**value).collect::<Vec<_>>())?.ok()
                };
                values.and_then(run).into()
            }
        }
    }
}

impl<'v> Guess<'v> {
    fn value(self) -> Option<Cow<'v, Value>> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    fn at<S: AsRef<str>>(self, fields: &[S]) -> Self {
        match self {
            Self::Value(value) => part_at(&value, fields).map_or(Self::Absent, Self::Value),
            Self::Something if !fields.is_empty() => Self::Unknown,
            other => other,
        }
    }
}

impl From<bool> for Guess<'_> {
    fn from(value: bool) -> Self {
        Some(value).into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Guess<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, |value| Self::Value(Cow::Owned(value.into())))
    }
}

/// The value that counts as false, if the schema allows it.
fn empty_value(case: &Case) -> Option<Value> {
    let Shape::Declared(schema) = case.shape else { return None };
    let mut value =
        [json!(""), json!(0), json!([]), json!({})].into_iter().find(|it| case.kinds().includes(Kinds::of(it)))?;
    apply_defaults(schema, &mut value);
    violations(schema, &value, &FieldPath::root()).is_empty().then_some(value)
}

/// Whether two expressions say the same, wherever they are written.
fn is_same(a: &Expr, b: &Expr) -> bool {
    let all_same = |a: &[Expr], b: &[Expr]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b));
    match (&a.kind, &b.kind) {
        (ExprKind::Literal(a), ExprKind::Literal(b)) => a == b,
        (ExprKind::Reference(a, a_fields), ExprKind::Reference(b, b_fields)) => a == b && a_fields == b_fields,
        (ExprKind::List(a), ExprKind::List(b)) | (ExprKind::Text(a), ExprKind::Text(b)) => all_same(a, b),
        (ExprKind::Call(f, a), ExprKind::Call(g, b)) => f.name == g.name && all_same(a, b),
        _ => false,
    }
}
