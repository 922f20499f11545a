//! Calls of functions.

use std::borrow::Cow;

use corbel_api::ResourceId;
use serde_json::{Map, Value};

use super::{Datum, Evaluated, Evaluator, Gathering, Stop, follow, too_large, unknown, within_limit};
use crate::{
    functions::{self, Body, Form, Function, Problem, scalar_text},
    kinds::Kinds,
    syntax::{Expr, ExprKind, Root, split_path},
};

pub(crate) const SECRET_LENGTHS: std::ops::RangeInclusive<u64> = 8..=256;
const USUAL_SECRET_LENGTH: u64 = 32;
const FINGERPRINT_LENGTH: usize = 16;
/// Compiling a regular expression costs about as much as this many steps.
const PATTERN_STEPS: usize = 500;
/// And so do two keys with their signatures.
const CERTIFICATE_STEPS: usize = 10_000;

impl<'a> Evaluator<'_, 'a> {
    pub(super) fn call(&mut self, call: &'a Expr, function: &Function, exprs: &'a [Expr]) -> Evaluated<'a> {
        let run = match function.body {
            Body::Plain(run) => run,
            Body::Form(form) => return self.form(call, function, form, exprs),
        };
        let arguments = self.arguments(function, exprs)?;
        let values: Vec<&Value> = arguments.iter().map(|argument| &*argument.value).collect();
        for value in &values {
            self.weigh(call, value)?;
        }
        if matches!(function.name, "matches" | "capture") {
            self.world.spend(call, PATTERN_STEPS)?;
        }
        let value = run(&values).map_err(|problem| match problem {
            Problem::Absent => Stop::Absent(call, None),
            Problem::TooLarge => too_large(call),
            Problem::Needs(position, what) => self.unfit(function, &exprs[position], values[position], what),
            Problem::Other(why) => Stop::failed(call, format_args!("{}: {why}", call.quoted())),
        })?;
        if value.is_null() {
            return Err(Stop::Absent(call, None));
        }
        within_limit(call, self.weigh(call, &value)?)?;
        Ok(Datum { value: Cow::Owned(value), live: arguments.iter().any(|argument| argument.live) })
    }

    fn arguments(&mut self, function: &Function, exprs: &'a [Expr]) -> Evaluated<'a, Vec<Datum<'a>>> {
        let mut gathering = Gathering::default();
        let argument = |(position, expr)| match self.argument(function, position, expr) {
            Err(Stop::Omitted(_)) if function.name == "concat" => None,
            other => gathering.keep(other.map_err(Stop::passed)),
        };
        let arguments = exprs.iter().enumerate().filter_map(argument).collect();
        gathering.stop.map_or(Ok(arguments), Err)
    }

    fn argument(&mut self, function: &Function, position: usize, expr: &'a Expr) -> Evaluated<'a> {
        let argument = self.evaluate(expr)?;
        let (wanted, given) = (function.accepts(position), Kinds::of(&argument.value));
        if wanted.includes(given) {
            return Ok(argument);
        }
        Err(Stop::failed(expr, format_args!("`{}` needs {wanted}, but {} is {given}", function.name, expr.quoted())))
    }

    fn unfit(&self, function: &Function, expr: &Expr, value: &Value, what: &str) -> Stop<'a> {
        let message = match self.shown(value) {
            shown if shown.is_empty() => format!("`{}` needs {what}, which {} is not", function.name, expr.quoted()),
            shown => format!("`{}` needs {what}, not{shown}", function.name),
        };
        Stop::failed(expr, message)
    }

    fn form(&mut self, call: &'a Expr, function: &Function, form: Form, exprs: &'a [Expr]) -> Evaluated<'a> {
        match form {
            Form::And | Form::Or => {
                let decisive = form == Form::Or;
                for expr in exprs {
                    if self.truth(expr)? == decisive {
                        return Ok(Datum::new(decisive));
                    }
                }
                Ok(Datum::new(!decisive))
            }
            Form::Not => Ok(Datum::new(!self.truth(&exprs[0])?)),
            Form::Eq | Form::Ne => {
                let same = match (self.maybe(&exprs[0])?, self.maybe(&exprs[1])?) {
                    (Some(a), Some(b)) => self.weigh(call, &a.value).map(|_| functions::equal(&a.value, &b.value))?,
                    (a, b) => a.is_none() && b.is_none(),
                };
                Ok(Datum::new(same == (form == Form::Eq)))
            }
            Form::Default => {
                for expr in &exprs[..exprs.len() - 1] {
                    if let Some(datum) = self.maybe(expr)? {
                        return Ok(datum);
                    }
                }
                self.evaluate(&exprs[exprs.len() - 1])
            }
            Form::Optional => self.maybe(&exprs[0])?.ok_or(Stop::Omitted(call)),
            Form::Present => Ok(Datum::new(self.maybe(&exprs[0])?.is_some())),
            Form::Fail => Err(self.refusal(exprs)),
            Form::Require if self.truth(&exprs[0])? => Ok(Datum::new(true)),
            Form::Require => Err(self.refusal(&exprs[1..])),
            Form::Merge => self.merge(call, exprs),
            Form::Lookup => self.lookup(call, function, exprs).map_err(Stop::passed),
            Form::Get | Form::Pluck | Form::ChildName | Form::GenerateSecret => {
                let arguments = self.arguments(function, exprs)?;
                let text = |position: usize| scalar_text(&arguments.get(position)?.value).map(Cow::into_owned);
                let path = || split_path(&text(1).unwrap_or_default());
                let name = || text(0).unwrap_or_default();
                let result = match form {
                    Form::Get => follow(call, &arguments[0], &path())?,
                    Form::Pluck => self.pluck(call, &arguments[0], &path())?,
                    Form::ChildName => {
                        Datum::new((self.world.inputs.child_name)(&ResourceId { name: name(), key: text(1) }))
                    }
                    _ => {
                        let length = arguments.get(1).map_or(Some(USUAL_SECRET_LENGTH), |length| length.value.as_u64());
                        let Some(length) = length.filter(|length| SECRET_LENGTHS.contains(length)) else {
                            return Err(self.unfit(function, &exprs[1], &arguments[1].value, "a length from 8 to 256"));
                        };
                        let seed = self.world.inputs.seed.ok_or_else(|| unknown(call))?;
                        Datum::new(functions::generate_secret(seed, &name(), length as usize))
                    }
                };
                self.weigh(call, &result.value)?;
                Ok(result)
            }
            Form::GenerateCertificate => {
                let arguments = self.arguments(function, exprs)?;
                let mut texts = arguments.iter().filter_map(|argument| argument.value.as_str().map(str::to_owned));
                let (name, hosts) = (texts.next().unwrap_or_default(), texts.collect());
                self.world.spend(call, CERTIFICATE_STEPS)?;
                let seed = self.world.inputs.seed.ok_or_else(|| unknown(call))?;
                let unfit = || Stop::failed(call, "`generateCertificate` needs host names or IP addresses");
                Ok(Datum::new(functions::generate_certificate(seed, &name, hosts).ok_or_else(unfit)?))
            }
            Form::Fingerprint => {
                let value = &self.arguments(function, exprs)?[0].value;
                self.weigh(call, value)?;
                // Without the seed, nobody can try guesses against it. The prefix keeps it apart from generated secrets.
                let seed = self.world.inputs.seed.ok_or_else(|| unknown(call))?;
                Ok(Datum::new(functions::generate_secret(seed, &format!("\0{value}"), FINGERPRINT_LENGTH)))
            }
            Form::If | Form::List | Form::Dict => Err(Stop::failed(call, "the parser lowers this call")),
        }
    }

    fn refusal(&mut self, message: &'a [Expr]) -> Stop<'a> {
        self.concatenate(message).map_or_else(Stop::required, |message| {
            Stop::Refused(corbel_api::naming::truncate(message.value.as_str().unwrap_or_default(), 1024).to_owned())
        })
    }

    fn merge(&mut self, call: &'a Expr, layers: &'a [Expr]) -> Evaluated<'a> {
        let (mut gathering, mut merged) = (Gathering::default(), Map::new());
        for expr in layers {
            let maps = match self.member(expr, &mut gathering)? {
                Some(Value::Array(maps)) => maps,
                layer => layer.into_iter().collect(),
            };
            for map in maps {
                let kinds = Kinds::of(&map);
                let Value::Object(fields) = map else {
                    return Err(Stop::failed(expr, format_args!("only maps can be merged, not {kinds}")));
                };
                merge_into(&mut merged, fields);
            }
        }
        within_limit(call, gathering.bytes)?;
        gathering.finish(merged)
    }

    fn lookup(&mut self, call: &'a Expr, function: &Function, exprs: &'a [Expr]) -> Evaluated<'a> {
        let (mut found, mut rest) = (None, 1);
        // One item of a `forEach` can be read while the others are still to come.
        if let ExprKind::Reference(root @ (Root::Resource(resource) | Root::Connection(resource)), fields) =
            &exprs[0].kind
            && fields.is_empty()
            && matches!(self.world.resources[*resource], super::Composed::Keyed(_))
        {
            let key = self.text(&exprs[1])?;
            (found, rest) = (Some(self.reference(call, *root, &[key])?), 2);
        }
        let mut found = found.map_or_else(|| self.argument(function, 0, &exprs[0]), Ok)?;
        for expr in &exprs[rest..] {
            let key = self.text(expr)?;
            let missing =
                || Stop::Absent(call, Some(format!("the key{} is not there", self.shown(&key.as_str().into()))));
            found = found.at(&[&key]).ok_or_else(missing)?;
        }
        Ok(found)
    }

    fn pluck(&mut self, call: &'a Expr, from: &Datum<'a>, path: &[String]) -> Evaluated<'a> {
        self.weigh(call, &from.value)?;
        let items = from.value.as_array().into_iter().flatten();
        let items = items.chain(from.value.as_object().into_iter().flat_map(Map::values));
        let plucked: Option<Value> = items.map(|item| super::descend(item, path).cloned()).collect();
        match plucked {
            Some(values) => Ok(Datum { value: Cow::Owned(values), live: from.live }),
            None if from.live => Err(unknown(call)),
            None => Err(Stop::Absent(call, Some("an item lacks that field".to_owned()))),
        }
    }
}

/// Maps are merged key by key; any other value replaces the one beneath.
fn merge_into(base: &mut Map<String, Value>, layer: Map<String, Value>) {
    for (key, value) in layer {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(base)), Value::Object(layer)) => merge_into(base, layer),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
