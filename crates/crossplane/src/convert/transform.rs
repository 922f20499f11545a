//! Turns transforms and formats into calls of Corbel's functions.

use serde_json::{Map, Value};

use super::expr::{Expr, Form};
use crate::{
    go,
    patch::{Conversion, Pattern, Transform, ValueType},
    reader::Dialect,
};

/// The constants of a composition, which hold the tables of `map` and `match` transforms.
#[derive(Default)]
pub(super) struct Values(pub(super) Map<String, Value>);

impl Values {
    /// A reference to `value`, under a name like `wanted`. Equal values share one.
    pub(super) fn add(&mut self, wanted: &str, value: Value) -> Expr {
        let same = self.0.iter().find(|(_, known)| **known == value).map(|(name, _)| name.clone());
        let name = same.unwrap_or_else(|| super::fresh_name(wanted, |name| self.0.contains_key(name)));
        self.0.insert(name.clone(), value);
        Expr::reference(["values", &name])
    }
}

/// Converts the transforms of one patch.
pub(super) struct Transformer<'a> {
    pub(super) dialect: Dialect,
    pub(super) values: &'a mut Values,
    /// Names the patch's tables.
    pub(super) name: &'a str,
}

impl Transformer<'_> {
    pub(super) fn apply(&mut self, transform: &Transform, input: Expr) -> Result<Expr, String> {
        if let Form::Literal(value) = &input.form {
            return transform.apply(value.clone(), self.dialect).map(|value| Expr::literal(go::as_whole(value)));
        }
        let kind = input.kind;
        let text = |function, others: &[&str]| {
            let subject = if kind.is_some() { input.clone().into_text() } else { input.clone() };
            let others = others.iter().map(|other| Expr::literal(*other));
            Expr::call(function, [subject].into_iter().chain(others)).of_kind(ValueType::String)
        };
        let number = |function, other: &i64| Expr::call(function, [input.clone(), Expr::literal(*other)]).of_kind(kind);
        let json = || Expr::call("toJson", [input.clone()]).of_kind(ValueType::String);
        let digest = |function| {
            let subject = if kind.is_none_or(|kind| kind == ValueType::String) { input.clone() } else { json() };
            Expr::call(function, [subject]).of_kind(ValueType::String)
        };
        Ok(match transform {
            Transform::Map(pairs) => self.table(pairs.clone(), input),
            Transform::Match(patterns, fallback) => self.matching(patterns, fallback.as_ref(), input),
            Transform::Multiply(factor) => number("mul", factor),
            Transform::ClampMin(limit) => number("max", limit),
            Transform::ClampMax(limit) => number("min", limit),
            Transform::Format(format) => self.format(format, &[input])?,
            Transform::Text(Conversion::Upper) => text("upper", &[]),
            Transform::Text(Conversion::Lower) => text("lower", &[]),
            Transform::Text(Conversion::ToBase64) => text("b64enc", &[]),
            Transform::Text(Conversion::FromBase64) => text("b64dec", &[]),
            Transform::Text(Conversion::Json) => json(),
            Transform::Text(Conversion::Sha1) => digest("sha1"),
            Transform::Text(Conversion::Sha256) => digest("sha256"),
            Transform::Text(other) => return Err(format!("there is no function for To{other:?}")),
            Transform::TrimPrefix(prefix) => text("trimPrefix", &[prefix]),
            Transform::TrimSuffix(suffix) => text("trimSuffix", &[suffix]),
            Transform::Replace(old, new) => text("replace", &[old, new]),
            Transform::Capture(regex, group) => {
                let mut call = text("capture", &[regex.as_str()]);
                if let Form::Call(_, arguments) = &mut call.form {
                    arguments.extend((*group > 0).then(|| Expr::literal(*group)));
                }
                call
            }
            Transform::Join(separator) => {
                // The function leaves a part of a longer separator at the end.
                let rest = transform.apply(Value::from(vec![""]), self.dialect)?;
                let joined = Expr::call("join", [input, Expr::literal(separator.as_str())]).of_kind(ValueType::String);
                Expr::text([joined, Expr::literal(rest)])
            }
            Transform::Convert(to, format) => convert(input, *to, format).of_kind(*to),
        })
    }

    fn table(&mut self, pairs: Map<String, Value>, key: Expr) -> Expr {
        let kind = common_kind(pairs.values());
        Expr::call("lookup", [self.values.add(self.name, pairs.into()), key]).of_kind(kind)
    }

    fn matching(&mut self, patterns: &[(Pattern, Value)], fallback: Option<&Value>, input: Expr) -> Expr {
        let fallback_kind = fallback.map_or(input.kind, |value| Expr::literal(value.clone()).kind);
        let kind = common_kind(patterns.iter().map(|(_, result)| result)).filter(|kind| Some(*kind) == fallback_kind);
        let otherwise = fallback.map_or_else(|| input.clone(), |value| Expr::literal(value.clone()));
        // Backwards, so that the first of two equal patterns stays.
        let literals = patterns.iter().rev().map(|(pattern, result)| match pattern {
            Pattern::Literal(text) => Some((text.clone(), result.clone())),
            Pattern::Regex(_) => None,
        });
        if let Some(pairs) = literals.collect::<Option<Map<_, _>>>() {
            return Expr::call("default", [self.table(pairs, input), otherwise]).of_kind(kind);
        }
        let choose = |otherwise, (pattern, result): &(Pattern, Value)| {
            let test = match pattern {
                Pattern::Literal(text) => Expr::call("eq", [input.clone(), Expr::literal(text.as_str())]),
                Pattern::Regex(regex) => Expr::call("matches", [input.clone(), Expr::literal(regex.as_str())]),
            };
            Expr::call("if", [test, Expr::literal(result.clone()), otherwise])
        };
        patterns.iter().rev().fold(otherwise, choose).of_kind(kind)
    }

    /// What Go's `Sprintf` makes of `arguments`, where it makes no complaint.
    pub(super) fn format(&self, format: &str, arguments: &[Expr]) -> Result<Expr, String> {
        let (mut parts, mut rest, mut next, mut is_reordered) = (Vec::new(), format, 0, false);
        while let Some((before, after)) = rest.split_once('%') {
            parts.push(Expr::literal(before));
            rest = after;
            if let Some((index, after)) = rest.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
                (next, rest, is_reordered) = (index.parse::<usize>().unwrap_or_default().wrapping_sub(1), after, true);
            }
            let length =
                rest.find(|it: char| !"0123456789.+-# ".contains(it)).map(|at| rest.ceil_char_boundary(at + 1));
            let (verb, after) = rest.split_at(length.unwrap_or(rest.len()));
            rest = after;
            if verb == "%" {
                parts.push(Expr::literal("%"));
                continue;
            }
            let argument = arguments.get(next).ok_or("its format has more verbs than it has values")?;
            parts.push(self.verb(verb, argument.clone())?);
            next += 1;
        }
        if next < arguments.len() && !is_reordered {
            return Err("its format has fewer verbs than it has values, so Crossplane writes `%!(EXTRA …)`".to_owned());
        }
        Ok(Expr::text(parts.into_iter().chain([Expr::literal(rest)])))
    }

    fn verb(&self, verb: &str, argument: Expr) -> Result<Expr, String> {
        use ValueType::{Bool, Float, Integer, String as Text};
        // The function sees every number as a float, unless a transform has just converted it.
        let is_converted = matches!(argument.form, Form::Call("int" | "floor", _));
        let is_whole = self.dialect == Dialect::Core || is_converted;
        match (verb, argument.kind) {
            ("s", None | Some(Text)) | ("t", None | Some(Bool)) | ("v", None | Some(Text | Bool | Integer | Float)) => {
                Ok(argument)
            }
            ("d", None | Some(Integer | Float)) if is_whole => Ok(argument),
            (".0f" | ".f", Some(Integer)) if !is_whole => Ok(argument),
            ("q", None | Some(Text)) => Ok(Expr::call("toJson", [argument]).of_kind(Text)),
            _ => Err(format!("no function formats this value as `%{verb}` does")),
        }
    }
}

fn convert(input: Expr, to: ValueType, format: &str) -> Expr {
    use ValueType::{Array, Bool, Float, Integer, Object, String as Text};
    match (input.kind, to) {
        // For the function an integer is a float, and a later `%d` must see that it no longer is.
        (Some(from), _) if from == to && to != Integer => input,
        (_, Text) => input.into_text(),
        (_, Object | Array) => Expr::call("fromJson", [input]),
        (Some(Bool), _) => Expr::call("if", [input, Expr::literal(1), Expr::literal(0)]),
        (Some(Integer | Float), Bool) => Expr::call("eq", [input, Expr::literal(1)]),
        (_, Bool) => {
            let text = Expr::call("lower", [input.into_text()]);
            Expr::call("contains", [Expr::call("list", ["1", "t", "true"].map(Expr::literal)), text])
        }
        (Some(Float), Integer) => Expr::call("floor", [input]),
        (_, Integer) => Expr::call("int", [input]),
        _ => Expr::call(if format == "quantity" { "quantity" } else { "number" }, [input]),
    }
}

fn common_kind<'a>(values: impl Iterator<Item = &'a Value>) -> Option<ValueType> {
    values.map(|value| Expr::literal(value.clone()).kind).reduce(|a, b| a.filter(|_| a == b)).flatten()
}
