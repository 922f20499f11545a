//! Reads a document by hand, so that every mistake is reported, and at its own place.

use std::cell::RefCell;

use corbel_compose::{
    Diagnostic, FieldPath, Segment, did_you_mean,
    schema::{self, Unanswered},
};
use regex::Regex;
use serde_json::{Map, Value};

use crate::path::Path;

/// Which of Crossplane's two implementations of patches and environments a document is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// A Composition's own fields. The API server fills in defaults and drops unknown fields.
    Core,
    /// A function's input. It has few defaults, refuses unknown fields, and sees every number as a float.
    Function,
}

/// Runs `read` on `value`, and returns its result with what it found wrong.
pub(crate) fn read<T>(value: &Value, dialect: Dialect, read: impl FnOnce(Node<'_>) -> T) -> (T, Vec<Diagnostic>) {
    let found = RefCell::default();
    let result = read(Node { value, dialect, parent: None, found: &found });
    (result, found.into_inner())
}

/// The errors among `found` as one message, if there are any.
pub(crate) fn errors(found: &[Diagnostic]) -> Option<String> {
    let errors: Vec<String> = found.iter().filter(|found| found.is_error()).map(ToString::to_string).collect();
    (!errors.is_empty()).then(|| errors.join("; "))
}

#[derive(Clone, Copy)]
enum Link<'a> {
    Key(&'a str),
    Index(usize),
}

/// A value and the way to it. A missing field reads as null.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) value: &'a Value,
    pub(crate) dialect: Dialect,
    parent: Option<(&'a Node<'a>, Link<'a>)>,
    found: &'a RefCell<Vec<Diagnostic>>,
}

impl<'a> Node<'a> {
    pub(crate) fn at<'b>(&'b self, key: &'b str) -> Node<'b> {
        Node { value: &self.value[key], parent: Some((self, Link::Key(key))), ..*self }
    }

    pub(crate) fn place(&self) -> FieldPath {
        let links = std::iter::successors(self.parent, |(parent, _)| parent.parent).map(|(_, link)| match link {
            Link::Key(key) => Segment::Key(key.to_owned()),
            Link::Index(index) => Segment::Index(index),
        });
        links.collect::<Vec<_>>().into_iter().rev().collect()
    }

    pub(crate) fn is_given(&self) -> bool {
        !self.value.is_null()
    }

    pub(crate) fn report(&self, diagnostic: Diagnostic) {
        self.found.borrow_mut().push(diagnostic);
    }

    pub(crate) fn error<T>(&self, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::error(self.place(), message));
        None
    }

    /// Warns that a field is given, but has no effect here.
    pub(crate) fn unsupported(&self, why: &str) {
        if self.is_given() {
            self.report(Diagnostic::warning(self.place(), format!("`{}` is ignored: {why}", self.name())).at_key());
        }
    }

    /// This node, or an error if it is missing.
    pub(crate) fn required(self) -> Option<Self> {
        if self.is_given() { Some(self) } else { self.error(format!("`{}` is required", self.name())) }
    }

    /// Expects a map with no other fields than `known`.
    pub(crate) fn only(&self, known: &[&str]) {
        for key in self.map().into_iter().flat_map(Map::keys).filter(|key| !known.contains(&key.as_str())) {
            let place = self.place().key(key);
            let unknown = match self.dialect {
                Dialect::Core => Diagnostic::warning(place, format!("unknown field `{key}` is ignored")),
                Dialect::Function => {
                    Diagnostic::error(place, format!("unknown field `{key}`, which the function refuses"))
                }
            };
            self.report(Diagnostic { help: did_you_mean(key, known.iter().copied()), ..unknown.at_unknown_field() });
        }
    }

    /// Like [`Self::only`] for a function's input, which has the head of an object as well.
    pub(crate) fn only_input(&self, known: &[&str]) {
        self.only(&[&["apiVersion", "kind", "metadata"], known].concat());
    }

    pub(crate) fn map(&self) -> Option<&'a Map<String, Value>> {
        self.typed(Value::as_object, "a map")
    }

    pub(crate) fn text(&self) -> Option<String> {
        self.typed(Value::as_str, "a string").map(str::to_owned)
    }

    /// A string that must be there and must not be empty.
    pub(crate) fn word(self) -> Option<String> {
        let text = self.required()?.text()?;
        if text.is_empty() { self.error(format!("`{}` must not be empty", self.name())) } else { Some(text) }
    }

    pub(crate) fn integer(&self) -> Option<i64> {
        self.typed(|value| crate::go::as_whole(value.clone()).as_i64(), "an integer")
    }

    pub(crate) fn count(&self) -> Option<usize> {
        usize::try_from(self.integer()?).ok().or_else(|| self.error(format!("`{}` must not be negative", self.name())))
    }

    pub(crate) fn flag(&self) -> bool {
        self.typed(Value::as_bool, "true or false").unwrap_or_default()
    }

    pub(crate) fn path(self) -> Option<Path> {
        Path::parse(&self.required()?.text()?).map_or_else(|error| self.error(error), Some)
    }

    /// An expression in CEL.
    pub(crate) fn condition(self) -> Option<String> {
        let text = self.word()?;
        match schema::holds(&text, &Value::Null) {
            Err(Unanswered::Unreadable(cause)) => self.error(format!("this cannot be run as CEL: {cause}")),
            _ => Some(text),
        }
    }

    pub(crate) fn regex(self) -> Option<Regex> {
        let compiled = crate::go::compile_pattern(&self.required()?.text()?);
        let compiled = compiled.and_then(|regex| regex.ok_or_else(|| "it is too large".to_owned()));
        compiled.map_or_else(|error| self.error(format!("invalid regular expression: {error}")), Some)
    }

    /// One of `choices`; `default` where it is missing, and without a default that is an error.
    pub(crate) fn choice(self, choices: &[&'static str], default: Option<&'static str>) -> Option<&'static str> {
        if (!self.is_given() || self.value == "") && default.is_some() {
            return default;
        }
        let text = self.required()?.text()?;
        let choice = choices.iter().copied().find(|choice| *choice == text);
        if choice.is_none() {
            let help = did_you_mean(&text, choices.iter().copied());
            let error = Diagnostic::error(self.place(), format!("`{}` cannot be {text:?}", self.name()));
            self.report(error.with_help(help.unwrap_or_else(|| format!("use one of: {}", choices.join(", ")))));
        }
        choice
    }

    /// Like [`Self::choice`] with the first as the default, which the API server fills in and a function does not.
    pub(crate) fn choice_with_core_default(self, choices: &[&'static str]) -> Option<&'static str> {
        if self.dialect == Dialect::Function && !self.is_given() {
            let error = Diagnostic::error(self.place(), format!("`{}` is required in a function's input", self.name()));
            self.report(error.with_help(format!("add `{}: {}`", self.name(), choices[0])));
        }
        self.choice(choices, Some(choices[0]))
    }

    /// Reads each item of a list, and keeps those that could be read.
    pub(crate) fn each<T>(&self, mut read: impl FnMut(Node<'_>) -> Option<T>) -> Vec<T> {
        let items = self.typed(Value::as_array, "a list").into_iter().flatten().enumerate();
        items
            .filter_map(|(index, value)| read(Node { value, parent: Some((self, Link::Index(index))), ..*self }))
            .collect()
    }

    /// Like [`Self::each`], for a list that must have an item.
    pub(crate) fn one_or_more<T>(&self, read: impl FnMut(Node<'_>) -> Option<T>) -> Vec<T> {
        if self.value.as_array().map_or(!self.is_given(), Vec::is_empty) {
            self.error::<()>(format!("`{}` needs at least one item", self.name()));
        }
        self.each(read)
    }

    fn typed<T>(&self, read: impl FnOnce(&'a Value) -> Option<T>, wanted: &str) -> Option<T> {
        if !self.is_given() {
            return None;
        }
        read(self.value).or_else(|| self.error(format!("`{}` must be {wanted}", self.name())))
    }

    fn name(&self) -> String {
        match self.parent {
            Some((_, Link::Key(key))) => key.to_owned(),
            Some((parent, Link::Index(index))) => format!("{}[{index}]", parent.name()),
            None => "input".to_owned(),
        }
    }
}
