//! The values of a running template.

use std::{
    cell::{Ref, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::library::{Condition, Time, Version};
use crate::{Operand, Shape, format_operands};

pub(super) type Entries = BTreeMap<Rc<str>, Value>;

#[derive(Clone)]
pub(super) enum Value {
    /// What a field that a map lacks gives. Its fields are missing too.
    Missing,
    /// A null in a map or a list. It has no fields.
    Nil,
    Bool(bool),
    /// What literals and counts are.
    Int(i64),
    /// What the numbers of objects and the results of arithmetic are.
    Int64(i64),
    Float(f64),
    Text(Rc<str>),
    /// A Go string that is not UTF-8, as `b64dec` can give.
    Binary(Rc<[u8]>),
    /// A `[]byte`.
    Bytes(Rc<[u8]>),
    List(List),
    Map(Map),
    Time(Rc<Time>),
    Version(Rc<Version>),
    Condition(Rc<Condition>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Yaml,
}

/// The static type of a list's items or a map's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Any,
    Text,
    Int,
    Bytes,
    List,
}

#[derive(Clone)]
pub(super) struct List {
    pub(super) items: Rc<[Value]>,
    pub(super) element: Element,
    /// Go's nil slice is empty, but `null` in JSON.
    pub(super) is_nil: bool,
    /// How many lists lie directly in one another here.
    pub(super) depth: u8,
}

/// All copies of a map see its changes. Only the budget makes one.
#[derive(Clone)]
pub(super) struct Map {
    pub(super) shared: Rc<RefCell<Entries>>,
    pub(super) element: Element,
    pub(super) is_nil: bool,
}

impl Map {
    pub(super) fn entries(&self) -> Ref<'_, Entries> {
        self.shared.borrow()
    }

    pub(super) fn get(&self, key: &str) -> Option<Value> {
        self.entries().get(key).cloned()
    }

    pub(super) fn insert(&self, key: Rc<str>, value: Value) {
        self.shared.borrow_mut().insert(key, value.stored());
    }

    /// What Go gives for a key that is not there.
    pub(super) fn zero(&self) -> Value {
        match self.element {
            Element::Text => "".into(),
            Element::Bytes => Value::Bytes([].into()),
            _ => Value::Nil,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl Value {
    /// A Go string.
    pub(super) fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        String::from_utf8(bytes.into()).map_or_else(|error| Self::Binary(error.into_bytes().into()), Self::from)
    }

    pub(super) fn list(element: Element, items: impl IntoIterator<Item = Self>) -> Self {
        let items: Rc<[Self]> = items.into_iter().map(Self::stored).collect();
        let depths = items.iter().map(|item| if let Self::List(list) = item { list.depth } else { 0 });
        Self::List(List { depth: depths.max().unwrap_or(0).saturating_add(1), items, element, is_nil: false })
    }

    pub(super) fn texts<'a>(items: impl IntoIterator<Item = &'a str>) -> Self {
        Self::list(Element::Text, items.into_iter().map(Self::from))
    }

    pub(super) fn or_nil_if_empty(self) -> Self {
        match self {
            Self::List(list) => Self::List(List { is_nil: list.items.is_empty(), ..list }),
            other => other,
        }
    }

    /// The value as a map or a list holds it.
    pub(super) fn stored(self) -> Self {
        if self.is_nil() { Self::Nil } else { self }
    }

    pub(super) fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    pub(super) fn as_integer(&self) -> Option<i64> {
        if let Self::Int(integer) | Self::Int64(integer) = self { Some(*integer) } else { None }
    }

    /// The bytes of a string, UTF-8 or not.
    pub(super) fn as_string(&self) -> Option<&[u8]> {
        match self {
            Self::Text(text) => Some(text.as_bytes()),
            Self::Binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(super) fn length(&self) -> Option<usize> {
        match self {
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.items.len()),
            Self::Map(map) => Some(map.entries().len()),
            _ => self.as_string().map(<[u8]>::len),
        }
    }

    pub(super) fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(integer) | Self::Int64(integer) => *integer != 0,
            Self::Float(float) => *float != 0.0,
            _ => self.length() != Some(0),
        }
    }

    /// As `%T` prints it.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "<nil>",
            Self::Bytes(_) => "[]uint8",
            Self::List(List { element: Element::Text, .. }) => "[]string",
            Self::List(List { element: Element::Int, .. }) => "[]int",
            Self::List(List { element: Element::List, .. }) => "[][]interface {}",
            Self::List(_) => "[]interface {}",
            Self::Map(Map { element: Element::Text, .. }) => "map[string]string",
            Self::Map(Map { element: Element::Bytes, .. }) => "map[string][]uint8",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
            Self::Condition(_) => "v1.Condition",
            _ => self.kind(),
        }
    }

    /// As `kindOf` gives it.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) | Self::Binary(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Time(_) | Self::Condition(_) => "struct",
            Self::Version(_) => "ptr",
        }
    }
}

/// These walk a whole value, which may hold itself. The budget must have measured it first.
impl Value {
    /// Go's `reflect.DeepEqual`, for which the `int` 1 is not the `int64` 1.
    pub(super) fn equals(&self, other: &Self) -> bool {
        self.type_name() == other.type_name()
            && match (self, other) {
                (Self::List(a), Self::List(b)) => {
                    (a.is_nil, a.items.len()) == (b.is_nil, b.items.len())
                        && a.items.iter().zip(&*b.items).all(|(a, b)| a.equals(b))
                }
                (Self::Map(a), Self::Map(b)) => {
                    (a.is_nil, self.length()) == (b.is_nil, other.length())
                        && a.entries().iter().all(|(key, a)| b.get(key).is_some_and(|b| a.equals(&b)))
                }
                (Self::Float(a), Self::Float(b)) => a == b,
                (Self::Int(a) | Self::Int64(a), _) => Some(*a) == other.as_integer(),
                (Self::Text(_) | Self::Binary(_), _) => self.as_string() == other.as_string(),
                _ => self.to_text() == other.to_text(),
            }
    }

    /// As `%v` prints it.
    pub(super) fn to_text(&self) -> String {
        let Self::Text(text) = self else { return format_operands("%v", &[self.to_operand()], usize::MAX) };
        text.to_string()
    }

    pub(super) fn to_operand(&self) -> Operand {
        let shape = match self {
            Self::Missing | Self::Nil => Shape::Nil,
            Self::Bool(flag) => Shape::Bool(*flag),
            Self::Int(integer) | Self::Int64(integer) => Shape::Integer(*integer),
            Self::Float(float) => Shape::Float(*float),
            Self::Text(text) => Shape::Text(text.to_string()),
            Self::Binary(bytes) => Shape::Text(String::from_utf8_lossy(bytes).into()),
            Self::Bytes(bytes) => Shape::Bytes(bytes.to_vec()),
            Self::List(list) => Shape::List(list.items.iter().map(Self::to_operand).collect()),
            Self::Map(map) => {
                Shape::Map(map.entries().iter().map(|(key, value)| (key.to_string(), value.to_operand())).collect())
            }
            Self::Time(time) => Shape::Text(time.to_string()),
            Self::Version(version) => Shape::Text(version.parsed.to_string()),
            Self::Condition(condition) => Shape::Text(condition.to_string()),
        };
        Operand { type_name: self.type_name(), shape }
    }

    /// As the library that writes `format` sees it.
    pub(super) fn export(&self, format: Format) -> Result<serde_json::Value, String> {
        let is_json = format == Format::Json;
        Ok(match self {
            Self::Missing | Self::Nil => ().into(),
            Self::List(List { is_nil: true, .. }) | Self::Map(Map { is_nil: true, .. }) if is_json => ().into(),
            Self::Bool(flag) => (*flag).into(),
            Self::Int(integer) | Self::Int64(integer) => (*integer).into(),
            Self::Float(float) => serde_json::Number::from_f64(*float).ok_or("the number is not finite")?.into(),
            Self::Text(text) => (**text).into(),
            Self::Binary(_) => return Err(NOT_TEXT.to_owned()),
            Self::Bytes(bytes) if is_json => BASE64_STANDARD.encode(bytes).into(),
            Self::Bytes(bytes) => bytes.to_vec().into(),
            Self::List(list) => list.items.iter().map(|item| item.export(format)).collect::<Result<_, _>>()?,
            Self::Map(map) => {
                let entry = |(key, value): (&Rc<str>, &Self)| Ok((key.to_string(), value.export(format)?));
                map.entries().iter().map(entry).collect::<Result<_, String>>()?
            }
            Self::Time(time) => time.to_rfc3339().into(),
            Self::Version(version) => version.parsed.to_string().into(),
            Self::Condition(condition) if is_json => condition.to_json(),
            Self::Condition(condition) => condition.to_yaml_fields(),
        })
    }
}

pub(super) const NOT_TEXT: &str = "the string is not valid UTF-8; it can only be encoded or hashed";
