//! The types of calls.

use std::borrow::Cow;

use serde_json::Value;

use super::{
    Checker,
    fit::conversion,
    guards::Fact,
    merge::merged,
    references::optional_field,
    types::{Record, Shape, Type},
};
use crate::{
    diagnostic::choose_from,
    eval::SECRET_LENGTHS,
    functions::{self, Form, Function, Problem, scalar_text},
    kinds::Kinds,
    syntax::{Expr, ExprKind, Root, split_path},
};

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, call: &'a Expr, function: &Function, exprs: &'a [Expr]) -> Type<'a> {
        match function.form() {
            Some(Form::And) => drop(self.in_turn(exprs, Fact::True)),
            Some(Form::Or) => drop(self.in_turn(exprs, Fact::False)),
            Some(Form::Not | Form::Present) => drop(self.infer(&exprs[0])),
            Some(Form::Eq | Form::Ne) => self.comparison(call, exprs),
            Some(Form::Require) => self.scoped(|checker| {
                checker.infer(&exprs[0]);
                checker.assume(&exprs[0], Fact::False);
                exprs[1..].iter().for_each(|part| checker.demand_text(part));
            }),
            Some(Form::Fail) => {
                exprs.iter().for_each(|part| self.demand_text(part));
                return Type::default();
            }
            Some(Form::Optional) => {
                let value = self.infer(&exprs[0]);
                self.warn_if_awaited(function.name, &exprs[0], &value);
                let can_lack = !value.absent.is_empty() || value.omitted.is_some();
                return Type { omitted: can_lack.then_some(call), ..value.present() };
            }
            Some(Form::Default) => return self.default(exprs),
            Some(Form::Merge) => return self.merge(call, exprs),
            _ => return self.strict_call(call, function, exprs),
        }
        Type::of(function.returns, call)
    }

    /// A call that is absent if any of its arguments is.
    fn strict_call(&mut self, call: &'a Expr, function: &Function, exprs: &'a [Expr]) -> Type<'a> {
        let arguments: Vec<Type> = (0..exprs.len()).map(|at| self.argument(function, at, &exprs[at])).collect();
        let mut result = match function.form() {
            Some(Form::Lookup) => self.lookup(call, &arguments),
            Some(Form::GenerateCertificate) => Type::map_of(Type::of(Kinds::STRING, call), call),
            Some(Form::Get) => self.follow(call, arguments[0].clone().present(), &exprs[1]),
            Some(Form::Pluck) => {
                let value = self.follow(call, arguments[0].items(), &exprs[1]);
                Type { absent: value.absent.clone(), ..Type::list_of(value.present(), call) }
            }
            _ => self.plain(call, function, exprs, &arguments),
        };
        result.absent.extend(arguments.into_iter().flat_map(|argument| argument.absent));
        result
    }

    /// Infers expressions of which each is evaluated only if `fact` holds of those before.
    fn in_turn(&mut self, exprs: &'a [Expr], fact: Fact) -> Vec<Type<'a>> {
        self.scoped(|checker| {
            let infer = |expr| {
                let value = checker.infer(expr);
                checker.assume(expr, fact);
                value
            };
            exprs.iter().map(infer).collect()
        })
    }

    fn argument(&mut self, function: &Function, position: usize, expr: &'a Expr) -> Type<'a> {
        let (mut value, wanted, name) = (self.infer(expr), function.accepts(position), function.name);
        if let Some(omission) = value.omitted.take().filter(|_| name != "concat") {
            let error = omission.site.error(format!("`{name}` needs a value, but this can leave it out"));
            value.absent.push(error.with_help(format!("put `optional` around the call of `{name}`, or use `default`")));
        }
        let Some(case) = value.misfit(wanted) else { return value };
        let help = conversion(case, wanted).unwrap_or_else(|| format!("it is called as {function}"));
        self.reject(expr, format!("`{name}` needs {wanted}, but {} is {}", expr.quoted(), case.kinds()), help);
        Type::of(wanted, expr)
    }

    fn comparison(&mut self, call: &'a Expr, exprs: &'a [Expr]) {
        let side = |expr: &'a Expr| match expr.kind {
            ExprKind::Reference(..) => self.declared_type(expr),
            _ => self.infer(expr),
        };
        let sides: Vec<Type> = exprs.iter().map(side).collect();
        let kinds = |side: &Type| match side.kinds() {
            Kinds::NONE | Kinds::NULL => Kinds::ANY,
            kinds if kinds.overlaps(Kinds::NUMBER) => kinds.or(Kinds::NUMBER),
            kinds => kinds,
        };
        if !kinds(&sides[0]).overlaps(kinds(&sides[1])) {
            let [a, b] = [0, 1].map(|at| format!("{} is {}", exprs[at].quoted(), sides[at].kinds()));
            let help = "write both as the same type, or convert one with `string` or `int`";
            return self.reject(call, format!("{a} and {b}, so they are never equal"), help);
        }
        for (field, literal) in [(0, 1), (1, 0)] {
            if let ExprKind::Literal(value) = &exprs[literal].kind
                && let [case] = &sides[field].cases[..]
                && let (Shape::Declared(_), Some(allowed), Some(text)) =
                    (&case.shape, case.constants(), scalar_text(value))
                && !allowed.iter().any(|known| functions::equal(known, value))
            {
                let names: Vec<Cow<str>> = allowed.iter().filter_map(scalar_text).collect();
                let help = choose_from(&text, names.iter().map(|name| &**name));
                self.reject(&exprs[literal], format!("{} is never {value}", exprs[field].quoted()), help);
            }
        }
    }

    fn default(&mut self, exprs: &'a [Expr]) -> Type<'a> {
        if matches!(&exprs[0].kind, ExprKind::Literal(value) if !value.is_null()) {
            let help = "the fallback comes last: `default VALUE FALLBACK`";
            self.reject(&exprs[0], "this is never absent, so `default` always gives it", help);
        }
        let mut values = self.in_turn(exprs, Fact::Absent);
        self.warn_if_awaited("default", &exprs[0], &values[0]);
        let mut last = values.pop().unwrap_or_default();
        if values.iter().any(|value| value.absent.is_empty() && value.omitted.is_none()) {
            last = last.present();
        }
        values.into_iter().map(Type::present).chain([last]).collect()
    }

    /// A field that another object lacks is unknown rather than absent, which surprises those who give a fallback.
    fn warn_if_awaited(&mut self, function: &str, expr: &Expr, value: &Type) {
        let ExprKind::Reference(root, fields) = &expr.kind else { return };
        let is_awaited = match *root {
            Root::Lookup(at) => {
                let lookup = &self.program.lookups[at];
                lookup.object_name.is_some() && !lookup.optional
            }
            Root::Resource(at) | Root::Connection(at) => {
                self.program.resources[at].when.is_none() && self.program.resources[at].for_each.is_none()
            }
            _ => false,
        };
        if let Some(last) = fields.last().filter(|_| is_awaited && value.absent.is_empty() && !self.tolerates_absence) {
            let message = format!("`{function}` has no effect: while {} is missing, it is waited for", expr.quoted());
            let help = format!("to go on without it, read it with `lookup`, as in `(lookup PARENT '{last}')`");
            self.found.push(expr.site.error(message).into_warning().with_help(help));
        }
    }

    fn merge(&mut self, call: &'a Expr, layers: &'a [Expr]) -> Type<'a> {
        let mut result = Record::default();
        for expr in layers {
            let layer = self.member(expr);
            let listed = layer.only(|case| case.kinds() == Kinds::LIST).items();
            let maps = listed.or(layer.only(|case| case.kinds() != Kinds::LIST));
            if let Some(case) = maps.misfit(Kinds::MAP) {
                let message = format!("only maps can be merged, but {} gives {}", expr.quoted(), case.kinds());
                self.reject(expr, message, "join lists and text with `concat`");
            }
            let mut record = maps.record();
            if layer.omitted.is_some() {
                record.fields.values_mut().for_each(|field| field.optional = true);
            }
            self.spend(record.fields.len() + result.fields.len());
            result = merged(&result, &record);
        }
        Type::new(Shape::Map(result.into()), call)
    }

    /// The value at a path that is given as a string.
    fn follow(&mut self, call: &'a Expr, mut value: Type<'a>, path: &'a Expr) -> Type<'a> {
        let Some(fields) = path.as_str().map(split_path) else { return Type::of(Kinds::ANY, call) };
        for name in &fields {
            let is_optional;
            (value, is_optional) = self.step(path, &value, name);
            if is_optional && value.absent.is_empty() {
                value.absent.push(optional_field(call, name, false));
            }
        }
        value.cases.iter_mut().for_each(|case| case.origin = call);
        value
    }

    /// A key that is not from a known set is taken to be in the table: rendering says so clearly where it is not.
    fn lookup(&mut self, call: &'a Expr, arguments: &[Type<'a>]) -> Type<'a> {
        let (mut table, mut absent) = (arguments[0].clone(), Vec::new());
        for key in &arguments[1..] {
            let Some(keys) = key.constants() else {
                table = table.some_item();
                continue;
            };
            let keys: Vec<Cow<str>> = keys.into_iter().filter_map(scalar_text).collect();
            self.spend(keys.len() * table.cases.len());
            let is_missing = |key: &&Cow<str>| table.cases.iter().any(|case| case.field(key).is_none());
            let missing: Vec<&str> = keys.iter().filter(is_missing).map(|key| &**key).collect();
            if !missing.is_empty() {
                let error = call.site.error(format!("the table has no entry for `{}`", missing.join("`, `")));
                let error = error.with_help("add it to the table, or give a fallback with `default`");
                // Not every pair of two keys need be legal.
                absent.push(if table.cases.len() > 1 && keys.len() > 1 { error.into_warning() } else { error });
            }
            let entries = keys.iter().flat_map(|key| table.cases.iter().filter_map(|case| case.field(key)));
            table = Type { foreign: table.foreign, ..entries.map(|entry| entry.value).collect() };
        }
        table.cases.iter_mut().for_each(|case| case.origin = call);
        Type { absent, omitted: None, ..table }
    }

    fn plain(&mut self, call: &'a Expr, function: &Function, exprs: &'a [Expr], arguments: &[Type<'a>]) -> Type<'a> {
        if let Some(known) = self.fold(call, function, exprs, arguments) {
            return known;
        }
        let second = exprs.get(1).and_then(|expr| if let ExprKind::Literal(it) = &expr.kind { Some(it) } else { None });
        let is_all = |at: usize, kinds: Kinds| !arguments[at].cases.is_empty() && kinds.includes(arguments[at].kinds());
        let is_any = |kinds: Kinds| (0..arguments.len()).any(|at| is_all(at, kinds));
        match function.name {
            "first" | "last" => return arguments[0].some_item(),
            "values" | "unique" | "sort" => return Type::list_of(arguments[0].items(), call),
            "keys" | "split" => return Type::list_of(Type::of(Kinds::STRING, call), call),
            "range" => return Type::list_of(Type::of(Kinds::INTEGER, call), call),
            "concat" if is_any(Kinds::LIST) && is_any(Kinds::SCALAR) => {
                self.reject(call, "`concat` cannot mix lists and text", "put a single item in a list, with `list`");
            }
            "concat" if is_any(Kinds::LIST) => return Type::list_of(arguments.iter().map(Type::items).collect(), call),
            "concat" if is_any(Kinds::SCALAR) => return Type::of(Kinds::STRING, call),
            "join" if let Some(item) = arguments[0].items().misfit(Kinds::SCALAR) => {
                let message = format!("`join` cannot write an item that is {}", item.kinds());
                self.reject(&exprs[0], message, "pick a field of each with `pluck`");
            }
            "matches" | "capture"
                if let Some(Some(Err(Problem::Needs(..)))) = second.map(|it| self.run(function, &[&"".into(), it])) =>
            {
                self.reject(&exprs[1], "this is not a regular expression", "use RE2's syntax, and close each bracket");
            }
            "generateSecret" if second.and_then(Value::as_u64).is_some_and(|it| !SECRET_LENGTHS.contains(&it)) => {
                self.reject(&exprs[1], "a generated secret cannot have this length", "use a length from 8 to 256");
            }
            _ => {}
        }
        Type::of(function.returns, call)
    }

    /// Runs a function for each known value of one argument. Two that vary might do so in step.
    fn fold(&mut self, call: &'a Expr, function: &Function, exprs: &'a [Expr], of: &[Type<'a>]) -> Option<Type<'a>> {
        let choices: Vec<Vec<&Value>> = of.iter().map(Type::constants).collect::<Option<_>>()?;
        let is_sure = function.name != "concat" || exprs.iter().all(|expr| expr.arguments_of(Form::Optional).is_none());
        if !is_sure || choices.iter().any(Vec::is_empty) || choices.iter().filter(|it| it.len() > 1).count() > 1 {
            return None;
        }
        let mut result = Type::default();
        for turn in 0..choices.iter().map(Vec::len).max()? {
            let values: Vec<&Value> = choices.iter().map(|values| values[turn % values.len()]).collect();
            match self.run(function, &values)? {
                Ok(value) => result = result.or(Type::new(Shape::Known(Cow::Owned(value)), call)),
                Err(Problem::Needs(at, what)) if self.is_reachable() => {
                    let message = format!("`{}` cannot take {}", function.name, values[at]);
                    self.reject(&exprs[at], message, format!("it needs {what}"));
                    return Some(Type::of(function.returns, call));
                }
                Err(_) => return None,
            }
        }
        Some(result)
    }
}
