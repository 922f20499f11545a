//! What a function takes. Arguments are checked as strictly as Go checks them, so that a template that works here
//! also works in the real function.

use std::ops::Deref;

use super::{Time, Version};
use crate::template::{
    budget::Budget,
    value::{Element, Map, NOT_TEXT, Value},
};

#[derive(Clone, Copy, PartialEq)]
enum Parameter {
    /// `string`: UTF-8.
    Text,
    /// `raw`: a string of any bytes.
    Raw,
    Int,
    Float,
    Bool,
    List,
    Map,
    Time,
    Version,
    /// `any`: measured, so the function may walk it.
    Any,
    /// `ref`: anything, which the function may pass on but must not walk.
    Reference,
}

/// Parameters, written as in `"string int any..."`.
#[derive(Clone)]
pub(super) struct Signature {
    parameters: Vec<Parameter>,
    /// Whether the last stands for any number of arguments.
    is_variadic: bool,
    only_selects: bool,
}

impl Signature {
    /// A closing `-> part` marks a function that gives back a part of an argument, which costs nothing.
    pub(super) fn parse(text: &str) -> Self {
        let list = text.trim_end_matches(" -> part");
        let parameter = |word| match word {
            "string" => Parameter::Text,
            "raw" => Parameter::Raw,
            "int" => Parameter::Int,
            "float" => Parameter::Float,
            "bool" => Parameter::Bool,
            "list" => Parameter::List,
            "map" => Parameter::Map,
            "time" => Parameter::Time,
            "version" => Parameter::Version,
            "any" => Parameter::Any,
            "ref" => Parameter::Reference,
            _ => unreachable!("{word} is not a type of parameter"),
        };
        let parameters = list.trim_end_matches("...").split_whitespace().map(parameter).collect();
        Self { parameters, is_variadic: list.ends_with("..."), only_selects: list != text }
    }

    pub(super) fn only_selects(&self) -> bool {
        self.only_selects
    }

    pub(super) fn takes(&self, count: usize) -> bool {
        count == self.fixed() || (self.is_variadic && count > self.fixed())
    }

    fn fixed(&self) -> usize {
        self.parameters.len() - usize::from(self.is_variadic)
    }

    pub(super) fn bind(&self, mut values: Vec<Value>, budget: &mut Budget) -> Result<Arguments, String> {
        let (fixed, given) = (self.fixed(), values.len());
        if !self.takes(given) {
            let at_least = if self.is_variadic { "at least " } else { "" };
            let plural = if fixed == 1 { "" } else { "s" };
            return Err(format!("it takes {at_least}{fixed} argument{plural}, but is given {given}"));
        }
        for (position, value) in values.iter_mut().enumerate() {
            let parameter = self.parameters[position.min(fixed)];
            if let (Parameter::Map, Value::Missing) = (parameter, &*value) {
                *value = Value::Map(budget.nil_map());
            }
            parameter.admit(value).map_err(|cause| format!("argument {}: {cause}", position + 1))?;
            match parameter {
                Parameter::Any => budget.measure(value)?,
                _ => budget.spend_bytes(value.as_string().map_or(0, <[u8]>::len))?,
            }
        }
        Ok(Arguments(values))
    }
}

impl Parameter {
    fn admit(self, value: &Value) -> Result<(), String> {
        let wanted = match (self, value) {
            (Self::Any | Self::Reference, _)
            | (Self::Text | Self::Raw, Value::Text(_))
            | (Self::Raw, Value::Binary(_))
            | (Self::Int | Self::Float, Value::Int(_))
            | (Self::Float, Value::Float(_))
            | (Self::Bool, Value::Bool(_))
            | (Self::List, Value::List(_))
            | (Self::Map, Value::Map(Map { element: Element::Any, .. }))
            | (Self::Time, Value::Time(_))
            | (Self::Version, Value::Version(_)) => return Ok(()),
            (Self::Text, Value::Binary(_)) => return Err(NOT_TEXT.to_owned()),
            (Self::Text | Self::Raw, _) => "a string",
            (Self::Int, _) => "an int, as `int` gives",
            (Self::Float, _) => "a float",
            (Self::Bool, _) => "a boolean",
            (Self::List, _) => "a list",
            (Self::Map, _) => "a map",
            (Self::Time, _) => "a time",
            (Self::Version, _) => "a version",
        };
        let given = if value.is_nil() { "no value" } else { value.type_name() };
        Err(format!("expected {wanted}, but got {given}"))
    }
}

/// Arguments that fit their signature. Asking for another type than it names is a bug in the function.
pub(super) struct Arguments(Vec<Value>);

impl Deref for Arguments {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

macro_rules! getter {
    ($name:ident -> $result:ty, $pattern:pat => $value:expr) => {
        pub(super) fn $name(&self, position: usize) -> $result {
            match &self[position] {
                $pattern => $value,
                _ => unreachable!("the signature names another type than {}", stringify!($name)),
            }
        }
    };
}

impl Arguments {
    getter!(text -> &str, Value::Text(text) => text);
    getter!(int -> i64, Value::Int(integer) => *integer);
    getter!(list -> &[Value], Value::List(list) => &list.items);
    getter!(map -> &Map, Value::Map(map) => map);
    getter!(time -> &Time, Value::Time(time) => time);
    getter!(version -> &Version, Value::Version(version) => version);

    pub(super) fn raw(&self, position: usize) -> &[u8] {
        self[position].as_string().unwrap_or_default()
    }

    /// An `int` that must not be negative.
    pub(super) fn count(&self, position: usize) -> Result<usize, String> {
        self.int(position).try_into().map_err(|_| format!("argument {} must not be negative", position + 1))
    }

    pub(super) fn maps_from(&self, first: usize) -> impl Iterator<Item = &Map> {
        (first..self.len()).map(|position| self.map(position))
    }

    pub(super) fn texts_from(&self, first: usize) -> impl Iterator<Item = &str> {
        (first..self.len()).map(|position| self.text(position))
    }
}
