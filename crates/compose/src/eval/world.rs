//! What one pass has found out so far about a composition's lookups and resources.

use std::{borrow::Cow, cell::Cell, collections::BTreeMap};

use corbel_api::{Cause, Object, ResourceId};
use serde_json::{Map, Value};

use super::{Datum, Evaluated, Stop, follow, unknown};
use crate::{Inputs, limits, syntax::Expr};

pub(crate) struct World<'a> {
    pub(crate) inputs: &'a Inputs<'a>,
    pub(super) values: &'a Value,
    pub(crate) lookups: Vec<Found<'a>>,
    pub(crate) resources: Vec<Composed>,
    steps: Cell<usize>,
}

/// What came of a lookup.
#[derive(Clone)]
pub(crate) enum Found<'a> {
    /// What it waits for.
    Unknown(Cause),
    Absent,
    One(&'a Object),
    Several(&'a [Object]),
}

/// Which children a resource stands for.
#[derive(Clone)]
pub(crate) enum Composed {
    /// Its `when` or `forEach` has no value.
    Undecided,
    LeftOut,
    One(ResourceId),
    /// The items of a `forEach` that are not left out. One whose `when` has no value has no child yet.
    Keyed(BTreeMap<String, Option<ResourceId>>),
}

impl<'a> World<'a> {
    pub(crate) fn new(inputs: &'a Inputs<'a>, values: &'a Value, lookups: usize, resources: usize) -> Self {
        let (lookups, resources) =
            (vec![Found::Unknown(Cause::Lookup(String::new())); lookups], vec![Composed::Undecided; resources]);
        Self { inputs, values, lookups, resources, steps: Cell::new(0) }
    }

    pub(super) fn spend(&self, expr: &Expr, steps: usize) -> Evaluated<'a, ()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > limits::STEPS {
            return Err(Stop::failed(expr, format_args!("rendering is limited to {} steps", limits::STEPS)));
        }
        Ok(())
    }

    pub(super) fn lookup(&self, expr: &'a Expr, lookup: usize, fields: &[String]) -> Evaluated<'a> {
        match &self.lookups[lookup] {
            Found::Unknown(what) => Err(Stop::Unknown(what.clone())),
            Found::Absent => Err(Stop::Absent(expr, Some("the lookup found nothing".to_owned()))),
            Found::One(object) => awaiting(follow(expr, &Datum::borrowed(object, true), fields), Cause::Lookup),
            Found::Several(objects) => match fields.split_first() {
                None => Ok(Datum::new(objects.iter().map(|object| (**object).clone()).collect::<Value>())),
                Some((position, rest)) => {
                    let object = position.parse().ok().and_then(|position: usize| objects.get(position));
                    follow(expr, &Datum::borrowed(object.ok_or(Stop::Absent(expr, None))?, false), rest)
                }
            },
        }
    }

    /// Reads a resource's children, or their connection Secrets.
    pub(super) fn resource(&self, expr: &'a Expr, resource: usize, fields: &[String], secret: bool) -> Evaluated<'a> {
        let read = |id: &ResourceId| {
            let found = if secret {
                let data = self.inputs.connections.get(id);
                data.map(|data| Cow::Owned(data.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()))
            } else {
                self.inputs.observed.get(id).map(|object| Cow::Borrowed(&**object))
            };
            found.map(|value| Datum { value, live: true }).ok_or_else(|| unknown(expr))
        };
        let read_at = |id: &ResourceId, path: &[String]| {
            awaiting(read(id).and_then(|child| follow(expr, &child, path)), |expression| match secret {
                true => Cause::Connection { expression, resource: id.clone(), key: path.first().cloned() },
                false => Cause::Field { expression, resource: id.clone(), path: path.to_vec() },
            })
        };
        let read_child = |child: &Option<ResourceId>| read(child.as_ref().ok_or_else(|| unknown(expr))?);
        match (&self.resources[resource], fields.split_first()) {
            (Composed::Undecided, _) => Err(unknown(expr)),
            (Composed::LeftOut, _) => Err(Stop::Absent(expr, Some("the resource is left out".to_owned()))),
            (Composed::One(id), _) => read_at(id, fields),
            (Composed::Keyed(children), Some((key, rest))) => match children.get(key) {
                Some(child) => read_at(child.as_ref().ok_or_else(|| unknown(expr))?, rest),
                None => Err(Stop::Absent(expr, Some("no item has that key".to_owned()))),
            },
            (Composed::Keyed(children), None) => {
                let entry = |(key, child): (&String, _)| Ok((key.clone(), read_child(child)?.value.into_owned()));
                let all: Map<String, Value> = children.iter().map(entry).collect::<Evaluated<_>>()?;
                Ok(Datum { value: Cow::Owned(all.into()), live: true })
            }
        }
    }
}

/// Says more exactly what a value that is not known waits for.
fn awaiting<'a>(value: Evaluated<'a>, cause: impl FnOnce(String) -> Cause) -> Evaluated<'a> {
    match value {
        Err(Stop::Unknown(Cause::Value(expression))) => Err(Stop::Unknown(cause(expression))),
        other => other,
    }
}
