//! Evaluates expressions, keeping apart what is absent, what is unknown and what has failed.

mod calls;
mod world;

use std::borrow::Cow;

use corbel_api::Cause;
use serde_json::{Map, Value};

use crate::{
    FieldPath, Segment,
    functions::scalar_text,
    kinds::Kinds,
    limits,
    syntax::{Each, Expr, ExprKind, Root, Variable, Yields},
};

pub(crate) use self::{
    calls::SECRET_LENGTHS,
    world::{Composed, Found, World},
};

/// A value, and whether it was read from an object that may still be filled in.
#[derive(Clone)]
pub(crate) struct Datum<'a> {
    pub(crate) value: Cow<'a, Value>,
    /// If so, a field that it lacks is unknown rather than absent.
    live: bool,
}

/// Why an expression has no value.
#[derive(Clone)]
pub(crate) enum Stop<'a> {
    /// The author asked for the key or item to be left out.
    Omitted(&'a Expr),
    Absent(&'a Expr, Option<String>),
    /// What it waits for.
    Unknown(Cause),
    Failed(String),
    /// The author's own message.
    Refused(String),
}

pub(crate) type Evaluated<'a, T = Datum<'a>> = Result<T, Stop<'a>>;

/// One turn of a loop.
#[derive(Clone)]
pub(crate) struct Turn<'a> {
    pub(crate) item: Datum<'a>,
    /// The position in a list, or the key in a map.
    pub(crate) index: Value,
    first: bool,
    last: bool,
}

/// What a template is evaluated for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Plain,
    /// Secret values may be about, so failures show no value.
    Secret,
    /// Fields that are unknown or absent are left out.
    Status,
}

pub(crate) struct Evaluator<'w, 'a> {
    world: &'w World<'a>,
    purpose: Purpose,
    turns: Vec<Turn<'a>>,
    /// The child that `self` means.
    pub(crate) own: Option<&'a Value>,
}

impl<'a> Datum<'a> {
    fn new(value: impl Into<Value>) -> Self {
        Self { value: Cow::Owned(value.into()), live: false }
    }

    fn borrowed(value: &'a Value, live: bool) -> Self {
        Self { value: Cow::Borrowed(value), live }
    }

    /// The value at `fields`, where null counts as none.
    fn at<S: AsRef<str>>(&self, fields: &[S]) -> Option<Self> {
        Some(Self { value: part_at(&self.value, fields)?, live: self.live })
    }
}

/// The part of `whole` at `fields`, which is copied only if `whole` is owned.
pub(crate) fn part_at<'v, S: AsRef<str>>(whole: &Cow<'v, Value>, fields: &[S]) -> Option<Cow<'v, Value>> {
    match whole {
        Cow::Borrowed(whole) => descend(whole, fields).map(Cow::Borrowed),
        Cow::Owned(whole) => descend(whole, fields).cloned().map(Cow::Owned),
    }
}

fn descend<'v, S: AsRef<str>>(value: &'v Value, fields: &[S]) -> Option<&'v Value> {
    let step = |value: &'v Value, field: &S| match value {
        Value::Array(items) => items.get(field.as_ref().parse::<usize>().ok()?),
        _ => value.get(field.as_ref()),
    };
    fields.iter().try_fold(value, step).filter(|value| !value.is_null())
}

impl Stop<'_> {
    /// A failure that names the field of `expr`, within its resource if it has one.
    pub(crate) fn failed(expr: &Expr, message: impl std::fmt::Display) -> Self {
        let mut segments = expr.site.path.segments().get(1..).unwrap_or_default();
        if let [Segment::Key(_), Segment::Index(_), rest @ ..] = segments {
            segments = match rest {
                [Segment::Key(key), inner @ ..] if key == "template" && !inner.is_empty() => inner,
                _ => rest,
            };
        }
        Self::Failed(format!("{}: {message}", segments.iter().cloned().collect::<FieldPath>()))
    }

    /// Turns absence into a failure, where a value is needed.
    pub(crate) fn required(self) -> Self {
        match self {
            Self::Absent(expr, Some(why)) => Self::failed(expr, format_args!("{} is absent: {why}", expr.quoted())),
            Self::Absent(expr, None) | Self::Omitted(expr) => {
                Self::failed(expr, format_args!("{} is absent", expr.quoted()))
            }
            other => other,
        }
    }

    /// An omitted argument is absent: it must not take the whole call's result away with it.
    fn passed(self) -> Self {
        if let Self::Omitted(expr) = self { Self::Absent(expr, None) } else { self }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Omitted(_) | Self::Absent(..) => 0,
            Self::Unknown(_) => 1,
            Self::Failed(_) => 2,
            Self::Refused(_) => 3,
        }
    }
}

/// Gathers the parts of a value. It goes on past a part that waits, so that a failure further on shows at once.
#[derive(Default)]
struct Gathering<'a> {
    stop: Option<Stop<'a>>,
    bytes: usize,
    live: bool,
}

impl<'a> Gathering<'a> {
    fn keep<T>(&mut self, part: Evaluated<'a, T>) -> Option<T> {
        match part {
            Ok(part) => return Some(part),
            Err(stop) if self.stop.as_ref().is_none_or(|worst| stop.rank() > worst.rank()) => self.stop = Some(stop),
            Err(_) => {}
        }
        None
    }

    fn finish(self, value: impl Into<Value>) -> Evaluated<'a> {
        self.stop.map_or_else(|| Ok(Datum { value: Cow::Owned(value.into()), live: self.live }), Err)
    }
}

impl<'w, 'a> Evaluator<'w, 'a> {
    pub(crate) fn new(world: &'w World<'a>, purpose: Purpose, turn: Option<Turn<'a>>) -> Self {
        Self { world, purpose, turns: turn.into_iter().collect(), own: None }
    }

    pub(crate) fn evaluate(&mut self, expr: &'a Expr) -> Evaluated<'a> {
        self.world.spend(expr, 1)?;
        match &expr.kind {
            ExprKind::Invalid => Err(Stop::failed(expr, "the expression is invalid")),
            ExprKind::Literal(value) => Ok(Datum::borrowed(value, false)),
            ExprKind::Reference(root, fields) => {
                let found = self.reference(expr, *root, fields)?;
                if let Cow::Owned(copy) = &found.value {
                    self.weigh(expr, copy)?;
                }
                Ok(found)
            }
            ExprKind::Text(parts) => self.concatenate(parts),
            ExprKind::List(items) => self.list(items),
            ExprKind::Map(entries) => {
                let (mut gathering, mut fields) = (Gathering::default(), Map::new());
                for (key, value) in entries {
                    self.entry(key, value, &mut fields, &mut gathering)?;
                }
                if self.purpose == Purpose::Status && fields.is_empty() && !entries.is_empty() {
                    gathering.keep::<()>(Err(Stop::Omitted(expr)));
                }
                gathering.finish(fields)
            }
            ExprKind::If { condition, then, otherwise } => match (self.truth(condition)?, otherwise) {
                (true, _) => self.evaluate(then),
                (false, Some(otherwise)) => self.evaluate(otherwise),
                (false, None) => Err(Stop::Omitted(expr)),
            },
            ExprKind::Each(each) => self.each(each),
            ExprKind::Call(function, arguments) => self.call(expr, function, arguments),
        }
    }

    /// The value, or none if it is absent.
    fn maybe(&mut self, expr: &'a Expr) -> Evaluated<'a, Option<Datum<'a>>> {
        match self.evaluate(expr) {
            Ok(datum) => Ok(Some(datum).filter(|datum| !datum.value.is_null())),
            Err(Stop::Absent(..) | Stop::Omitted(_)) => Ok(None),
            Err(stop) => Err(stop),
        }
    }

    pub(crate) fn truth(&mut self, expr: &'a Expr) -> Evaluated<'a, bool> {
        Ok(self.maybe(expr)?.is_some_and(|datum| is_truthy(&datum.value)))
    }

    /// A string, number or boolean as text.
    pub(crate) fn text(&mut self, expr: &'a Expr) -> Evaluated<'a, String> {
        let value = self.evaluate(expr)?.value;
        self.weigh(expr, &value)?;
        let not_text = || format!("{} is {}, which cannot be written as text", expr.quoted(), Kinds::of(&value));
        scalar_text(&value).map(Cow::into_owned).ok_or_else(|| Stop::failed(expr, not_text()))
    }

    /// The turns of a loop over `over`.
    pub(crate) fn turns(&mut self, over: &'a Expr) -> Evaluated<'a, Vec<Turn<'a>>> {
        let collection = self.evaluate(over)?;
        let indexes: Vec<Value> = match &*collection.value {
            Value::Array(items) => (0..items.len()).take(limits::ITEMS + 1).map(Value::from).collect(),
            Value::Object(fields) => fields.keys().take(limits::ITEMS + 1).map(|key| key.as_str().into()).collect(),
            other => {
                let message = format!("a loop needs a list or a map, but {} is {}", over.quoted(), Kinds::of(other));
                return Err(Stop::failed(over, message));
            }
        };
        let count = indexes.len();
        self.world.spend(over, count + indexes.iter().map(limits::size).sum::<usize>() / limits::BYTES_PER_STEP)?;
        if count > limits::ITEMS {
            return Err(Stop::failed(over, format_args!("a loop is limited to {} items", limits::ITEMS)));
        }
        let turn = |(position, index): (usize, Value)| {
            let item = collection.at(&[scalar_text(&index).unwrap_or_default()]).unwrap_or(Datum::new(Value::Null));
            Turn { item, index, first: position == 0, last: position + 1 == count }
        };
        Ok(indexes.into_iter().enumerate().map(turn).collect())
    }

    fn reference(&self, expr: &'a Expr, root: Root, fields: &[String]) -> Evaluated<'a> {
        let start = match root {
            Root::Lookup(lookup) => return self.world.lookup(expr, lookup, fields),
            Root::Resource(resource) => return self.world.resource(expr, resource, fields, false),
            Root::Connection(resource) => return self.world.resource(expr, resource, fields, true),
            Root::Loop(depth, Variable::Item) => return follow(expr, &self.turns[depth].item, fields),
            Root::Loop(depth, Variable::Index) => Datum::new(self.turns[depth].index.clone()),
            Root::Loop(depth, Variable::First) => Datum::new(self.turns[depth].first),
            Root::Loop(depth, Variable::Last) => Datum::new(self.turns[depth].last),
            Root::Own(_) => Datum::borrowed(self.own.ok_or_else(|| unknown(expr))?, true),
            Root::Claim => Datum::borrowed(self.world.inputs.claim, false),
            Root::Values => Datum::borrowed(self.world.values, false),
        };
        follow(expr, &start, fields)
    }

    /// Charges for handling `value`, and returns its size.
    fn weigh(&self, expr: &Expr, value: &Value) -> Evaluated<'a, usize> {
        self.world.spend(expr, 0)?;
        let bytes = limits::size(value);
        self.world.spend(expr, bytes / limits::BYTES_PER_STEP)?;
        Ok(bytes)
    }

    /// Evaluates one item of a list or value of a map.
    fn member(&mut self, expr: &'a Expr, gathering: &mut Gathering<'a>) -> Evaluated<'a, Option<Value>> {
        let member = match self.evaluate(expr) {
            Err(Stop::Omitted(_)) => return Ok(None),
            Err(stop) if self.purpose != Purpose::Status => Err(stop.required()),
            other => other,
        };
        let Some(member) = gathering.keep(member) else { return Ok(None) };
        gathering.live |= member.live;
        gathering.bytes += self.weigh(expr, &member.value)?;
        within_limit(expr, gathering.bytes)?;
        Ok(Some(member.value.into_owned()))
    }

    fn entry(
        &mut self,
        key: &'a Expr,
        value: &'a Expr,
        fields: &mut Map<String, Value>,
        gathering: &mut Gathering<'a>,
    ) -> Evaluated<'a, ()> {
        let name = match self.text(key) {
            Err(Stop::Omitted(_)) => return Ok(()),
            Err(Stop::Absent(..) | Stop::Unknown(_)) if self.purpose == Purpose::Status => return Ok(()),
            other => gathering.keep(other.map_err(Stop::required)),
        };
        let member = self.member(value, gathering)?;
        if self.purpose == Purpose::Status {
            gathering.stop.take_if(|stop| matches!(stop, Stop::Absent(..) | Stop::Unknown(_)));
        }
        let Some((name, member)) = name.zip(member) else { return Ok(()) };
        gathering.bytes += name.len();
        within_limit(key, gathering.bytes)?;
        if fields.contains_key(&name) {
            return Err(Stop::failed(key, format_args!("the key{} is given twice", self.shown(&name.into()))));
        }
        fields.insert(name, member);
        Ok(())
    }

    fn list(&mut self, items: &'a [Expr]) -> Evaluated<'a> {
        let (mut gathering, mut list) = (Gathering::default(), Vec::new());
        for item in items {
            match self.member(item, &mut gathering)? {
                Some(Value::Array(spliced)) if item.is_spliced() => list.extend(spliced),
                member => list.extend(member),
            }
        }
        gathering.finish(list)
    }

    fn append(&mut self, part: &'a Expr, text: &mut String, gathering: &mut Gathering<'a>) -> Evaluated<'a, ()> {
        match self.text(part) {
            Err(Stop::Omitted(_)) => {}
            other => text.extend(gathering.keep(other)),
        }
        within_limit(part, text.len())
    }

    fn concatenate(&mut self, parts: &'a [Expr]) -> Evaluated<'a> {
        let (mut gathering, mut text) = (Gathering::default(), String::new());
        for part in parts {
            self.append(part, &mut text, &mut gathering)?;
        }
        gathering.finish(text)
    }

    fn each(&mut self, each: &'a Each) -> Evaluated<'a> {
        let mut gathering = Gathering::default();
        let (mut text, mut list, mut fields) = (String::new(), Vec::new(), Map::new());
        for turn in self.turns(&each.over)? {
            self.turns.push(turn);
            let done = match &each.yields {
                Yields::Text => self.append(&each.body, &mut text, &mut gathering),
                Yields::Map(key) => self.entry(key, &each.body, &mut fields, &mut gathering),
                Yields::List => self.member(&each.body, &mut gathering).map(|member| list.extend(member)),
            };
            self.turns.pop();
            done?;
            self.world.spend(&each.over, 0)?;
        }
        match each.yields {
            Yields::Text => gathering.finish(text),
            Yields::List => gathering.finish(list),
            Yields::Map(_) => gathering.finish(fields),
        }
    }

    /// A scalar for a message, after a space; nothing where it might be secret.
    pub(crate) fn shown(&self, value: &Value) -> String {
        match value {
            _ if self.purpose == Purpose::Secret => String::new(),
            Value::String(text) => format!(" {:?}", corbel_api::naming::truncate(text, 80)),
            Value::Number(_) | Value::Bool(_) => format!(" {value}"),
            _ => String::new(),
        }
    }
}

/// Whether a value is neither null, false, zero nor empty.
pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn unknown<'a>(expr: &Expr) -> Stop<'a> {
    Stop::Unknown(Cause::Value(expr.site.text().unwrap_or_default().to_owned()))
}

fn follow<'a, S: AsRef<str>>(expr: &'a Expr, from: &Datum<'a>, fields: &[S]) -> Evaluated<'a> {
    from.at(fields).ok_or_else(|| if from.live { unknown(expr) } else { Stop::Absent(expr, None) })
}

fn too_large<'a>(expr: &Expr) -> Stop<'a> {
    Stop::failed(expr, format_args!("a value is limited to {} bytes", limits::VALUE_BYTES))
}

fn within_limit<'a>(expr: &Expr, bytes: usize) -> Evaluated<'a, ()> {
    if bytes > limits::VALUE_BYTES { Err(too_large(expr)) } else { Ok(()) }
}
