//! A value as providers know it, and its forms on the wire and in a state.

use std::{collections::BTreeMap, ops::Index};

use rmpv::Value as Packed;
use serde_json::{Number, Value, json};

use super::{Block, Type};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Datum {
    #[default]
    Null,
    /// Known only once a plan has been applied.
    Unknown,
    Bool(bool),
    Number(Number),
    /// Text, or a number that 64 bits cannot hold.
    Text(String),
    /// A list, a set or a tuple.
    List(Vec<Datum>),
    /// A map or an object.
    Map(BTreeMap<String, Datum>),
    /// The value of a dynamic field, with its type constraint.
    Typed(Value, Box<Datum>),
}

impl Index<&str> for Datum {
    type Output = Self;

    /// Null for a key that is not there.
    fn index(&self, key: &str) -> &Self {
        self.entries().and_then(|entries| entries.get(key)).unwrap_or(&Self::Null)
    }
}

impl Datum {
    /// A whole number is the same however it was written.
    pub(crate) fn number(number: Number) -> Self {
        let whole = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15);
        Self::Number(whole.map_or(number, |whole| (whole as i64).into()))
    }

    pub(crate) fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// Null, or text or a collection with nothing in it.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            other => other.is_null(),
        }
    }

    /// Whether this is all that `planned` has promised. The older SDK gives a value that was left out as its zero.
    pub(crate) fn fulfils(&self, planned: &Self) -> bool {
        match (planned, self) {
            (Self::Unknown, _) | (Self::Null, Self::Bool(false)) => true,
            (Self::Null, Self::Number(number)) => number.as_i64() == Some(0),
            (Self::Null, made) => made.is_empty(),
            (Self::List(planned), Self::List(made)) => {
                planned.len() == made.len() && made.iter().zip(planned).all(|(made, planned)| made.fulfils(planned))
            }
            (Self::Map(wanted), Self::Map(made)) => {
                wanted.keys().eq(made.keys()) && made.iter().all(|(key, made)| made.fulfils(&planned[key]))
            }
            _ => self == planned,
        }
    }

    /// Text that is not empty.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub(crate) fn entries(&self) -> Option<&BTreeMap<String, Self>> {
        match self {
            Self::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// Sets an entry. Null becomes a map first, and an unknown map stays unknown.
    pub(crate) fn set(&mut self, key: &str, value: Self) {
        match self {
            Self::Map(entries) => drop(entries.insert(key.to_owned(), value)),
            Self::Null => *self = Self::Map([(key.to_owned(), value)].into()),
            _ => {}
        }
    }

    /// Sorts the sets inside, so that `==` compares values.
    pub(crate) fn sorted(mut self, block: &Block) -> Self {
        self.sort_fields(block);
        self
    }

    fn sort_fields(&mut self, block: &Block) {
        let Self::Map(entries) = self else { return };
        for field in block.fields() {
            entries.get_mut(&field.name).into_iter().for_each(|value| value.sort(&field.of_type));
        }
    }

    fn sort(&mut self, of_type: &Type) {
        match (self, of_type) {
            (object, Type::Object(block)) => object.sort_fields(block),
            (Self::Map(entries), Type::Map(item)) => entries.values_mut().for_each(|value| value.sort(item)),
            (Self::List(items), Type::List(item)) => items.iter_mut().for_each(|value| value.sort(item)),
            (Self::List(items), Type::Set(item)) => {
                items.iter_mut().for_each(|value| value.sort(item));
                items.sort_by_cached_key(Self::pack);
                items.dedup_by(|a, b| a == b && *a != Self::Unknown);
            }
            _ => {}
        }
    }

    /// The MessagePack form.
    pub(crate) fn pack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.packed()).expect("a vector takes every write");
        bytes
    }

    fn packed(&self) -> Packed {
        match self {
            Self::Null => Packed::Nil,
            Self::Unknown => Packed::Ext(0, vec![0]),
            Self::Bool(flag) => (*flag).into(),
            Self::Number(number) => (number.as_i64().map(Packed::from))
                .or(number.as_u64().map(Packed::from))
                .unwrap_or_else(|| number.as_f64().unwrap_or_default().into()),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => Packed::Array(items.iter().map(Self::packed).collect()),
            Self::Map(entries) => {
                Packed::Map(entries.iter().map(|(key, it)| (key.as_str().into(), it.packed())).collect())
            }
            Self::Typed(of_type, value) => Packed::Array(vec![of_type.to_string().into_bytes().into(), value.packed()]),
        }
    }

    /// No bytes at all stand for null.
    pub(crate) fn unpack(mut bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() { Some(Self::Null) } else { Self::unpacked(rmpv::decode::read_value(&mut bytes).ok()?) }
    }

    fn unpacked(packed: Packed) -> Option<Self> {
        let text = |text: rmpv::Utf8String| String::from_utf8_lossy(text.as_bytes()).into_owned();
        Some(match packed {
            Packed::Nil => Self::Null,
            Packed::Ext(..) => Self::Unknown,
            Packed::Boolean(flag) => Self::Bool(flag),
            Packed::Integer(number) => {
                Self::Number(number.as_i64().map(Number::from).or(number.as_u64().map(Number::from))?)
            }
            Packed::F32(_) | Packed::F64(_) => Self::number(Number::from_f64(packed.as_f64()?)?),
            Packed::String(string) => Self::Text(text(string)),
            Packed::Array(items) => match items.as_slice() {
                [Packed::Binary(of_type), value] => {
                    Self::Typed(serde_json::from_slice(of_type).ok()?, Self::unpacked(value.clone())?.into())
                }
                _ => Self::List(items.into_iter().map(Self::unpacked).collect::<Option<_>>()?),
            },
            Packed::Map(entries) => {
                let entry = |(key, value): (Packed, _)| Some((key.as_str()?.to_owned(), Self::unpacked(value)?));
                Self::Map(entries.into_iter().map(entry).collect::<Option<_>>()?)
            }
            Packed::Binary(_) => return None,
        })
    }

    /// As in OpenTofu's state files. What a failed apply has left unknown is null there.
    pub(crate) fn to_state(&self) -> Value {
        self.to_json(&|of_type, value| json!({"type": of_type, "value": value}))
    }

    /// As people write it.
    pub(crate) fn to_plain(&self) -> Value {
        self.to_json(&|_, value| value)
    }

    fn to_json(&self, typed: &impl Fn(&Value, Value) -> Value) -> Value {
        match self {
            Self::Null | Self::Unknown => Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(number) => number.clone().into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(|item| item.to_json(typed)).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key, value.to_json(typed))).collect(),
            Self::Typed(of_type, value) => typed(of_type, value.to_json(typed)),
        }
    }
}
