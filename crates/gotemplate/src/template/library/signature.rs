//! What a function takes. Arguments are checked as strictly as Go checks them, so that a template that works here
//! also works in the real function.

use std::ops::Deref;

use super::{Time, Version};
use crate::template::{
    budget::Budget,
    value::{Element, Map, NOT_TEXT, Value},
};

/// Parameters, written as in `"string int any..."`.
#[derive(Clone)]
pub(super) struct Signature {
    parameters: Vec<&'static str>,
    /// Whether the last stands for any number of arguments.
    is_variadic: bool,
    pub(super) only_selects: bool,
}

impl Signature {
    /// A closing `-> part` marks a function that gives back a part of an argument, which costs nothing.
    pub(super) fn parse(text: &'static str) -> Self {
        let list = text.trim_end_matches(" -> part");
        let parameters = list.trim_end_matches("...").split_whitespace().collect();
        Self { parameters, is_variadic: list.ends_with("..."), only_selects: list != text }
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
            if parameter == "map" && matches!(value, Value::Missing) {
                *value = Value::Map(budget.nil_map());
            }
            admit(parameter, value).map_err(|cause| format!("argument {}: {cause}", position + 1))?;
            match parameter {
                "any" => budget.measure(value)?,
                _ => budget.spend_bytes(value.as_string().map_or(0, <[u8]>::len))?,
            }
        }
        Ok(Arguments(values))
    }
}

/// Checks an argument against the type of its parameter.
fn admit(parameter: &str, value: &Value) -> Result<(), String> {
    let (wanted, fits) = match parameter {
        // An `any` is measured, so the function may walk it. It may pass a `ref` on, but must not walk it.
        "any" | "ref" => return Ok(()),
        // A `string` is UTF-8, and a `raw` is a string of any bytes.
        "string" if matches!(value, Value::Binary(_)) => return Err(NOT_TEXT.to_owned()),
        "string" | "raw" => ("a string", value.as_string().is_some()),
        "int" => ("an int, as `int` gives", matches!(value, Value::Int(_))),
        "float" => ("a float", matches!(value, Value::Int(_) | Value::Float(_))),
        "bool" => ("a boolean", matches!(value, Value::Bool(_))),
        "list" => ("a list", matches!(value, Value::List(_))),
        "map" => ("a map", matches!(value, Value::Map(Map { element: Element::Any, .. }))),
        "time" => ("a time", matches!(value, Value::Time(_))),
        "version" => ("a version", matches!(value, Value::Version(_))),
        _ => unreachable!("{parameter} is not a type of parameter"),
    };
    let given = if value.is_nil() { "no value" } else { value.type_name() };
    if fits { Ok(()) } else { Err(format!("expected {wanted}, but got {given}")) }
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
