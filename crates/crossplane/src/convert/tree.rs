//! An object whose values are expressions. Patches apply to it as they would to the object itself.

use std::collections::BTreeMap;

use corbel_compose::Segment;
use serde_json::Value;

use super::expr::{Expr, Form};
use crate::{merge::Merge, patch::ValueType};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Tree {
    Value(Expr),
    /// One that is not `own` was made for a patch, and exists only if something in it does.
    Map {
        fields: BTreeMap<String, Self>,
        is_own: bool,
    },
    List {
        items: Vec<Option<Self>>,
        is_own: bool,
    },
    /// `then` if all of `needs` are there.
    When {
        needs: Vec<Expr>,
        then: Box<Self>,
        otherwise: Option<Box<Self>>,
    },
    /// Maps, each over the one before.
    Merge(Vec<Self>),
    /// Lists, one after the other.
    Concat(Vec<Self>),
}

impl From<Expr> for Tree {
    fn from(expr: Expr) -> Self {
        Self::Value(expr)
    }
}

impl Tree {
    /// A fixed value; nothing for null, which the API server drops.
    pub(super) fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => return None,
            Value::Object(fields) => Self::map(fields.iter().filter_map(|(key, it)| Some((key, Self::of(it)?)))),
            Value::Array(items) => Self::List { items: items.iter().map(Self::of).collect(), is_own: true },
            _ => Expr::literal(value.clone()).into(),
        })
    }

    pub(super) fn map<K: Into<String>, V: Into<Self>>(fields: impl IntoIterator<Item = (K, V)>) -> Self {
        Self::Map { fields: fields.into_iter().map(|(key, tree)| (key.into(), tree.into())).collect(), is_own: true }
    }

    /// A value that may be absent.
    pub(super) fn optional(expr: Expr) -> Self {
        Self::from(expr.clone()).needing(vec![expr])
    }

    pub(super) fn needing(self, needs: Vec<Expr>) -> Self {
        if needs.is_empty() { self } else { Self::When { needs, then: Box::new(self), otherwise: None } }
    }

    /// What it needs in order to be there, and what it is then.
    pub(super) fn split(self) -> (Vec<Expr>, Self) {
        match self {
            Self::When { needs, then, otherwise: None } => {
                let (inner, then) = then.split();
                ([needs, inner].concat(), then)
            }
            other => (Vec::new(), other),
        }
    }

    /// This, or `fallback` where this is absent.
    pub(super) fn or(self, fallback: Option<Self>) -> Self {
        let Self::When { needs, then, otherwise } = self else { return self };
        let otherwise = match (otherwise, fallback) {
            (Some(otherwise), fallback) => Some(otherwise.or(fallback)),
            (None, Some(Self::When { needs: same, otherwise, .. })) if same == needs => otherwise.map(|tree| *tree),
            (None, fallback) => fallback,
        };
        Self::When { needs, then, otherwise: otherwise.map(Box::new) }
    }

    pub(super) fn kind(&self) -> Option<ValueType> {
        match self {
            Self::Value(expr) => expr.kind,
            Self::Map { .. } | Self::Merge(_) => Some(ValueType::Object),
            Self::List { .. } | Self::Concat(_) => Some(ValueType::Array),
            Self::When { then, otherwise, .. } => then.kind().or_else(|| otherwise.as_ref()?.kind()),
        }
    }

    /// Whether `test` holds for this or anything in it.
    pub(super) fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub(super) fn children(&self) -> Vec<&Self> {
        match self {
            Self::Value(_) => Vec::new(),
            Self::Map { fields, .. } => fields.values().collect(),
            Self::List { items, .. } => items.iter().flatten().collect(),
            Self::When { then, otherwise, .. } => [&**then].into_iter().chain(otherwise.as_deref()).collect(),
            Self::Merge(parts) | Self::Concat(parts) => parts.iter().collect(),
        }
    }

    /// What is at `path`; nothing if nothing ever is.
    pub(super) fn read(&self, path: &[Segment]) -> Result<Option<Self>, String> {
        let Some((first, rest)) = path.split_first() else { return Ok(Some(self.clone())) };
        let inner = match (self, first) {
            (Self::Map { fields, .. }, Segment::Key(key)) => fields.get(key),
            (Self::List { items, .. }, Segment::Index(index)) => items.get(*index).and_then(Option::as_ref),
            (Self::Map { .. } | Self::List { .. } | Self::Value(Expr { form: Form::Literal(_), .. }), _) => None,
            (Self::When { needs, then, otherwise }, _) => {
                let otherwise = otherwise.as_ref().map(|tree| tree.read(path)).transpose()?.flatten();
                return match then.read(path)? {
                    Some(then) => Ok(Some(then.needing(needs.clone()).or(otherwise))),
                    None if otherwise.is_none() => Ok(None),
                    None => Err("it reads a field that another patch may remove".to_owned()),
                };
            }
            (Self::Value(_) | Self::Merge(_) | Self::Concat(_), _) => {
                let field = self.clone().into_closed_expr()?.at(path.iter().map(name).collect());
                return Ok(Some(if field.waits() { field.into() } else { Self::optional(field) }));
            }
        };
        inner.map_or(Ok(None), |inner| inner.read(rest))
    }

    /// `old` after a patch that writes `value` to `path`.
    pub(super) fn patched(
        old: Option<Self>,
        path: &[Segment],
        value: &Self,
        how: Option<Merge>,
    ) -> Result<Self, String> {
        let Some((first, rest)) = path.split_first() else {
            return match (old, how) {
                (Some(old), Some(how)) => old.merged(value.clone(), how),
                (old, _) => Ok(value.clone().or(old)),
            };
        };
        let old = old.unwrap_or_else(|| match first {
            Segment::Key(_) => Self::Map { fields: BTreeMap::new(), is_own: false },
            Segment::Index(_) => Self::List { items: Vec::new(), is_own: false },
        });
        let may_be_map = old.kind().is_none_or(|kind| kind == ValueType::Object);
        match (old, first) {
            (Self::Map { mut fields, is_own }, Segment::Key(key)) => {
                let inner = Self::patched(fields.remove(key), rest, value, how)?;
                fields.insert(key.clone(), inner);
                Ok(Self::Map { fields, is_own })
            }
            (Self::List { mut items, is_own }, Segment::Index(index)) if *index <= items.len() + MOST_HOLES => {
                items.resize(items.len().max(index + 1), None);
                items[*index] = Some(Self::patched(items[*index].take(), rest, value, how)?);
                Ok(Self::List { items, is_own })
            }
            (Self::Merge(mut layers), Segment::Key(_)) if matches!(layers.last(), Some(Self::Map { .. })) => {
                let top = Self::patched(layers.pop(), path, value, how)?;
                layers.push(top);
                Ok(Self::Merge(layers))
            }
            (Self::Concat(mut lists), Segment::Index(index)) if matches!(&lists[0], Self::List { items, .. } if *index < items.len()) =>
            {
                lists[0] = Self::patched(Some(lists[0].clone()), path, value, how)?;
                Ok(Self::Concat(lists))
            }
            (old, _) if may_be_map && path.iter().all(|segment| matches!(segment, Segment::Key(_))) => {
                Ok(Self::Merge([old.layers(), vec![Self::patched(None, path, value, how)?]].concat()))
            }
            _ => Err("it writes into a value whose shape is not known beforehand".to_owned()),
        }
    }

    fn layers(self) -> Vec<Self> {
        if let Self::Merge(layers) = self { layers } else { vec![self] }
    }

    fn merged(self, new: Self, how: Merge) -> Result<Self, String> {
        let guess = if how.append && !how.keep { ValueType::Array } else { ValueType::Object };
        let is_empty = matches!(&self, Self::List { items, .. } if items.is_empty())
            || matches!(&self, Self::Value(expr) if expr.as_str() == Some(""));
        Ok(match self.kind().or(new.kind()).unwrap_or(guess) {
            _ if is_empty => new.or(Some(self)),
            ValueType::Array if how.append => match self {
                Self::Concat(lists) => Self::Concat([lists, vec![new]].concat()),
                list => Self::Concat(vec![list, new]),
            },
            ValueType::Object if how.append && self.any(&|tree| tree.kind() == Some(ValueType::Array)) => {
                return Err("it appends to lists inside a map".to_owned());
            }
            ValueType::Object if how.keep => Self::Merge([vec![new], self.layers()].concat()),
            ValueType::Object => Self::Merge([self.layers(), vec![new]].concat()),
            _ if how.keep => self.or(Some(new)),
            _ => new.or(Some(self)),
        })
    }

    /// The paths that exist and that `path` matches, where `*` is any index or key.
    pub(super) fn expand(&self, path: &[Segment]) -> Result<Vec<Vec<Segment>>, String> {
        let Some((first, rest)) = path.split_first() else { return Ok(vec![Vec::new()]) };
        let children: Vec<(Segment, &Self)> = match self {
            Self::Map { fields, .. } => fields.iter().map(|(key, tree)| (Segment::Key(key.clone()), tree)).collect(),
            Self::List { items, .. } => {
                items.iter().enumerate().filter_map(|(at, item)| Some((Segment::Index(at), item.as_ref()?))).collect()
            }
            _ => return Err("its wildcard runs over a value that another patch wrote".to_owned()),
        };
        let mut found = Vec::new();
        for (segment, child) in children.into_iter().filter(|(segment, _)| name(first) == "*" || segment == first) {
            found.extend(child.expand(rest)?.into_iter().map(|inner| [vec![segment.clone()], inner].concat()));
        }
        Ok(found)
    }

    /// One expression for the whole tree, and what it needs.
    pub(super) fn into_expr(self) -> Result<(Vec<Expr>, Expr), String> {
        let kind = self.kind();
        let closed = |trees: Vec<Self>| trees.into_iter().map(Self::into_closed_expr).collect::<Result<Vec<_>, _>>();
        let (needs, tree) = self.split();
        let expr = match tree {
            Self::Value(expr) => expr,
            Self::Map { fields, .. } => {
                let entries = fields.into_iter().flat_map(|(key, tree)| [Expr::literal(key).into(), tree]);
                Expr::call("dict", closed(entries.collect())?)
            }
            Self::List { items, .. } => Expr::call("list", closed(items.into_iter().flatten().collect())?),
            Self::Merge(layers) => Expr::call("merge", closed(layers)?),
            Self::Concat(lists) => Expr::call("concat", closed(lists)?),
            Self::When { needs: tested, then, otherwise } => {
                let (inner, then) = then.into_expr()?;
                let tested = [tested, inner].concat();
                let (last, otherwise) = otherwise.ok_or("it has no value")?.into_expr()?;
                let either = match otherwise.form {
                    _ if !then.follows(&tested) => Expr::call("if", [Expr::all_present(&tested), then, otherwise]),
                    Form::Call("default", others) if !last.is_empty() => {
                        Expr::call("default", [vec![then], others].concat())
                    }
                    _ => Expr::call("default", [then, otherwise]),
                };
                let either = either.of_kind(kind);
                return Ok(([needs, if last.is_empty() { last } else { vec![either.clone()] }].concat(), either));
            }
        };
        Ok((needs, expr.of_kind(kind)))
    }

    /// One expression that leaves its key or item out where the tree is absent.
    pub(super) fn into_closed_expr(self) -> Result<Expr, String> {
        let (needs, expr) = self.into_expr()?;
        let kind = expr.kind;
        Ok(match &needs[..] {
            [] => expr,
            _ if expr.follows(&needs) => Expr::call("optional", [expr]).of_kind(kind),
            _ => Expr::call("if", [Expr::all_present(&needs), expr]).of_kind(kind),
        })
    }
}

/// Later patches may fill the items that a patch skips, but a path must not ask for much memory.
const MOST_HOLES: usize = 1024;

/// A segment as a field of a reference.
pub(super) fn name(segment: &Segment) -> String {
    match segment {
        Segment::Key(key) => key.clone(),
        Segment::Index(index) => index.to_string(),
    }
}

pub(super) fn keys(names: &[&str]) -> Vec<Segment> {
    names.iter().map(|name| Segment::Key((*name).to_owned())).collect()
}
